"""Crossover: pairs of members exchange the spins in a random region."""

from typing import Any, NamedTuple

import numpy as np

from gibbsga.compiled.bits import WORD, choose
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.lines import (
    LINE,
    bits_below,
    line_total,
    load_line,
    nonzero_words,
    ones_by_word,
    repeat_line,
    store_line,
)
from gibbsga.compiled.random import Indices, draw_index, draw_indices, draw_word, skip_words
from gibbsga.models.energy.updates import swap_changes
from gibbsga.models.genomes import Words, blank_genomes, words_for
from gibbsga.optimisers.ga.distributions import Distribution, binomial, draw_from
from gibbsga.optimisers.ga.parameters import Parameters

_KINDS = ("one-point", "two-point", "uniform")
_ONE_POINT, _TWO_POINT, _UNIFORM = range(3)


class Crossover(NamedTuple):
    kind: int
    pairs: Distribution  # how many pairs cross
    moved: Words  # scratch: the spins that one crossover changes, and all zeros between two


def plan_crossover(parameters: Parameters, n: int) -> Crossover:
    return Crossover(
        _KINDS.index(parameters.crossover),
        binomial((parameters.population - parameters.elite) // 2, parameters.p_c),
        blank_genomes(1, n)[0],
    )


@inline
def _draw_region(kind: int, n: int, state: int) -> tuple[int, int, int]:
    """The first site of the region to exchange, and the one after its last."""
    if kind == _ONE_POINT:
        state, cut = draw_index(state, n - 1)
        # Exchanging heads gives the same two children as exchanging tails, so take the shorter.
        head = 2 * (cut + 1) < n
        return state, choose(head, 0, cut + 1), choose(head, cut + 1, n)
    if kind == _TWO_POINT:
        state, cut, other = draw_indices(state, n - 1, n - 2)
        other += other >= cut
        return state, min(cut, other) + 1, max(cut, other) + 1
    return state, 0, n


@routine
def cross(
    plan: Crossover,
    model: Any,
    genomes: Words,
    energies: Words,
    parents: Indices,
    tracking: bool,
    state: int,
) -> tuple[int, int]:
    """Cross pairs of `parents`, updating energies if `tracking`. Also returns the spins moved.

    Parents are independent draws, so the pairs that cross may as well be the first ones.
    """
    moved, width, counts = plan.moved, genomes.shape[1], repeat_line(0)
    state, pairs = draw_from(plan.pairs, state)
    for pair in range(pairs):
        rows = parents[2 * pair], parents[2 * pair + 1]
        first, second = rows[0] * width, rows[1] * width
        state, start, stop = _draw_region(plan.kind, model.n, state)
        lines, anywhere = range(start >> 9, (stop + 511) >> 9), repeat_line(0)
        for line in lines:
            at = LINE * line
            bits = load_line(genomes, first + at) ^ load_line(genomes, second + at)
            if plan.kind != _UNIFORM:
                bits = bits & (bits_below(stop - WORD * at) ^ bits_below(start - WORD * at))
            elif nonzero_words(bits):
                for word in range(LINE):
                    _, moved[np.uint64(at + word)] = draw_word(skip_words(state, at + word))
                bits = bits & load_line(moved, at)
            store_line(moved, at, bits)
            anywhere = anywhere | bits
        if plan.kind == _UNIFORM:  # each word has its coins, whether they were looked at or not
            state = skip_words(state, width)
        if not nonzero_words(anywhere):
            continue
        if tracking:
            changes = swap_changes(model, genomes, rows, moved, (start >> 6, words_for(stop)))
            energies[rows[0]] += changes[0]
            energies[rows[1]] += changes[1]
        for line in lines:
            at = LINE * line
            bits = load_line(moved, at)
            counts = counts + ones_by_word(bits)
            store_line(genomes, first + at, load_line(genomes, first + at) ^ bits)
            store_line(genomes, second + at, load_line(genomes, second + at) ^ bits)
            store_line(moved, at, repeat_line(0))
    return state, line_total(counts)
