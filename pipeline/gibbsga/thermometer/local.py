"""The second thermometer: the β of greatest pseudo-likelihood, which needs no Gibbs curve.

With x = s_i (Σ_j J_ij s_j + h_i) for every spin of some members, it solves Σ x (1 − tanh βx) = 0.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, kernel
from gibbsga.compiled.lanes import load_lanes, negate_lanes, store_lanes
from gibbsga.models.energy.fields import Int32s, Walkers, aligned_walkers, move_to
from gibbsga.models.genomes import Words
from gibbsga.models.instance import Instance

_LAST_STEP = 1e-3  # of β. Newton's method then leaves an error of about its square
_MOST_STEPS = 200

_f = np.float32  # twice as many of these fit a vector


def local_beta(instance: Instance, genomes: Words, members: Words | None = None) -> Floats:
    """One β for each sample in `genomes`, which has shape (sample, member, word).

    `members` says how many rows of each sample count, if not all. β is +inf if no flip would
    lower any member's energy, and −inf if none would raise it.
    """
    walker, betas = aligned_walkers(instance), np.empty(len(genomes))
    counts = np.full(len(genomes), genomes.shape[1]) if members is None else members
    stabilities = np.empty(genomes.shape[1] * walker.fields.size, np.int32)
    sums, once = np.empty((2, WORD), _f), np.ones(1)
    _read(walker, np.ascontiguousarray(genomes), counts, stabilities, once, sums, betas)
    return betas / instance.unit


def stabilities_of(instance: Instance, genomes: Words) -> Int32s:
    """Every x in the integer couplings, as (member, spin), padded with zeros to whole words."""
    walker = aligned_walkers(instance)
    stabilities = np.empty((len(genomes), walker.fields.size), np.int32)
    _fill(walker, genomes, len(genomes), stabilities.reshape(-1))
    return stabilities


def pooled_beta(instance: Instance, stabilities: Int32s, counts: Floats) -> float:
    """One β for any number of members, of which each occurred `counts` times."""
    return _solve(stabilities.reshape(-1), counts, 0.0, np.empty((2, WORD), _f)) / instance.unit


@kernel
def _read(
    walker: Walkers,
    genomes: Words,
    members: Words,
    stabilities: Int32s,
    once: Floats,
    sums: NDArray[np.float32],
    betas: Floats,
) -> None:
    guess = 0.0
    for sample in range(len(genomes)):
        _fill(walker, genomes[sample], members[sample], stabilities)
        used = stabilities[: members[sample] * walker.fields.size]
        betas[sample] = _solve(used, once, guess, sums)
        guess = abs(betas[sample]) if math.isfinite(betas[sample]) else guess


@kernel
def _fill(walker: Walkers, genomes: Words, members: int, stabilities: Int32s) -> None:
    width = walker.fields.size
    for member in range(members):
        move_to(walker, 0, genomes[member])
        for word in range(width >> 6):
            x = negate_lanes(load_lanes(walker.fields, WORD * word), walker.genomes[0, word])
            store_lanes(stabilities, member * width + WORD * word, x)


@kernel
def _solve(stabilities: Int32s, counts: Floats, beta: float, sums: NDArray[np.float32]) -> float:
    """Σ x (1 − tanh βx) = 0 is Σ |x| w = Σ' |x|, with w = 1/(1 + exp 2|βx|), and Σ' over the x
    whose sign is not β's. The left side is convex, so Newton's method cannot go astray.

    The x come in equal parts, one for each of `counts`. Single precision stays within a part.
    """
    width = len(stabilities) // len(counts)
    positive = negative = 0.0
    for row in range(len(counts)):
        part, up, down = stabilities[row * width : (row + 1) * width], 0, 0
        for at in range(len(part)):
            up += max(part[at], 0)
            down += max(-part[at], 0)
        positive, negative = positive + counts[row] * up, negative + counts[row] * down
    if positive == negative:
        return 0.0
    against = min(positive, negative)
    if against == 0:
        return math.copysign(math.inf, positive - negative)
    for _ in range(_MOST_STEPS):
        value = fall = 0.0
        for row in range(len(counts)):
            own = _weighted_sum(stabilities[row * width : (row + 1) * width], beta, sums)
            value, fall = value + counts[row] * own[0], fall + counts[row] * own[1]
        step = (value - against) / fall
        beta = max(beta + step, 0.0)
        if abs(step) <= _LAST_STEP * beta:
            break
    return math.copysign(beta, positive - negative)


@inline
def _weighted_sum(
    stabilities: Int32s, beta: float, sums: NDArray[np.float32]
) -> tuple[float, float]:
    """Σ |x| w, and minus its derivative in β. Each of 64 lanes has its own partial sums."""
    values, falls = sums[0], sums[1]
    for lane in range(WORD):
        values[lane] = falls[lane] = 0
    for start in range(0, len(stabilities), WORD):
        part = stabilities[start:]
        for lane in range(len(values)):
            size = abs(_f(part[lane]))
            weight = _f(1) / (_f(1) + _exp(_f(2 * beta) * size))
            values[lane] += size * weight
            falls[lane] += size * weight * (size - size * weight)
    value = fall = 0.0
    for lane in range(WORD):
        value, fall = value + values[lane], fall + falls[lane]
    return value, 2 * fall


@inline
def _exp(x: np.float32) -> np.float32:
    """exp x for x ≥ 0, to about 10⁻⁵ where that matters. Unlike math.exp, it vectorises."""
    x = min(x, _f(50)) * _f(1 / 32)
    power = _f(1) + x * (
        _f(1) + x * (_f(1 / 2) + x * (_f(1 / 6) + x * (_f(1 / 24) + x * _f(1 / 120))))
    )
    for _ in range(5):
        power *= power
    return power
