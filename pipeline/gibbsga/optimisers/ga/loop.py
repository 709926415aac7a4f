"""The one generation loop."""

from typing import Any, NamedTuple

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import inline, kernel, routine
from gibbsga.compiled.lanes import (
    add_lanes,
    keep_lanes,
    lane_total,
    multiply_lanes,
    repeat_lanes,
    subtract_lanes,
)
from gibbsga.compiled.random import Indices
from gibbsga.models.energy.updates import evaluate, prepare
from gibbsga.models.genomes import Words, randomise, words_for
from gibbsga.optimisers.ga.crossover import Crossover, cross
from gibbsga.optimisers.ga.mutation import Mutation, mutate
from gibbsga.optimisers.ga.selection import Selection, select

STATISTICS = ("mean", "min", "variance", "distance")

_PREPARE_EVERY = 16  # generations


class Population(NamedTuple):
    genomes: Words
    energies: Words
    parents: Indices  # scratch: the row of each child, in the order drawn
    best: Words  # the lowest genome that the run has seen


class Operators(NamedTuple):
    selection: Selection
    crossover: Crossover
    mutation: Mutation
    most_moved: int  # if crossover moves more spins than this, evaluating afresh is quicker


class Records(NamedTuple):
    generations: Words
    statistics: Floats  # (generation, STATISTICS), in integer energies and spins
    genomes: Words  # (generation, member, word), with no generations unless they are kept
    energies: Words  # (generation, member), likewise


class Progress(NamedTuple):
    """What one block of generations hands to the next."""

    state: int
    generation: int = 0
    recorded: int = 0
    moved: int = 0
    best_energy: int = 2**63 - 1


@kernel
def evolve(
    model: Any,
    operators: Operators,
    population: Population,
    records: Records,
    progress: Progress,
    means: Floats,
) -> tuple[int, int, int, int, int]:
    """Make `len(means)` generations, and write their mean integer energies. Returns a Progress."""
    genomes, energies, parents, best = population
    state, generation, recorded, moved, best_energy = progress
    for step in range(len(means)):
        tracking = generation > 0 and moved <= operators.most_moved
        if generation == 0:
            state = randomise(genomes, model.n, state)
        else:
            if tracking and generation % _PREPARE_EVERY == 0:
                prepare(model, genomes)
            state = select(operators.selection, genomes, energies, parents, state)
            state, moved = cross(
                operators.crossover, model, genomes, energies, parents, tracking, state
            )
            elite = operators.selection.elite
            state = mutate(operators.mutation, model, genomes, energies, elite, tracking, state)
        if not tracking:
            evaluate(model, genomes, energies)

        total, lowest = _total_and_lowest(energies)
        means[step] = total / len(energies)
        if lowest < best_energy:
            best_energy = lowest
            _keep_best(genomes, energies, lowest, best)
        if generation == records.generations[recorded]:
            _record(genomes, energies, model.n, records, recorded)
            recorded += 1
        generation += 1
    return state, generation, recorded, moved, best_energy


@inline
def _total_and_lowest(energies: Words) -> tuple[int, int]:
    total, lowest = 0, energies[0]
    for row in range(len(energies)):
        total += energies[row]
        lowest = min(lowest, energies[row])
    return total, lowest


@routine
def _keep_best(genomes: Words, energies: Words, lowest: int, best: Words) -> None:
    row = 0
    while energies[row] != lowest:
        row += 1
    for word in range(len(best)):
        best[word] = genomes[row, word]


@routine
def _record(genomes: Words, energies: Words, n: int, records: Records, index: int) -> None:
    size = len(energies)
    total, lowest = _total_and_lowest(energies)
    squares = 0.0
    for row in range(size):
        squares += (energies[row] - total / size) ** 2

    # A spin that is down in c members separates c (M − c) pairs.
    separations = 0
    for word in range(words_for(n)):
        down = repeat_lanes(0)
        for row in range(size):
            down = add_lanes(down, keep_lanes(repeat_lanes(1), genomes[row, word]))
        separations += lane_total(multiply_lanes(down, subtract_lanes(repeat_lanes(size), down)))

    statistics = records.statistics[index]
    statistics[0], statistics[1] = total / size, lowest
    statistics[2], statistics[3] = squares / (size - 1), 2 * separations / (size * (size - 1))
    if len(records.genomes):
        for row in range(size):
            records.energies[index, row] = energies[row]
            for word in range(genomes.shape[1]):
                records.genomes[index, row, word] = genomes[row, word]
