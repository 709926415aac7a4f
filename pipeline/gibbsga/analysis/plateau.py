"""Whether an ensemble has stopped cooling, and its temperature there and at the end."""

import math
from typing import Any

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.analysis import traces
from gibbsga.analysis.averages import Averages, as_temperature
from gibbsga.analysis.levelling import CLEAR, Levelling
from gibbsga.analysis.quantities import COLDEST
from gibbsga.analysis.slopes import mean_over
from gibbsga.analysis.uncertainty import Estimate, Mask

NOTABLE = 0.2  # a rise of β by less than this share is not told from none


class Plateau:
    """`levels` holds the rows of βE's mean over the stretch ahead of each place."""

    def __init__(self, averages: Averages) -> None:
        timeline, typical = averages.timeline, averages.typical
        self._averages = averages
        self.levels = mean_over(typical, timeline.places, timeline.ahead)
        # An annealer may rest at its first, hot temperature for decades, which is no plateau.
        cold = (self.levels[0] >= 1) & self.exceeds(averages.initial, 1 + NOTABLE)
        risen = self.exceeds(np.maximum(typical[:, :1], 0), 2) | cold | (typical[0] > COLDEST)
        search = Levelling(timeline, typical, averages.samples, risen)
        self.onset, self.possible = search.onset, search.possible

    def exceeds(self, before: Floats, factor: float) -> Mask:
        """Where the level is `factor` times an earlier βE or more, and clearly above it."""
        gain = np.arctan(self.levels) - np.arctan(before)  # βE's own error is unbounded
        clear = gain[0] > CLEAR * self._averages.samples.known_error(gain)
        return clear & (self.levels[0] >= factor * before[0])

    def columns(self) -> tuple[dict[str, Any], list[str]]:
        averages, onset = self._averages, self.onset
        timeline, last = averages.timeline, np.array([averages.timeline.last])
        found, notes = {"temperature_final": _temperature(averages, last, last, 0)}, []
        if onset:
            places = np.arange(onset.earliest, onset.latest + 1)
            found["t_plateau"] = Estimate(*timeline.t[list(onset)])
            found["temperature_plateau"] = _temperature(
                averages, places, timeline.ahead[places], onset.place - onset.earliest
            )
            gain = averages.typical[:, -1] - (1 + NOTABLE) * self.levels[:, onset.place]
            if gain[0] > averages.samples.known_margin(gain):
                notes.append("cooling resumes after the plateau")
        if empty := [name for name, estimate in found.items() if np.isnan(estimate.value)]:
            notes.append(f"no {' or '.join(empty)}: colder than the Gibbs curves support")
        columns: dict[str, Any] = {"plateau": onset is not None}
        for name, estimate in found.items():
            columns |= estimate.named(name)
        return columns, notes


def _temperature(averages: Averages, first: Any, last: Any, chosen: int) -> Estimate:
    """The one temperature at which the instances' mean Gibbs energy is the runs' mean energy.

    It is that of the `chosen` stretch. The other stretches widen its interval.
    """
    ensemble, samples = averages.ensemble, averages.samples
    residual = mean_over(averages.residual, first, last)
    target, curve = np.log(residual), np.log(averages.rows("gibbs_residual"))
    node = np.clip((curve[0, :, None] > target[0]).sum(axis=0) - 1, 0, len(traces.GRID) - 2)
    share = (curve[:, node] - target) / (curve[:, node] - curve[:, node + 1])
    places = traces.GRID[node] + share * (traces.GRID[1] - traces.GRID[0])
    place = samples.interval(places[:, chosen]).widened(places[0])

    # It lies between the runs' own temperatures, which fixes it exactly if they are all alike.
    stretch = ensemble.extremes[:, averages.timeline.skipped :][:, first[chosen] : last[chosen] + 1]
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
