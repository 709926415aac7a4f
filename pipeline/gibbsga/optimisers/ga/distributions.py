"""Discrete distributions as cumulative tables, built once for each setting."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import choose
from gibbsga.compiled.jit import inline
from gibbsga.compiled.random import draw_uniform


class Distribution(NamedTuple):
    """`cumulative[k]` is the probability of a value of at most `lowest + k`."""

    lowest: int
    cumulative: Floats


@functools.lru_cache(maxsize=256)
def poisson(mean: float) -> Distribution:
    return _around_mode(int(mean), mean, math.inf, lambda k: mean / k)


@functools.lru_cache(maxsize=256)
def binomial(trials: int, p: float) -> Distribution:
    if p == 1:
        return Distribution(trials, np.ones(1))
    mode = min(int((trials + 1) * p), trials)
    return _around_mode(mode, trials * p, trials, lambda k: (trials - k + 1) * p / (k * (1 - p)))


def _around_mode(
    mode: int, variance: float, highest: float, ratio: Callable[[NDArray[np.int64]], Floats]
) -> Distribution:
    """Tabulate from `ratio(k)` = P(k)/P(k−1), out to where the tails are under 2⁻⁶⁴.

    Products and quotients round alike on every CPU, which exp and lgamma do not promise.
    """
    reach = int(10 * math.sqrt(variance)) + 30
    lowest = max(mode - reach, 0)
    below = np.cumprod(1 / ratio(np.arange(mode, lowest, -1)))
    above = np.cumprod(ratio(np.arange(mode + 1, int(min(mode + reach, highest)) + 1)))
    cumulative = np.cumsum(np.concatenate([below[::-1], [1.0], above]))
    return _trimmed(lowest, cumulative / cumulative[-1])


@functools.lru_cache(maxsize=256)
def winning_rank(population: int, sigma: int, distinct: bool) -> Distribution:
    """The rank, from 0, of the best of `sigma` entrants."""
    others = np.arange(population, 0, -1)  # members at this rank or worse
    if distinct:
        escapes = np.cumprod(np.maximum(others - sigma, 0) / others)
    else:
        escapes = ((others - 1) / population) ** sigma
    return _trimmed(0, 1 - escapes)


def _trimmed(lowest: int, cumulative: Floats) -> Distribution:
    return Distribution(lowest, cumulative[: int(np.searchsorted(cumulative, 1.0)) + 1])


@inline
def count_at_most(ascending: Floats, value: float) -> int:
    """How many entries are at most `value`, which is below the last. Bisects without branches."""
    start, length = 0, len(ascending)
    while length > 1:
        half = length >> 1
        start = choose(ascending[np.uint64(start + half - 1)] <= value, start + half, start)
        length -= half
    return start


@inline
def draw_from(table: Distribution, state: int) -> tuple[int, int]:
    state, uniform = draw_uniform(state)
    return state, table.lowest + count_at_most(table.cumulative, uniform)
