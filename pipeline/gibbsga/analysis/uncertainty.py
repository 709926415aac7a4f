"""Means over independent samples, and 95% intervals for any smooth statistic of those means.

A statistic is computed on several rows: the mean, and then the mean nudged towards each sample
in turn. The scatter of those rows gives its standard error (the infinitesimal jackknife). For a
plain mean that is exactly Student's interval, and it costs one row for each sample.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from gibbsga.aliases import Floats, Mask

_NUDGE = 2.0**-10


def with_bounds(*names: str) -> tuple[str, ...]:
    return tuple(name + suffix for name in names for suffix in ("", "_low", "_high"))


class Estimate(NamedTuple):
    """A number or a curve, with its 95% interval."""

    value: Any = math.nan
    low: Any = math.nan
    high: Any = math.nan

    def named(self, name: str) -> dict[str, Any]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def widened(self, alternatives: ArrayLike) -> Estimate:
        """Add the reach of the values that other plausible windows give.

        The same samples move a window and the value within it, so the two doubts add in full.
        """
        shifts = np.append(alternatives, self.value) - self.value
        down, up = np.fmin.reduce(shifts), np.fmax.reduce(shifts)
        return Estimate(self.value, self.low + down, self.high + up)


@functools.cache
def student(samples: int, comparisons: int = 1) -> float:
    """How many standard errors make a 95% margin, which holds for all comparisons at once."""
    return float(special.stdtrit(samples - 1, 1 - 0.025 / comparisons))


class Samples:
    """Independent samples. Each may be a pool of several instances, which `weights` counts."""

    def __init__(self, weights: Floats) -> None:
        self.count, self._weights, self._total = len(weights), weights, weights.sum()
        self._scale = math.sqrt(self.count / (self.count - 1)) if self.count > 1 else math.nan

    def means(self, sums: Floats) -> Floats:
        """The rows, from each sample's sum: (sample, ...) in and (1 + sample, ...) out."""
        mean = sums.sum(axis=0) / self._total
        nudges = (sums - np.multiply.outer(self._weights, mean)) * (_NUDGE / self._total)
        return np.concatenate([mean[None], mean + nudges])

    def error(self, rows: Floats) -> Any:
        """A statistic's standard error, from its value in each row. NaN for a single sample."""
        return np.sqrt(np.square(rows[1:] - rows[0]).sum(axis=0)) * (self._scale / _NUDGE)

    def known_error(self, rows: Floats) -> Any:
        """The same, but 0 for a single sample, for rules that must also work on one run."""
        return self.error(rows) if self.count > 1 else 0.0

    def margin(self, rows: Floats, comparisons: int = 1) -> Any:
        return student(self.count, comparisons) * self.error(rows)

    def known_margin(self, rows: Floats) -> Any:
        return self.margin(rows) if self.count > 1 else 0.0

    def interval(self, rows: Floats, contributing: NDArray[np.intp] | None = None) -> Estimate:
        """`contributing` counts the samples behind each value, where some may have none."""
        margin = self.margin(rows)
        if contributing is not None and (contributing < self.count).any():
            used = np.where(contributing > 1, contributing, math.nan)
            width = special.stdtrit(used - 1, 0.975) * np.sqrt(used / (used - 1))
            margin = self.error(rows) * width / self._scale
        return Estimate(rows[0], rows[0] - margin, rows[0] + margin)


def first_true(mask: Mask, start: int = 0) -> int:
    """The first place from `start` on that is set, or the mask's length."""
    rest = mask[start:]
    return start + int(rest.argmax()) if rest.any() else len(mask)


def unbroken_from(mask: Mask, stop: int) -> int:
    """Where the unbroken stretch of set places that ends just before `stop` begins."""
    return stop - first_true(~mask[:stop][::-1])


class Onset(NamedTuple):
    """The place where something begins, with the earliest and latest that the errors allow."""

    place: int
    earliest: int
    latest: int

    def within(self, first: int, last: int) -> Onset:
        return Onset(*(min(max(place, first), last) for place in self))


def crossing(excess: Floats, margin: Any, start: int = 0) -> Onset:
    """Where a curve first reaches zero from below."""
    return Onset(*(first_true(excess + shift >= 0, start) for shift in (0, margin, -margin)))
