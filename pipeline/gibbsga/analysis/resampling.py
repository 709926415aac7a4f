"""Averages over independent samples, with 95% intervals from resampling whole samples."""

import functools
import math
from typing import Any

import numpy as np
from scipy import special

from gibbsga.aliases import Floats

_RESAMPLES = 1000
_USABLE = 0.95  # unless this share of resamples has a value, they understate the doubt
_FEWEST_FOR_QUANTILES = 4  # fewer samples have too few different resamples to show their tails
_NORMAL_WIDTH = special.ndtri(0.975)


@functools.lru_cache(maxsize=8)
def _multiplicities(samples: int) -> Floats:
    """How often each sample is drawn, as (resample, sample). Row 0 is the data as they are.

    The draws depend on the count alone, so an interval is the same in any selection of settings.
    """
    rows = _RESAMPLES if samples > 1 else 0
    draws = np.random.PCG64(samples).random_raw((rows, samples)) % samples
    counts = np.zeros((rows, samples))
    np.add.at(counts, (np.arange(rows)[:, None], draws), 1)
    return np.vstack([np.ones(samples), counts])


class Bootstrap:
    """Samples may be pools of several instances, which `weights` counts."""

    def __init__(self, weights: Floats) -> None:
        self.samples = len(weights)
        drawn = _multiplicities(self.samples)
        self._shares = drawn / (drawn @ weights)[:, None]
        # Student's t, and the bootstrap's own shortfall in variance, both matter for few samples.
        freedom = self.samples - 1
        self._width = (
            special.stdtrit(freedom, 0.975) * math.sqrt(self.samples / freedom)
            if freedom
            else math.nan
        )

    def means(self, sums: Floats) -> Floats:
        """The mean curve, then each resample's, from each sample's sum: (row, generation)."""
        finite = np.isfinite(sums)
        means = self._shares @ np.where(finite, sums, 0)
        infinite = ~finite.all(axis=0)
        with np.errstate(invalid="ignore"):  # +inf and −inf have no mean
            means[:, infinite] = sums[:, infinite].sum(axis=0)
        return means

    def interval(self, rows: Floats) -> tuple[Any, Any, Any]:
        """A statistic with its lower and upper bound, from its value in each row of `means`."""
        estimate, usable = rows[0], np.isfinite(rows[1:])
        # Sums over the resamples are products with a row of ones, which BLAS does quickest.
        ones, origin = np.ones(len(usable)), np.where(np.isfinite(estimate), estimate, 0)
        shifts, count = np.where(usable, rows[1:] - origin, 0), np.maximum(ones @ usable, 1)
        variance = np.maximum(ones @ shifts**2 / count - (ones @ shifts / count) ** 2, 0)
        margin = np.where(count >= _USABLE * len(usable), self._width * np.sqrt(variance), np.nan)
        return estimate, estimate - margin, estimate + margin

    def skewed_interval(self, rows: Floats) -> tuple[float, float, float]:
        """The same for one number, from quantiles.

        A few resamples may choose a quite different window. That moves a fit to one side only,
        and would inflate a standard deviation on both.
        """
        if self.samples < _FEWEST_FOR_QUANTILES:
            return self.interval(rows)
        usable = rows[1:][np.isfinite(rows[1:])]
        if len(usable) < max(_USABLE * (len(rows) - 1), 1):
            return rows[0], math.nan, math.nan
        low, middle, high = np.quantile(usable, [0.025, 0.5, 0.975]) * self._width / _NORMAL_WIDTH
        return rows[0], rows[0] + (low - middle), rows[0] + (high - middle)
