"""Every spin's local field, kept up to date flip by flip, on any instance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.lanes import add_lanes, load_lanes, multiply_lanes, repeat_lanes, store_lanes
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.genomes import Words, blank_genomes, pack, spin_at, toggle, words_for
from gibbsga.models.instance import Instance
from gibbsga.models.memo import per_instance

type Int32s = NDArray[np.int32]


class Graph(NamedTuple):
    """A dense instance has its matrix and no edges, and a sparse one the reverse."""

    n: int
    starts: NDArray[np.uint32]  # where each spin's edges begin
    neighbours: NDArray[np.uint32]
    weights: Int32s
    matrix: Int32s
    aligned_fields: Int32s  # with all spins up, padded to whole words
    aligned_energy: int


class Walkers(NamedTuple):
    """Configurations that know their local fields and energies."""

    graph: Graph
    genomes: Words
    fields: Int32s  # (walker, site)
    energies: Words
    unspread: Words  # each walker's flips in one word that `spread_far` has yet to pass on
    scratch: Int32s  # a value for each spin of a word


@per_instance
def graph_of(instance: Instance) -> Graph:
    n, dense = instance.n, instance.size.is_dense
    no_edges = np.zeros(0, np.uint32), np.zeros(0, np.uint32), np.zeros(0, np.int32)
    matrix = instance.padded_matrix if dense else np.zeros((0, 0), np.int32)
    aligned = aligned_zeros((WORD * words_for(n),), np.int32)
    aligned[:n] = instance.fields + (matrix[:n] if dense else instance.matrix).sum(axis=1)
    edges = no_edges if dense else instance.adjacency
    return Graph(n, *edges, matrix, aligned, instance.aligned_energy)


def aligned_walkers(instance: Instance, count: int = 1) -> Walkers:
    """Walkers with every spin up."""
    graph = graph_of(instance)
    fields = aligned_zeros((count, len(graph.aligned_fields)), np.int32)
    fields[:] = graph.aligned_fields
    energies = np.full(count, graph.aligned_energy)
    unspread, scratch = np.zeros(count, np.int64), aligned_zeros((WORD,), np.int32)
    return Walkers(graph, blank_genomes(count, graph.n), fields, energies, unspread, scratch)


def walkers_at(instance: Instance, spins: NDArray[np.int8], count: int) -> Walkers:
    """Copies of one configuration."""
    walkers = aligned_walkers(instance, count)
    walkers.genomes[:] = pack(spins[None])
    walkers.fields[:, : instance.n] = instance.matrix @ spins + instance.fields
    walkers.energies[:] = instance.integer_energy(spins)
    return walkers


@inline
def spread_near(graph: Graph, fields: Int32s, site: int, change: int) -> None:
    """Add to one walker's fields what a `change` of ±2 in one spin does to the others.

    On a dense instance this reaches only the spin's own word. `spread_far` does the rest for many
    spins at once, which spares a load and a store of the fields for each.
    """
    if len(graph.matrix):
        start = site & -WORD
        store_lanes(
            fields, start, add_lanes(load_lanes(fields, start), _pull(graph, site, start, change))
        )
    else:
        at = np.uint64(site)
        for edge in range(graph.starts[at], graph.starts[at + np.uint64(1)]):
            fields[graph.neighbours[edge]] += change * graph.weights[edge]


@inline
def spread_far(walkers: Walkers, first: int, stop: int, word: int) -> None:
    """Finish `spread_near` for some walkers. They take turns on a part of the matrix in cache."""
    graph = walkers.graph
    for start in range(0, len(graph.matrix), WORD):
        for row in range(first, stop):
            bits, down = walkers.unspread[row], walkers.genomes[row, word]
            if bits and start != WORD * word:
                total = load_lanes(walkers.fields[row], start)
                while bits:
                    bit = lowest_one(bits)
                    bits &= bits - 1
                    change = 2 - 4 * (down >> bit & 1)
                    total = add_lanes(total, _pull(graph, WORD * word + bit, start, change))
                store_lanes(walkers.fields[row], start, total)


@inline
def _pull(graph: Graph, site: int, start: int, change: int) -> int:
    couplings = load_lanes(graph.matrix, site * graph.matrix.shape[1] + start)
    return multiply_lanes(couplings, repeat_lanes(change))


@inline
def flip(walkers: Walkers, row: int, site: int) -> None:
    _flip_near(walkers, row, site)
    walkers.unspread[row] = 1 << (site & 63)
    spread_far(walkers, row, row + 1, site >> 6)


@inline
def _flip_near(walkers: Walkers, row: int, site: int) -> None:
    spin = spin_at(walkers.genomes, row, site)
    walkers.energies[row] += 2 * spin * walkers.fields[row, site]
    toggle(walkers.genomes, row, site)
    spread_near(walkers.graph, walkers.fields[row], site, -2 * spin)


@routine
def move_to(walkers: Walkers, row: int, genome: Words) -> None:
    """Make a walker like `genome`, at a cost that goes by the spins in which they differ."""
    for word in range(words_for(walkers.graph.n)):
        left = walkers.unspread[row] = walkers.genomes[row, word] ^ genome[word]
        while left:
            _flip_near(walkers, row, WORD * word + lowest_one(left))
            left &= left - 1
        if walkers.unspread[row]:
            spread_far(walkers, row, row + 1, word)
