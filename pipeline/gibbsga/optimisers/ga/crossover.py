"""Crossover: pairs of members exchange the spins in a random region."""

from typing import Any, NamedTuple

from gibbsga.compiled.bits import WORD, choose, count_ones
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.random import Indices, draw_index, draw_indices, draw_word
from gibbsga.models.energy.updates import swap_changes
from gibbsga.models.genomes import Words, blank_genomes, words_for
from gibbsga.optimisers.ga.distributions import Distribution, binomial, draw_from
from gibbsga.optimisers.ga.parameters import Parameters

_KINDS = ("one-point", "two-point", "uniform")
_ONE_POINT, _TWO_POINT, _UNIFORM = range(3)


class Crossover(NamedTuple):
    kind: int
    pairs: Distribution  # how many pairs cross
    moved: Words  # scratch: the spins that one crossover changes
    coins: Words  # scratch for uniform crossover, and all ones for the others


def plan_crossover(parameters: Parameters, n: int) -> Crossover:
    moved, coins = blank_genomes(1, n)[0], blank_genomes(1, n)[0]
    coins[:] = -1
    return Crossover(
        _KINDS.index(parameters.crossover),
        binomial((parameters.population - parameters.elite) // 2, parameters.p_c),
        moved,
        coins,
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
    moved, coins, words, moved_in_all = plan.moved, plan.coins, genomes.shape[1], 0
    state, pairs = draw_from(plan.pairs, state)
    for pair in range(pairs):
        rows = parents[2 * pair], parents[2 * pair + 1]
        first, second = genomes[rows[0]], genomes[rows[1]]
        state, start, stop = _draw_region(plan.kind, model.n, state)
        if plan.kind == _UNIFORM:
            for word in range(words):
                state, coins[word] = draw_word(state)
        # Whole rows go through the vector unit faster than a loop of unforeseeable length ends.
        count = 0
        for word in range(words):
            region = _bits_below(stop - WORD * word) ^ _bits_below(start - WORD * word)
            moved[word] = bits = (first[word] ^ second[word]) & region & coins[word]
            count += count_ones(bits)
        if count == 0:
            continue
        moved_in_all += count
        if tracking:
            changes = swap_changes(model, genomes, rows, moved, (start >> 6, words_for(stop)))
            energies[rows[0]] += changes[0]
            energies[rows[1]] += changes[1]
        for word in range(words):
            first[word] ^= moved[word]
            second[word] ^= moved[word]
    return state, moved_in_all


@inline
def _bits_below(count: int) -> int:
    return -1 if count >= WORD else ~(-1 << max(count, 0))
