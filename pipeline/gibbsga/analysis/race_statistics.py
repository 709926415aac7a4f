"""The race's estimates and their 95% intervals, from one value for each independent sample.

Runs are recorded at some generations only, so a run's value at the budget is known to lie between
two records. Estimates use the one `before` the budget, and intervals allow for the one `after`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from gibbsga.aliases import Floats

type Estimate = tuple[float, float, float]  # with its lower and upper bound

FEWEST_FOR_MEDIAN = 6  # even the extremes of fewer hold the median in under 95% of trials
_TAIL = 0.025
_CERTAINTY = 0.99
_MOST_RIVALS = 256


def _error(values: Floats) -> float:
    return values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan


def mean_residual(before: Floats, after: Floats) -> Estimate:
    width = special.stdtrit(len(before) - 1, 1 - _TAIL)
    low = np.maximum(after.mean() - width * _error(after), 0)
    return before.mean(), low, before.mean() + width * _error(before)


def _share_bounds(
    successes: NDArray[np.int64], trials: NDArray[np.int64], tail: float
) -> tuple[Floats, Floats]:
    """Clopper and Pearson's bounds."""
    failures = trials - successes
    low = special.betaincinv(successes, failures + 1, tail)
    high = special.betaincinv(successes + 1, failures, 1 - tail)
    return np.where(successes > 0, low, 0), np.where(failures > 0, high, 1)


def success_rate(before: Floats, after: Floats, runs: int) -> Estimate:
    """Korn and Graubard's interval: runs on one instance count as fewer independent trials."""
    if len(before) < 2:
        return before.mean(), math.nan, math.nan

    def bounds(shares: Floats) -> tuple[Floats, Floats]:
        mean, error, trials = shares.mean(), _error(shares), float(len(shares))
        if error > 0:
            doubt = special.stdtrit(trials - 1, _TAIL) / special.ndtri(_TAIL)
            trials = min(max(mean * (1 - mean) / (doubt * error) ** 2, trials), runs)
        return _share_bounds(np.array(mean * trials), np.array(trials), _TAIL)

    return before.mean(), float(bounds(before)[0]), float(bounds(after)[1])


def behind_best(before: Sequence[Floats], after: Sequence[Floats], paired: bool) -> Floats:
    """How far each entrant's mean lies above the lowest, as (entrant, 3).

    The entrant that looks best is partly lucky. So every pair gets an interval, wide enough for
    all of them to hold at once (Bonferroni), and an entrant's bounds are its largest against any
    rival. They hold whichever entrant is truly the best.
    """
    count, samples = len(before), min(map(len, before))
    means = np.array([values.mean() for values in before])
    found = np.zeros((count, 3))
    found[:, 0] = means - means.min()
    if samples < 2:
        found[:, 1:] = math.nan
    if samples < 2 or count < 2:
        return found
    tail = 2 * _TAIL / (count * (count - 1))
    width = -special.stdtrit(samples - 1, tail)
    sides = [
        np.array(side if paired else [(values.mean(), _error(values)) for values in side])
        for side in (before, after)
    ]

    def bound(rows: Floats, rival: Floats, sign: int) -> Floats:
        if paired:
            gaps = rows - rival
            gap, error = gaps.mean(axis=1), gaps.std(axis=1, ddof=1) / math.sqrt(samples)
        else:
            gap, error = rows[:, 0] - rival[0], np.hypot(rows[:, 1], rival[1])
        # Energies are discrete, so a few samples may agree by chance. Only a sign test is left.
        chance = (error <= 1e-9 * np.abs(gap)) & (0.5**samples > tail)
        return gap + sign * np.where(chance, np.abs(gap), width * error)

    for rival in np.argsort(means)[:_MOST_RIVALS]:
        low, high = bound(sides[1], sides[0][rival], -1), bound(sides[0], sides[1][rival], 1)
        others = np.arange(count) != rival
        found[others, 1:] = np.maximum(found[:, 1:], np.column_stack([low, high]))[others]
    return found


def _restarts(probability: Floats) -> Floats:
    """How many independent runs succeed at least once, with probability 0.99."""
    with np.errstate(divide="ignore"):
        return np.maximum(math.log1p(-_CERTAINTY) / -np.abs(np.log1p(-probability)), 1)


def work_to_target(hit: NDArray[np.int64], usable: NDArray[np.bool_], work: Floats) -> Estimate:
    """The median over instances of the work of restarts, at the one best length of run.

    `hit` is the first record at which each (instance, seed) is at the target, and `work` is the
    mean at each record. The estimate is infinite unless most instances were solved.
    """
    trials, count = usable.sum(axis=1), len(hit)
    # The ranks between which the median of the instances lies.
    rank = int((special.bdtr(np.arange(count), count, 0.5) <= _TAIL).sum()) - 1
    best = np.full(3, math.inf)
    lengths = np.unique(hit[usable & (hit < len(work))])
    for record in lengths:
        solved = (usable & (hit <= record)).sum(axis=1)
        median = np.median(_restarts(solved / trials))
        if median == math.inf or work[record] == 0:
            continue
        # Four successes in four do not show a probability of 0.99. Over many instances such
        # errors go both ways, which leaves the bounds at even odds.
        # On one instance, they must hold at every length at once, as the luckiest is chosen.
        least, most = _share_bounds(solved, trials, 0.5 if count > 1 else _TAIL / len(lengths))
        ends = np.sort(_restarts(most))[max(rank, 0)], np.sort(_restarts(least))[-1 - max(rank, 0)]
        best = np.minimum(best, work[record] * np.array([median, *ends]))
    if 1 < count < FEWEST_FOR_MEDIAN or trials.sum() < 2:
        best[1:] = math.nan
    return best[0], best[1], best[2]
