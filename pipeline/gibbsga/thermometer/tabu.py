"""Tabu search, which finds the ground states of dense instances far sooner than annealing does.

A walk is steered by a *guide*: the couplings in 16 bits if those resolve the low states, since
twice as many then fit a vector, and otherwise the couplings themselves. Either way, each state that
might be a record is judged by its exact energy.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, kernel, routine
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import draw_indices, draw_word
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.energy.fields import Walkers, aligned_walkers, move_to
from gibbsga.models.genomes import Words, blank_genomes, words_for
from gibbsga.models.graphs import uniforms
from gibbsga.models.instance import Instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.metropolis import Spins

_TRIAL_WALKS = 8
# In standard deviations of the error that rounding gives a state's energy.
_MARGIN, _RESOLVED = 4, 2


class _Guide(NamedTuple):
    matrix: NDArray[Any]  # padded
    fields: NDArray[Any]
    unit: float  # in integer energy
    noise: float  # the standard deviation of a state's energy from rounding, in `unit`
    work: NDArray[Any]  # (5, padded site)


class _Judge(NamedTuple):
    """The state that was judged last, from which the next one's exact energy is a few flips."""

    walker: Walkers
    genome: Words  # scratch
    best: Spins


def walk_to_ground_state(
    instance: Instance, effort: float, checkpoint: Checkpoint
) -> tuple[Spins, bool]:
    """The lowest configuration of walks from random spins, and whether enough of them agreed."""
    size = instance.size
    guide = _rounded_guide(instance) if costs.fits_16_bits(size) else _exact_guide(instance)
    lowest, hits, ends = instance.aligned_energy, 0, []
    judge = _Judge(aligned_walkers(instance), blank_genomes(1, size.n)[0], np.ones(size.n, np.int8))
    steps = costs.TABU_STEPS_PER_SPIN * size.n
    for walk in range(costs.most_walks(size, effort)):
        checkpoint()
        seed = seed_from("tabu", instance.checksum, walk)
        energy, guided = _walk(guide, judge, lowest + 1, steps, seed)
        hits = 1 if energy < lowest else hits + (energy == lowest)
        lowest = min(lowest, energy)
        ends.append(guided)
        # Under a penalty, the walks' ends differ by less than the rounding does.
        if len(ends) == _TRIAL_WALKS and np.median(ends) - min(ends) < _RESOLVED * guide.noise:
            guide = _exact_guide(instance)
        if hits >= costs.AGREEING_WALKS and len(ends) >= costs.FEWEST_WALKS:
            return judge.best, True
    return judge.best, False


def _exact_guide(instance: Instance) -> _Guide:
    matrix = instance.padded_matrix
    return _Guide(matrix, instance.fields, 1.0, 0.0, aligned_zeros((5, len(matrix)), np.int32))


def _rounded_guide(instance: Instance) -> _Guide:
    """Values are rounded up or down at random, so that equal ones do not add up their errors."""
    side, n = len(instance.padded_matrix), instance.n
    unit = max(1.0, instance.largest_field / (np.iinfo(np.int16).max - n))
    values = np.append(instance.weights, instance.fields) / unit
    rounded = np.floor(values + uniforms(np.random.PCG64(instance.checksum), len(values)))
    weights, fields = np.split(rounded.astype(np.int16), [len(instance.weights)])
    matrix = aligned_zeros((side, side), np.int16)
    matrix[instance.first, instance.second] = matrix[instance.second, instance.first] = weights
    noise = math.sqrt(np.square(rounded - values).sum())
    return _Guide(matrix, fields, unit, noise, aligned_zeros((5, side), np.int16))


@kernel
def _walk(guide: _Guide, judge: _Judge, ceiling: int, steps: int, random: int) -> tuple[int, int]:
    """Flip the cheapest spin that has not flipped lately, again and again.

    Return the lowest exact energy, or `ceiling` if none was under it, and the guide's lowest.
    The loops vectorise only if every value is narrowed, and none is loaded on a condition.
    """
    work, narrow, n = guide.work, guide.work.dtype.type, len(guide.fields)
    fields, signs, barred_until, prices, sites = work[0], work[1], work[2], work[3], work[4]
    never = narrow(np.iinfo(work.dtype).max)
    random, energy = _scatter(guide, never, random)
    guided, lowest, gate = energy, ceiling, math.inf
    # A flipped spin is barred for this many steps, give or take a third.
    tenure = min(n // 4, 10 + n // 80)
    salts = 64
    while salts < len(fields):
        salts *= 2
    flipped = change = 0
    for step in range(steps):
        if energy < gate:
            lowest = _judge(judge, signs, lowest)
            gate = lowest / guide.unit + _MARGIN * guide.noise
        row, cheapest = guide.matrix[flipped], never
        for site in range(len(fields)):
            fields[site] = field = narrow(fields[site] + change * row[site])
            price = narrow(field * signs[site])
            prices[site] = price = never if barred_until[site] > narrow(step) else price
            cheapest = min(cheapest, price)
        # The salt reorders the sites, so that ties fall at random.
        random, salt, wait = draw_indices(random, salts, 2 * (tenure // 3) + 1)
        first = never
        for site in range(len(fields)):
            place = narrow(sites[site] ^ salt)
            first = min(first, place if prices[site] == cheapest else never)
        flipped = int(first ^ salt)
        change = -2 * signs[flipped]
        energy -= change * fields[flipped]
        signs[flipped] = -signs[flipped]
        barred_until[flipped] = step + tenure - tenure // 3 + wait
        guided = min(guided, energy)
    return lowest, guided


@inline
def _scatter(guide: _Guide, never: int, random: int) -> tuple[int, int]:
    """Start a walk from random spins, and return their energy too. The padding is barred."""
    work, n = guide.work, len(guide.fields)
    fields, signs, barred_until, sites = work[0], work[1], work[2], work[4]
    for site in range(len(fields)):
        random, word = draw_word(random)
        sites[site] = site
        fields[site] = guide.fields[site] if site < n else 0
        signs[site] = 1 - 2 * (word & 1) if site < n else 0
        barred_until[site] = 0 if site < n else never
    for other in range(n):
        row, sign = guide.matrix[other], signs[other]
        for site in range(len(fields)):
            fields[site] += sign * row[site]
    energy = 0
    for site in range(n):
        energy -= signs[site] * (np.int64(fields[site]) + guide.fields[site])
    return random, energy // 2


@routine
def _judge(judge: _Judge, signs: NDArray[Any], lowest: int) -> int:
    """Make `signs` the best if their exact energy is under `lowest`; return the lower one."""
    walker, genome, best = judge
    for word in range(words_for(len(best))):
        part, down = signs[WORD * word :], 0
        for bit in range(WORD):
            down |= (part[bit] < 0) << bit
        genome[word] = down
    move_to(walker, 0, genome)
    if walker.energies[0] < lowest:
        lowest = walker.energies[0]
        for site in range(len(best)):
            best[site] = signs[site]
    return lowest
