"""Mutation: every spin flips independently with probability p_m, at a cost that goes by flips.

Throw a Poisson number of hits, λ for each spin on average, at uniformly random spins. Each spin
then takes an independent Poisson number, which is odd with probability (1 − exp(−2λ))/2. So if
every hit flips its spin and λ = −ln(1 − 2 p_m)/2, this is exactly the mutation wanted, with no
logarithm for each flip and no check for repeats.

When flips are common, whole words of them are cheaper: random words, combined by AND and OR, set
each bit with the probability given by the first binary digits of p_m, and hits supply the rest.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import (
    Indices,
    draw_indices,
    draw_many_indices,
    draw_word,
    whole_vectors,
)
from gibbsga.models.energy.updates import flip_spin
from gibbsga.models.genomes import Words, bits_up_to, toggle, words_for
from gibbsga.optimisers.ga.distributions import Distribution, draw_from, poisson, room_for

_MOST_FOR_HITS = 1 / 32
_DIGITS = 8
_HITS_AT_ONCE = 512
_HITS_AHEAD = 4


class Scratch(NamedTuple):
    table: Floats
    masks: Words  # the rows' words, end to end
    places: Indices  # the rows and sites of some hits


class Mutation(NamedTuple):
    hits: Distribution
    by_masks: bool
    digits: int  # ⌊p_m · 2⁸⌋ when flipping by masks
    inverted: bool  # whether masks mark the spins that stay, which serves p_m over a half
    scratch: Scratch


def mutation_scratch(rows: int, n: int) -> Scratch:
    most_hits = -rows * n * math.log1p(-2 * _MOST_FOR_HITS) / 2
    places = aligned_zeros((2, whole_vectors(_HITS_AT_ONCE + _HITS_AHEAD)), np.uint32)
    return Scratch(room_for(most_hits), np.zeros(rows * words_for(n), np.int64), places)


@routine
def plan_mutation(p: float, rows: int, n: int, scratch: Scratch) -> Mutation:
    if p <= _MOST_FOR_HITS:
        hits = -rows * n * math.log1p(-2 * p) / 2
        return Mutation(poisson(hits, scratch.table), False, 0, False, scratch)
    marked = min(p, 1 - p)
    digits = int(marked * 2**_DIGITS)
    # A bit stays clear if its digits leave it so and no hit falls on it.
    hits = rows * n * (math.log1p(-digits / 2**_DIGITS) - math.log1p(-marked))
    return Mutation(poisson(hits, scratch.table), True, digits, p > 0.5, scratch)


@inline
def mutate(
    plan: Mutation,
    model: Any,
    genomes: Words,
    energies: Words,
    elite: int,
    tracking: bool,
    state: int,
) -> int:
    """Mutate every row after the elite, updating energies if `tracking`."""
    state, hits = draw_from(plan.hits, state)
    genomes, energies = genomes[elite:], energies[elite:]
    _, all_masks, places = plan.scratch
    if not plan.by_masks:
        while hits > 0:
            # Places drawn ahead let the CPU overlap many flips.
            count, rows, sites = min(hits, _HITS_AT_ONCE), places[0], places[1]
            state = draw_many_indices(state, count, rows, len(genomes), sites, model.n)
            _flip(model, genomes, energies, rows[:count], sites, tracking)
            hits -= count
        return state

    state = _draw_masks(all_masks, plan.digits, plan.inverted, hits, model.n, state)
    words = words_for(model.n)
    for row in range(len(genomes)):
        genome, masks = genomes[row], all_masks[row * words :]
        masks[words - 1] &= bits_up_to(model.n)
        if tracking:
            for word in range(words):
                while masks[word]:
                    site = WORD * word + lowest_one(masks[word])
                    masks[word] &= masks[word] - 1
                    energies[row] += flip_spin(model, genomes, row, site, site)
        else:
            for word in range(words):
                genome[word] ^= masks[word]
    return state


@routine
def _flip(
    model: Any, genomes: Words, energies: Words, rows: Indices, sites: Indices, tracking: bool
) -> None:
    if tracking:
        for hit in range(len(rows)):
            row, site = rows[hit], sites[hit]
            energies[row] += flip_spin(model, genomes, row, site, sites[hit + _HITS_AHEAD])
    else:
        for hit in range(len(rows)):
            toggle(genomes, rows[hit], sites[hit])


@routine
def _draw_masks(masks: Words, digits: int, inverted: bool, hits: int, n: int, state: int) -> int:
    for word in range(len(masks)):
        masks[word] = 0
    # Zeros below the lowest digit that is set would change nothing.
    for digit in range(lowest_one(digits | 1 << _DIGITS), _DIGITS):
        for word in range(len(masks)):
            # OR takes a probability q to (1 + q)/2, and AND to q/2.
            state, random = draw_word(state)
            masks[word] = masks[word] | random if digits >> digit & 1 else masks[word] & random
    words = words_for(n)
    rows = len(masks) // words
    for _ in range(hits):
        state, row, site = draw_indices(state, rows, n)
        masks[row * words + (site >> 6)] |= 1 << (site & 63)
    if inverted:
        for word in range(len(masks)):
            masks[word] = ~masks[word]
    return state
