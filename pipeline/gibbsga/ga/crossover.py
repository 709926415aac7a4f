"""Crossover: pairs of members exchange the spins in a random region."""

from typing import Any, NamedTuple

import numpy as np

from gibbsga.compiled.bits import count_ones
from gibbsga.compiled.jit import inline
from gibbsga.compiled.random import draw_index, draw_indices, draw_word
from gibbsga.ga.distributions import Table, binomial, draw_from
from gibbsga.ga.energy import swap_changes
from gibbsga.ga.genomes import Words, bits_up_to, words_for
from gibbsga.ga.selection import Rows
from gibbsga.ga.setting import Setting

_KINDS = ("one-point", "two-point", "uniform")
_ONE_POINT, _TWO_POINT, _UNIFORM = range(3)


class Crossover(NamedTuple):
    kind: int
    pairs: Table  # how many pairs cross
    moved: Words  # scratch, all zero between crossovers


def plan_crossover(setting: Setting, n: int) -> Crossover:
    return Crossover(
        _KINDS.index(setting.crossover),
        binomial((setting.population - setting.elite) // 2, setting.p_c),
        np.zeros(words_for(n) + 1, np.int64),
    )


@inline
def _draw_region(kind: int, n: int, state: int) -> tuple[int, int, int]:
    """The first site of the region to exchange, and the one after its last."""
    if kind == _ONE_POINT:
        state, cut = draw_index(state, n - 1)
        # Exchanging heads gives the same two children as exchanging tails, so take the shorter.
        head = 2 * (cut + 1) < n
        return state, (cut + 1) * (not head), cut + 1 if head else n
    if kind == _TWO_POINT:
        state, cut, other = draw_indices(state, n - 1, n - 2)
        other += other >= cut
        return state, min(cut, other) + 1, max(cut, other) + 1
    return state, 0, n


@inline
def cross(
    plan: Crossover,
    model: Any,
    genomes: Words,
    energies: Words,
    parents: Rows,
    scratch: Words,
    tracking: bool,
    state: int,
) -> tuple[int, int]:
    """Cross pairs of `parents`, updating energies if `tracking`. Also returns the spins moved.

    Parents are independent draws, so the pairs that cross may as well be the first ones.
    """
    moved, moved_in_all = plan.moved, 0
    state, pairs = draw_from(plan.pairs, state)
    for pair in range(pairs):
        rows = parents[2 * pair], parents[2 * pair + 1]
        state, start, stop = _draw_region(plan.kind, model.n, state)
        span = start >> 6, words_for(stop)
        region = -1 << (start & 63)
        count = 0
        for word in range(span[0], span[1]):
            at = np.uint64(word)
            if plan.kind == _UNIFORM:
                state, region = draw_word(state)
            region &= bits_up_to(stop) if word == span[1] - 1 else -1
            moved[at] = (genomes[rows[0], at] ^ genomes[rows[1], at]) & region
            count += count_ones(moved[at])
            region = -1
        if count == 0:
            continue
        moved_in_all += count
        if tracking:
            first, second = swap_changes(model, genomes, rows, moved, span, scratch)
            energies[rows[0]] += first
            energies[rows[1]] += second
        for word in range(span[0], span[1]):
            at = np.uint64(word)
            genomes[rows[0], at] ^= moved[at]
            genomes[rows[1], at] ^= moved[at]
            moved[at] = 0
    return state, moved_in_all
