"""The exponent of the residual energy's decay, r ∝ t^(−exponent)."""

from typing import Any

import numpy as np

from gibbsga.analysis.averages import Averages
from gibbsga.analysis.levelling import Levelling
from gibbsga.analysis.slopes import LOOK_AHEAD, LogLog, mean_over
from gibbsga.analysis.uncertainty import Onset, crossing, first_true

_LEAST_FALL = 0.9  # the residual must end below this share of its start
_MIDDLE = 0.25, 0.75


def fit_decay(averages: Averages, plateau: Onset | None) -> tuple[dict[str, Any], list[str]]:
    """Fit the middle half of the fall in ln r, which leaves out the flat start and the floor.

    The fall ends on β's `plateau`, or on the residual's own if that is certain sooner. Without
    either, it ends with the run or where the residual first reaches zero.
    """
    timeline, samples, residual = averages.timeline, averages.samples, averages.residual
    t, notes = timeline.t, []
    last = first_true(residual[0] <= 0) - 1
    if last < timeline.last:
        notes.append(f"the residual is zero at generation {t[last + 1]:.0f}")
    if last < 0:
        return {}, [*notes, "no residual_exponent: no clear fall"]
    own = Levelling(timeline, 1 / residual, samples, residual[0] < residual[0, 0] / 2)
    onsets = [one for one in (plateau, own.onset) if one and timeline.ahead[one.latest] <= last]
    if onsets:
        onset = min(onsets, key=lambda one: one.latest)
        floors = np.array(onset)
        ends, last = timeline.ahead[floors], int(timeline.ahead[onset.place])
    else:
        floors, ends = np.searchsorted(t, t[[last]] / LOOK_AHEAD), np.array([last])

    heights = np.log(residual[:, : last + 1])
    top, bottoms = heights[:, :1], np.log(mean_over(residual, floors, ends))
    if not bottoms[0, 0] < top[0, 0] + np.log(_LEAST_FALL):
        return {}, [*notes, "no residual_exponent: no clear fall"]
    edges = []
    for share in _MIDDLE:
        # The first floor is the best estimate, and the others are plausible too.
        excess = (top + share * (bottoms - top))[:, :, None] - heights[:, None]
        margin = np.broadcast_to(samples.known_margin(excess), excess.shape[1:])
        each = [crossing(*pair) for pair in zip(excess[0], margin, strict=True)]
        earliest, latest = min(one.earliest for one in each), max(one.latest for one in each)
        edges.append(Onset(each[0].place, earliest, latest).within(0, last))
    start, end = edges
    if lack := timeline.lack_of_points(start.place, end.place):
        return {}, [*notes, f"no residual_exponent: {lack}"]
    if not onsets and last == timeline.last:
        notes.append(
            "the residual has not levelled off, so its exponent depends on the run's length"
        )
    exponent = LogLog(timeline, 1 / residual).fit(samples, start, end)
    window = {"residual_t_min": t[start.place], "residual_t_max": t[end.place]}
    return exponent.named("residual_exponent") | window, notes
