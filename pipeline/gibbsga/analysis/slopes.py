"""Least-squares slopes on log-log axes, over any stretch of the recorded generations.

Generations are named by their place in the timeline, and a stretch includes both of its ends.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.analysis.uncertainty import Estimate, Onset, Samples, first_true

FEWEST_POINTS = 5
LOOK_AHEAD = 3  # a plateau is judged from generation t to this many times t
TRANSIENT = 10  # for this many generations a GA lives on its first population's diversity

_NEIGHBOURS = 1.3


def running_sums(values: Floats) -> Floats:
    """Along the last axis, after a zero: the sum over a stretch is a difference of two."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


def mean_over(values: Floats, first: Any, last: Any) -> Floats:
    sums = running_sums(values)
    return (sums[..., last + 1] - sums[..., first]) / (last + 1 - first)


class Timeline:
    """The generations that fits may use: from 1 on, or from the first that a log really holds.

    `logged` counts each run's logged generations up to each recorded one, as (run, generation).
    """

    def __init__(self, generations: NDArray[Any], logged: NDArray[Any] | None = None) -> None:
        usable = generations >= 1
        if logged is not None:
            logged = logged - logged[:, :1] * (generations[0] == 0)
            usable &= (logged > 0).all(axis=0)
        self.skipped = min(first_true(usable), len(generations) - 1)
        self.t = t = generations[self.skipped :].astype(np.float64)
        self.last, self.places, self.x = len(t) - 1, np.arange(len(t)), np.log(t / t[0])
        self.moments = running_sums(np.stack([self.x, self.x**2]))
        self._logged = None if logged is None else np.pad(logged, [(0, 0), (1, 0)])

        self.earliest = first_true(t >= TRANSIENT)
        if logged is not None and t[0] > TRANSIENT:
            # Such a log may count time in any unit, so its own steps stand in for generations.
            steps = logged[:, self.skipped :].min(axis=0)
            self.earliest = first_true((steps >= TRANSIENT) | (t >= TRANSIENT * t[0]))
        self.early = t < 10 * t[min(self.earliest, self.last)]

        following = np.minimum(self.places + 1, self.last)
        self.ahead = np.maximum(np.searchsorted(t, LOOK_AHEAD * t, "right") - 1, following)
        # The last generation may lie off the grid, so a stretch counts only once it is passed.
        self.passed = self.ahead < self.last
        self.decade_before = np.searchsorted(t, t / 10)
        self.past = np.searchsorted(t, t / np.array([[3], [10], [30], [100]]))  # two decades
        self.tail = int(np.searchsorted(t, t[-1] / math.sqrt(10)))
        self.neighbours = (
            np.minimum(np.searchsorted(t, t / _NEIGHBOURS), np.maximum(self.places - 1, 0)),
            np.maximum(np.searchsorted(t, t * _NEIGHBOURS, "right") - 1, following),
        )

    def lack_of_points(self, first: int, last: int) -> str:
        """Why a window is too small for a fit, or nothing if it is large enough."""
        if last - first + 1 < FEWEST_POINTS:
            sparse = self._logged is not None and bool(
                self._logged[:, -1].min() < self.last or self.t[0] > TRANSIENT
            )
            return f"the window has under {FEWEST_POINTS} points" + "; log more often" * sparse
        if self._logged is not None:
            before, at, end = self._logged[
                :, self.skipped + np.array([first, first + 1, last + 1])
            ].T
            if (end - at + (at > before)).min() < FEWEST_POINTS:
                return f"under {FEWEST_POINTS} generations are logged in its window; log more often"
        return ""

    def split(self, first: int, last: int, parts: int) -> tuple[NDArray[np.intp], ...]:
        """The first and last places of equal parts in ln t. Neighbours share a point."""
        order = np.arange(parts + 1)
        even = self.x[first] + (self.x[last] - self.x[first]) * order / parts
        nearest = np.rint(np.interp(even, self.x, self.places)).astype(np.intp)
        edges = np.maximum.accumulate(np.clip(nearest - order, first, last - parts)) + order
        return edges[:-1], edges[1:]


class LogLog:
    """Rows of one curve along a timeline."""

    def __init__(self, timeline: Timeline, rows: Floats) -> None:
        usable = (rows[0] > 0) & (rows[0] < math.inf) & (rows.min(axis=0) > 0)
        self._timeline, self._y = timeline, np.log(np.where(usable, rows, 1))
        self._gaps = running_sums(1.0 - usable)
        self._sums = running_sums(np.stack([self._y, self._y * timeline.x]))

    def _abscissae(self, first: Any, last: Any) -> tuple[Any, Any, Any]:
        """The count, mean and summed squared deviation of ln t. The last is NaN without a fit."""
        count = last + 1 - first
        sum_x, sum_xx = self._timeline.moments[:, last + 1] - self._timeline.moments[:, first]
        fits = (count > 1) & (self._gaps[last + 1] == self._gaps[first])
        return count, sum_x / count, np.where(fits, sum_xx - sum_x**2 / count, math.nan)

    def slope(self, first: Any, last: Any) -> Floats:
        """Each row's slope over a stretch, or over each of many. NaN without a logarithm."""
        _, mean_x, spread = self._abscissae(first, last)
        sum_y, sum_xy = self._sums[..., last + 1] - self._sums[..., first]
        return (sum_xy - mean_x * sum_y) / spread

    def roughness(self, first: Any, last: Any, slope: Floats) -> Floats:
        """The standard error that the mean curve's scatter about its line gives the `slope`."""
        count, _, spread = self._abscissae(first, last)
        y = self._y[0]
        mean, square = mean_over(np.stack([y, y * y]), first, last)
        scatter = np.maximum(count * (square - mean**2) - slope**2 * spread, 0)
        return np.sqrt(scatter / np.maximum(count - 2, 1) / spread)

    def fit(self, samples: Samples, start: Onset, end: Onset) -> Estimate:
        """The slope between two uncertain places, with an interval that includes their doubt."""
        first, last, room = start.place, end.place, FEWEST_POINTS - 1
        firsts = np.arange(start.earliest, max(min(start.latest, last - room), first) + 1)
        lasts = np.arange(min(max(end.earliest, first + room), last), end.latest + 1)
        soonest = min(max(end.earliest, start.earliest + room), last)
        others = self.slope(
            np.concatenate([firsts, np.full_like(lasts, first), [start.earliest]]),
            np.concatenate([np.full_like(firsts, last), lasts, [soonest]]),
        )
        return samples.interval(self.slope(first, last)).widened(others[0])
