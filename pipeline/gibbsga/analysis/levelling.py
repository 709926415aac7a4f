"""Where a rising curve levels off, judged from the curve up to that point and a little beyond."""

import numpy as np

from gibbsga.aliases import Floats, Mask
from gibbsga.analysis.slopes import LogLog, Timeline, mean_over
from gibbsga.analysis.uncertainty import Onset, Samples, first_true, student, unbroken_from

CLEAR = 3  # standard errors by which a difference is taken to be real

_MOST_ERRORS = 4  # Student's 12.7 for two samples would leave most real plateaus in doubt

# A level slope is under a quarter of the steepest of the last two decades, so that neither a slow
# power nor a logarithm has a plateau. That limit is kept within bounds. The upper one is stricter
# in the first decade, where a GA pauses once its first diversity is spent.
_SHARE_OF_STEEPEST = 0.25
_ALWAYS_LEVEL, _NEVER_LEVEL_EARLY, _NEVER_LEVEL = 0.03, 0.1, 0.15


class Levelling:
    """The search for a plateau in one curve, at the places where it has `risen` enough for one.

    `onset` is None until the plateau is beyond doubt. Nothing later in the run can then move it.
    `possible` is the earliest place that may be level, or the timeline's length.
    `lasting` is where the curve has become level and stays so over the stretch ahead.
    """

    def __init__(self, timeline: Timeline, rows: Floats, samples: Samples, risen: Mask) -> None:
        curve, places = LogLog(timeline, rows), timeline.places
        # The stretch ahead of each place, and for noisy plateaus that with the decade before it.
        firsts = np.stack([places, timeline.decade_before])
        stretches = firsts, np.broadcast_to(timeline.ahead, firsts.shape)
        slopes = curve.slope(*stretches)
        # Two samples may agree by luck, and one has no scatter: a rough curve still shows noise.
        error = np.fmax(samples.error(slopes), curve.roughness(*stretches, slopes[0]))
        width = student(samples.count) if samples.count > 1 else CLEAR
        doubt = min(max(width, CLEAR), _MOST_ERRORS) * error
        steep = np.fmax(slopes[0, 0] - doubt[0], 0)
        bound = np.where(timeline.early, _NEVER_LEVEL_EARLY, _NEVER_LEVEL)
        level, lenient = (
            np.clip(_SHARE_OF_STEEPEST * steepest, _ALWAYS_LEVEL, bound)[firsts]
            for steepest in (steep[timeline.past].max(axis=0), np.maximum.accumulate(steep))
        )
        slope = np.where(risen[firsts] & timeline.passed, slopes[0], np.nan)
        excess = slope - level
        # Far along a noisy plateau nothing steep is recent, and the limit would be out of reach.
        certain = slope + doubt < np.where(slope < _ALWAYS_LEVEL, lenient, level)

        self.possible = first_true(excess[0] - width * error[0] < 0)
        self.onset, self.lasting = None, timeline.last
        if certain.any():
            latest = first_true(certain.any(axis=0))
            seen = latest if certain[0, latest] else first_true(excess[0] < 0, firsts[1, latest])
            place = unbroken_from(excess[0] < 0, min(seen, latest))
            self.possible = min(self.possible, place)
            self.onset = Onset(place, self.possible, latest)
            rising = mean_over((excess[0] >= 0) * 1.0, places, timeline.ahead) > 0
            self.lasting = min(first_true(~rising, latest), timeline.last)
