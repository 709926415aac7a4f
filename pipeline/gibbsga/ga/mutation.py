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

from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import Indices, draw_indices, draw_many_indices, draw_word
from gibbsga.ga.distributions import Table, draw_from, poisson
from gibbsga.ga.energy import flip_change
from gibbsga.ga.genomes import Words, bits_up_to, blank_genomes, toggle, words_for
from gibbsga.ga.setting import Setting

_MOST_FOR_HITS = 1 / 32
_DIGITS = 8
_HITS_AT_ONCE = 512


class Mutation(NamedTuple):
    hits: Table
    digits: int  # ⌊p_m · 2⁸⌋ when flipping by masks, else 0
    inverted: bool  # whether masks mark the spins that stay, which serves p_m over a half
    masks: Words  # scratch, with no rows when flipping by hits
    places: Indices  # scratch: the rows and sites of some hits


def plan_mutation(setting: Setting, n: int) -> Mutation:
    rows, p = setting.population - setting.elite, setting.p_m
    places = aligned_zeros((2, _HITS_AT_ONCE), np.uint32)
    if p <= _MOST_FOR_HITS:
        hits = -rows * n * math.log1p(-2 * p) / 2
        return Mutation(poisson(hits), 0, False, blank_genomes(0, n), places)
    marked = min(p, 1 - p)
    digits = int(marked * 2**_DIGITS)
    # A bit stays clear if its digits leave it so and no hit falls on it.
    hits = rows * n * (math.log1p(-digits / 2**_DIGITS) - math.log1p(-marked))
    return Mutation(poisson(hits), digits, p > 0.5, blank_genomes(rows, n), places)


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
    if len(plan.masks) == 0:
        while hits > 0:
            # Places drawn ahead let the CPU overlap many flips.
            count, rows, sites = min(hits, _HITS_AT_ONCE), plan.places[0], plan.places[1]
            state = draw_many_indices(state, count, rows, len(genomes), sites, model.n)
            _flip(model, genomes, energies, rows[:count], sites, tracking)
            hits -= count
        return state

    state = _draw_masks(plan.masks, plan.digits, plan.inverted, hits, model.n, state)
    for row in range(len(genomes)):
        if tracking:
            for word in range(words_for(model.n)):
                bits = plan.masks[row, word]
                while bits:
                    site = WORD * word + lowest_one(bits)
                    bits &= bits - 1
                    energies[row] += flip_change(model, genomes, row, site)
                    toggle(genomes, row, site)
        else:
            for word in range(words_for(model.n)):
                genomes[row, word] ^= plan.masks[row, word]
    return state


@routine
def _flip(
    model: Any, genomes: Words, energies: Words, rows: Indices, sites: Indices, tracking: bool
) -> None:
    if tracking:
        for hit in range(len(rows)):
            row, site = np.int64(rows[hit]), np.int64(sites[hit])
            energies[row] += flip_change(model, genomes, row, site)
            toggle(genomes, row, site)
    else:
        for hit in range(len(rows)):
            toggle(genomes, np.int64(rows[hit]), np.int64(sites[hit]))


@routine
def _draw_masks(masks: Words, digits: int, inverted: bool, hits: int, n: int, state: int) -> int:
    words = words_for(n)
    first_digit = lowest_one(digits | 1 << _DIGITS)  # the zeros below it would change nothing
    for row in range(len(masks)):
        for word in range(words):
            mask = 0
            for digit in range(first_digit, _DIGITS):
                # OR takes a probability q to (1 + q)/2, and AND to q/2.
                state, random = draw_word(state)
                mask = mask | random if digits >> digit & 1 else mask & random
            masks[row, word] = mask
    for _ in range(hits):
        state, row, site = draw_indices(state, len(masks), n)
        masks[row, site >> 6] |= 1 << (site & 63)
    for row in range(len(masks)):
        for word in range(words):
            masks[row, word] ^= -np.int64(inverted)
        masks[row, words - 1] &= bits_up_to(n)
    return state
