"""Selection: drawing the parents of the next generation, and copying them into place.

A population is an unordered set of rows, so a member that is chosen once is never moved.
"""

import math
from typing import NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import WORD, choose
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.lanes import load_lanes, repeat_lanes, replace_lanes, store_lanes
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import (
    Indices,
    draw_index,
    draw_many_indices,
    draw_uniform,
)
from gibbsga.models.genomes import Words, copy_row, words_for
from gibbsga.optimisers.ga.distributions import Distribution, draw_from, winning_rank
from gibbsga.optimisers.ga.parameters import Parameters

_BY_ENTRANTS, _BY_RANK, _BY_WEIGHT = range(3)
# Beyond this many entrants, one sort serves in the place of drawing them. It shapes the random
# stream, so it is fixed.
_MOST_ENTRANTS = 24
_RADIX = 256


class Selection(NamedTuple):
    method: int
    sigma: int
    distinct: bool
    sharpness: float  # β_s per unit of integer energy
    elite: int
    ranks: Distribution
    weights: Floats  # scratch, like `lists`
    lists: Indices


def plan_selection(parameters: Parameters, unit_over_scale: float) -> Selection:
    size, sigma = parameters.population, parameters.sigma
    distinct = parameters.selection == "tournament"
    if parameters.selection == "boltzmann":
        method = _BY_WEIGHT
    elif sigma <= _MOST_ENTRANTS:
        method = _BY_ENTRANTS
    else:
        method = _BY_RANK
    return Selection(
        method,
        sigma,
        distinct,
        parameters.beta_s * unit_over_scale,
        parameters.elite,
        winning_rank(size, sigma, distinct),
        np.zeros(size),
        aligned_zeros((_MOST_ENTRANTS, max(WORD * words_for(size + 1), _RADIX)), np.uint32),
    )


@inline
def select(
    plan: Selection, pressure: float, genomes: Words, energies: Words, parents: Indices, state: int
) -> int:
    """Replace the population by its elite, in the first rows, and the rows listed in `parents`.

    `pressure` multiplies β_s.
    """
    if plan.elite:
        state = _gather_elite(genomes, energies, plan.elite, plan.lists, state)
    state = _draw_parents(plan, pressure, energies, parents, state)
    _give_each_a_row(genomes, energies, parents, plan.lists)
    return state


@inline
def _draw_parents(
    plan: Selection, pressure: float, energies: Words, parents: Indices, state: int
) -> int:
    if plan.method == _BY_WEIGHT:
        return _draw_by_weight(energies, plan.sharpness * pressure, plan, parents, state)
    if plan.method == _BY_RANK:
        return _draw_by_rank(energies, plan.ranks, plan.lists, parents, state)
    return _draw_by_entrants(energies, plan.sigma, plan.distinct, plan.lists, parents, state)


@routine
def _draw_by_entrants(
    energies: Words, sigma: int, distinct: bool, places: Indices, parents: Indices, state: int
) -> int:
    """Entrants come in random order and the earlier wins a tie, so ties fall at random.

    Distinct ones are a shuffle that is never written down: the last member left takes the place
    of each one drawn, and a later draw of that place means that member.
    """
    size, count = len(energies), len(parents)
    for turn in range(0, sigma, 2):
        left = size - turn * distinct
        first, second = places[turn], places[turn + 1]
        state = draw_many_indices(state, count, first, left, second, left - distinct)
    for start in range(0, count * distinct, WORD):
        for turn in range(sigma - 1, 0, -1):
            entrants = load_lanes(places[turn], start)
            for earlier in range(turn - 1, -1, -1):
                taken, last = load_lanes(places[earlier], start), repeat_lanes(size - 1 - earlier)
                entrants = replace_lanes(entrants, taken, last)
            store_lanes(places[turn], start, entrants)
    leaders = places[0]
    for turn in range(min(sigma - 1, 1), sigma):
        entrants = places[turn]
        for child in range(count):
            leader, entrant = leaders[child], entrants[child]
            parents[child] = choose(energies[entrant] < energies[leader], entrant, leader)
        leaders = parents
    return state


@routine
def _draw_by_rank(
    energies: Words, ranks: Distribution, lists: Indices, parents: Indices, state: int
) -> int:
    """Draw the winner's rank, then any member of that energy, so ties fall at random."""
    order, tie_starts, tie_ends = lists[0], lists[1], lists[2]
    size = len(energies)
    for row in range(size):
        order[row] = row
    _sort_by_energy(energies, lists)
    start, end = 0, size
    for rank in range(size):
        start = start if energies[order[rank]] == energies[order[start]] else rank
        tie_starts[rank] = start
        mirrored = size - 1 - rank
        end = end if energies[order[mirrored]] == energies[order[end - 1]] else mirrored + 1
        tie_ends[mirrored] = end
    for child in range(len(parents)):
        state, rank = draw_from(ranks, state)
        state, among_ties = draw_index(state, np.int64(tie_ends[rank]) - tie_starts[rank])
        parents[child] = order[tie_starts[rank] + among_ties]
    return state


