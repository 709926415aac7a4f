"""Discrete distributions as cumulative tables."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import choose
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.random import draw_uniform


class Distribution(NamedTuple):
    """`cumulative[k]` is the probability of a value of at most `lowest + k`."""

    lowest: int
    cumulative: Floats


def room_for(variance: float) -> Floats:
    """Scratch that holds the table of any distribution below with at most this variance."""
    return np.empty(2 * _reach(variance) + 1)


@inline
def _reach(variance: float) -> int:
    """How far from the mode the tails are under 2⁻⁶⁴."""
    return int(10 * math.sqrt(variance)) + 30


@inline
def poisson(mean: float, room: Floats) -> Distribution:
    mode, reach = int(mean), _reach(mean)
    return _around_mode(max(mode - reach, 0), mode, mode + reach, (1, 0, mean, 1.0), room)


@functools.lru_cache(maxsize=256)
def binomial(trials: int, p: float) -> Distribution:
    if p == 1:
        return Distribution(trials, np.ones(1))
    mode, reach = min(int((trials + 1) * p), trials), _reach(trials * p)
    ends = max(mode - reach, 0), mode, min(mode + reach, trials)
    return _around_mode(*ends, (trials + 1, 1, p, 1 - p), room_for(trials * p))


@routine
def _around_mode(
    lowest: int, mode: int, highest: int, ratio: tuple[int, int, float, float], room: Floats
) -> Distribution:
    """Tabulate from P(k)/P(k−1) = (a − bk) p / (kq), with `ratio` = (a, b, p, q).

    Products and quotients round alike on every CPU, which exp and lgamma do not promise.
    """
    a, b, p, q = ratio
    table = room[: highest - lowest + 1]
    table[mode - lowest] = 1.0
    for k in range(mode, lowest, -1):
        table[k - 1 - lowest] = table[k - lowest] * (1 / ((a - b * k) * p / (k * q)))
    for k in range(mode + 1, highest + 1):
        table[k - lowest] = table[k - 1 - lowest] * ((a - b * k) * p / (k * q))
    total = 0.0
    for at in range(len(table)):
        total += table[at]
        table[at] = total
    for at in range(len(table)):
        table[at] /= total
    return _trimmed(lowest, table)


@functools.lru_cache(maxsize=256)
def winning_rank(population: int, sigma: int, distinct: bool) -> Distribution:
    """The rank, from 0, of the best of `sigma` entrants."""
    others = np.arange(population, 0, -1)  # members at this rank or worse
    if distinct:
        escapes = np.cumprod(np.maximum(others - sigma, 0) / others)
    else:
        escapes = ((others - 1) / population) ** sigma
    return _trimmed(0, 1 - escapes)


@inline
def _trimmed(lowest: int, cumulative: Floats) -> Distribution:
    length = len(cumulative)
    while length > 1 and cumulative[length - 2] >= 1:
        length -= 1
    return Distribution(lowest, cumulative[:length])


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
