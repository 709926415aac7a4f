"""Every spin's local field, kept up to date flip by flip, on any instance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.lanes import add_lanes, load_lanes, multiply_lanes, repeat_lanes, store_lanes
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.genomes import Words, blank_genomes, spin_at, toggle, words_for
from gibbsga.models.instance import Instance
from gibbsga.models.memo import per_instance

Int32s = NDArray[np.int32]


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
    return Walkers(graph, blank_genomes(count, graph.n), fields, energies)


@inline
def spread_flip(graph: Graph, fields: Int32s, site: int, change: int) -> None:
    """Add to one walker's fields what a `change` of ±2 in one spin does to the others."""
    if len(graph.matrix):
        start, changes = site * graph.matrix.shape[1], repeat_lanes(change)
        for word in range(len(fields) >> 6):
            pull = multiply_lanes(load_lanes(graph.matrix, start + WORD * word), changes)
            store_lanes(fields, WORD * word, add_lanes(load_lanes(fields, WORD * word), pull))
    else:
        at = np.uint64(site)
        for edge in range(graph.starts[at], graph.starts[at + np.uint64(1)]):
            fields[graph.neighbours[edge]] += change * graph.weights[edge]


@inline
def flip(walkers: Walkers, row: int, site: int) -> None:
    spin = spin_at(walkers.genomes, row, site)
    walkers.energies[row] += 2 * spin * walkers.fields[row, site]
    toggle(walkers.genomes, row, site)
    spread_flip(walkers.graph, walkers.fields[row], site, -2 * spin)


@routine
def move_to(walkers: Walkers, row: int, genome: Words) -> None:
    """Make a walker like `genome`, at a cost that goes by the spins in which they differ."""
    for word in range(words_for(walkers.graph.n)):
        differ = walkers.genomes[row, word] ^ genome[word]
        while differ:
            flip(walkers, row, WORD * word + lowest_one(differ))
            differ &= differ - 1
