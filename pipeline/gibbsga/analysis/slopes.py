"""Least-squares slopes on log-log axes, for many curves with a window each."""

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats

Mask = NDArray[np.bool_]

FEWEST_POINTS = 5
HALF_DECADE = np.sqrt(10)


class LogLog:
    """Curves of shape (row, generation), at generations from 1 on."""

    def __init__(self, generations: Floats, curves: Floats) -> None:
        self._x = np.log(generations)
        self._unusable = ~((curves > 0) & (curves < np.inf))
        self._y = np.log(np.where(self._unusable, 1, curves))

    def slope(self, window: Mask) -> Floats:
        """NaN for a row with under two points in its window, or one that has no logarithm."""
        x, inside = self._x, window.astype(np.float64)
        moments = np.stack([np.ones_like(x), x, x * x], axis=1)
        count, sum_x, sum_xx = (inside @ moments).T
        sum_y, sum_xy, _ = (inside * self._y @ moments).T
        fits = (count >= 2) & ~(self._unusable & window).any(axis=1)
        spread = np.where(fits, count * sum_xx - sum_x**2, np.nan)
        return (count * sum_xy - sum_x * sum_y) / spread

    def local_slopes(self) -> Floats:
        """The slope through each point and its neighbours within 30%, or else the nearest."""
        places = np.arange(len(self._x))
        near = np.abs(places[:, None] - places) <= 1
        near |= np.abs(self._x[:, None] - self._x) <= np.log(1.3)
        centred = near * (self._x[:, None] - self._x @ near / near.sum(axis=0))
        spread = np.square(centred).sum(axis=0)
        slopes = self._y @ centred / np.where(spread > 0, spread, np.nan)
        return np.where(self._unusable.astype(np.float64) @ near > 0, np.nan, slopes)


def first_true(mask: Mask, otherwise: int) -> NDArray[np.intp]:
    """Each row's first place that is set, as a column."""
    return np.where(mask.any(axis=1), mask.argmax(axis=1), otherwise)[:, None]


def span(generations: Floats, window: Mask) -> tuple[float, float]:
    inside = generations[window]
    return (inside[0], inside[-1]) if len(inside) else (np.nan, np.nan)