@routine
def _draw_by_weight(
    energies: Words, sharpness: float, plan: Selection, parents: Indices, state: int
) -> int:
    """The total weight is cut into equal parts, and a search starts where its part does."""
    cumulative, starts, size = plan.weights, plan.lists[0], len(energies)
    lowest, _ = extremes(energies)
    total, weighed, weight = 0.0, lowest, 1.0
    for row in range(size):
        if energies[row] != weighed:
            weighed, weight = energies[row], math.exp(sharpness * (lowest - energies[row]))
        total += weight
        cumulative[row], starts[row + 1] = total, 0
    parts_per_weight = (size - 1) / total
    for row in range(size):
        starts[np.uint64(int(cumulative[row] * parts_per_weight) + 1)] = row + 1
    start = starts[0] = np.uint32(0)
    for part in range(size):
        start = starts[part] = max(start, starts[part])
    for child in range(len(parents)):
        state, uniform = draw_uniform(state)
        drawn = uniform * total
        parent = np.uint64(starts[np.uint64(int(drawn * parts_per_weight))])
        parent += np.uint64(cumulative[parent] <= drawn)  # the likely step, without a branch
        while cumulative[parent] <= drawn:
            parent += np.uint64(1)
        parents[child] = parent
    return state


@inline
def extremes(energies: Words) -> tuple[int, int]:
    lowest = highest = energies[0]
    for row in range(len(energies)):
        lowest, highest = min(lowest, energies[row]), max(highest, energies[row])
    return lowest, highest


@routine
def _sort_by_energy(energies: Words, lists: Indices) -> None:
    """Sort the rows in `lists[0]`, ties in their order. A radix sort has no branch to miss."""
    order, sorted_order, places = lists[0], lists[1], lists[2]
    lowest, highest = extremes(energies)
    shift = 0
    while (highest - lowest) >> shift:
        for digit in range(_RADIX):
            places[digit] = 0
        for row in range(len(energies)):
            places[(energies[row] - lowest) >> shift & (_RADIX - 1)] += 1
        place = 0
        for digit in range(_RADIX):
            place, places[digit] = place + places[digit], place
        for rank in range(len(energies)):
            digit = (energies[order[rank]] - lowest) >> shift & (_RADIX - 1)
            sorted_order[places[digit]] = order[rank]
            places[digit] += 1
        for rank in range(len(energies)):
            order[rank] = sorted_order[rank]
        shift += 8


@routine
def _gather_elite(genomes: Words, energies: Words, elite: int, lists: Indices, state: int) -> int:
    """Swap the best members into the first rows. A shuffle first lets ties fall at random."""
    order, is_elite = lists[0], lists[3]
    for row in range(len(energies)):
        state, other = draw_index(state, row + 1)
        order[row] = order[other]
        order[other] = row
    _sort_by_energy(energies, lists)
    for rank in range(len(energies)):
        is_elite[order[rank]] = rank < elite
    row = elite
    for seat in range(elite):
        if not is_elite[seat]:
            while not is_elite[row]:
                row += 1
            for word in range(genomes.shape[1]):
                genomes[seat, word], genomes[row, word] = genomes[row, word], genomes[seat, word]
            energies[seat], energies[row] = energies[row], energies[seat]
            row += 1
    return state


@routine
def _give_each_a_row(genomes: Words, energies: Words, parents: Indices, lists: Indices) -> None:
    """Copy each repeat in `parents` over a member that nobody chose, and list that row instead."""
    taken, repeats, vacant = lists[0], lists[1], lists[2]
    elite = len(energies) - len(parents)
    for row in range(len(energies)):
        taken[row] = row < elite
    # Both lists are written at every step and advanced only sometimes, which needs no branch.
    copies = vacancies = np.uint32(0)
    for child in range(len(parents)):
        repeats[copies] = child
        copies += taken[parents[child]]
        taken[parents[child]] = 1
    for row in range(len(energies)):
        vacant[vacancies] = row
        vacancies += taken[row] ^ np.uint32(1)
    for copy in range(np.int64(copies)):
        child, row = repeats[copy], vacant[copy]
        copy_row(genomes, parents[child], row)
        energies[row] = energies[parents[child]]
        parents[child] = row
