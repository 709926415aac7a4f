"""Whether an ensemble has stopped cooling, and its temperature there and at the end."""

import math
from typing import Any

import numpy as np

from gibbsga.aliases import Floats, Mask
from gibbsga.analysis import traces
from gibbsga.analysis.averages import Averages, as_temperature
from gibbsga.analysis.levelling import CLEAR, Levelling
from gibbsga.analysis.quantities import COLDEST
from gibbsga.analysis.slopes import LogLog, mean_over
from gibbsga.analysis.uncertainty import Estimate, Onset, crossing

NOTABLE = 0.2  # a rise of β by less than this share is not told from none

_STRAGGLERS = 4  # set by the coverage of real runs, in benchmarks/verdicts.py
_CREEP_GAIN, _CREEP_SLOPE = 0.05, 0.02  # that slope is a gain of 5% a decade


class Plateau:
    """`levels` holds the rows of βE's mean over the stretch ahead of each place."""

    def __init__(self, averages: Averages) -> None:
        timeline, typical = averages.timeline, averages.typical
        self._averages = averages
        self.levels = mean_over(typical, timeline.places, timeline.ahead)
        # An annealer may rest at its first, hot temperature for decades, which is no plateau.
        kind, frozen = averages.ensemble.label("optimiser_kind"), self.levels[0] >= 1
        may_rest = frozen | (kind == "ga")
        cold = may_rest & self.exceeds(averages.initial, 1 + NOTABLE)
        risen = self.exceeds(np.maximum(typical[:, :1], 0), 2) | cold | (typical[0] > COLDEST)
        if kind == "annealing":  # while it is hot it follows its schedule, and a pause is noise
            risen &= frozen
        search = Levelling(timeline, typical, averages.samples, risen)
        self.onset, self.possible = search.onset, search.possible
        self.lasting = search.lasting

    def exceeds(self, before: Floats, factor: float) -> Mask:
        """Where the level is `factor` times an earlier βE or more, and clearly above it."""
        gain = np.arctan(self.levels) - np.arctan(before)  # βE's own error is unbounded
        clear = gain[0] > CLEAR * self._averages.samples.known_error(gain)
        return clear & (self.levels[0] >= factor * before[0])

    def _start(self, onset: Onset) -> Estimate:
        """The last few runs to freeze set it, and a small sample tends to lack the slowest."""
        t, count = self._averages.timeline.t, self._averages.samples.count
        if count == 1:
            return Estimate(t[onset.place])
        latest = math.ceil(t[self.lasting] * (1 + _STRAGGLERS / count))
        return Estimate(t[onset.place], t[onset.earliest], latest)

    def _stretches(self, onset: Onset) -> tuple[Any, Any]:
        """The later half of the plateau in ln t, and then the other stretches that may be that.

        Its first half still holds the end of the bend before it. It lasts until β has risen
        notably above its level at the start, or else to the end of the run.
        """
        timeline = self._averages.timeline
        settled = timeline.ahead[onset.place]
        excess = self.levels - (1 + NOTABLE) * self.levels[:, onset.place, None]
        left = crossing(excess[0], self._averages.samples.known_margin(excess), settled)
        starts = np.array([*onset, onset.place, onset.place])
        ends = np.clip([left.place] * 3 + [*left[1:]], timeline.ahead[starts], timeline.last)
        middles = np.searchsorted(timeline.x, (timeline.x[starts] + timeline.x[ends]) / 2, "right")
        return middles - 1, ends

    def _cools_on(self, first: int, last: int) -> bool:
        """Whether the run ends clearly colder than a stretch, or with β clearly rising."""
        averages, timeline = self._averages, self._averages.timeline
        typical, tail = averages.typical, (timeline.tail, timeline.last)
        gain = mean_over(typical, *tail) - (1 + _CREEP_GAIN) * mean_over(typical, first, last)
        curve = LogLog(timeline, typical)
        slope = curve.slope(*tail)
        doubt = max(averages.samples.known_margin(slope), CLEAR * curve.roughness(*tail, slope[0]))
        return bool(
            gain[0] > averages.samples.known_margin(gain) or slope[0] - doubt > _CREEP_SLOPE
        )

    def columns(self) -> tuple[dict[str, Any], list[str]]:
        averages, onset = self._averages, self.onset
        last = np.array([averages.timeline.last])
        found, notes = {"temperature_final": _temperature(averages, last, last)}, []
        columns: dict[str, Any] = {"plateau": onset is not None}
        if onset:
            firsts, lasts = self._stretches(onset)
            found["t_plateau"] = self._start(onset)
            found["temperature_plateau"] = _temperature(averages, firsts, lasts)
            if self._cools_on(firsts[0], lasts[0]):
                columns["cools_on"] = True
                notes.append(
                    "cooling goes on after the plateau, which is only a pause or a slowing"
                )
        if empty := [name for name, estimate in found.items() if np.isnan(estimate.value)]:
            notes.append(f"no {' or '.join(empty)}: colder than the Gibbs curves support")
        for name, estimate in found.items():
            columns |= estimate.named(name)
        return columns, notes


def _temperature(averages: Averages, first: Any, last: Any) -> Estimate:
    """The one temperature at which the instances' mean Gibbs energy is the runs' mean energy.

    It is that of the first stretch. The other stretches widen its interval.
    """
    ensemble, samples = averages.ensemble, averages.samples
    residual = mean_over(averages.residual, first, last)
    target, curve = np.log(residual), np.log(averages.rows("gibbs_residual"))
    node = np.clip((curve[0, :, None] > target[0]).sum(axis=0) - 1, 0, len(traces.GRID) - 2)
    share = (curve[:, node] - target) / (curve[:, node] - curve[:, node + 1])
    places = traces.GRID[node] + share * (traces.GRID[1] - traces.GRID[0])
    place = samples.interval(places[:, 0]).widened(places[0])

    # It lies between the runs' own temperatures, which fixes it exactly if they are all alike.
    stretch = ensemble.extremes[:, averages.timeline.skipped :][:, first[0] : last[0] + 1]
    hottest, coldest = stretch[0].min(), stretch[1].max()
    if hottest == coldest or not math.isfinite(place.value):
        margin = 0 if samples.count > 1 and hottest == coldest else math.nan
        beta = Estimate(coldest, coldest - margin, coldest + margin)
    else:
        value = np.clip(
            place.value, *traces.position(averages.scale * np.array([hottest, coldest]))
        )
        shifted = np.clip(np.array(place) + (value - place.value), -30, 30)
        beta = Estimate(*traces.beta_at(shifted) / averages.scale)
    return Estimate() if beta.value > ensemble.beta_limit else as_temperature(beta)
