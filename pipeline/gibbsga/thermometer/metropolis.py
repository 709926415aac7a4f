"""Metropolis sweeps of 64 replicas at once, one in each bit of a word.

A block of replicas is one word for each site, with a bit set where that replica's spin is −1.
Energies are integer energies, and β is per unit of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, kernel, routine
from gibbsga.compiled.lanes import (
    accumulate_lanes,
    add_lanes,
    keep_lanes,
    load_lanes,
    negate_lanes,
    repeat_lanes,
    scaled_below,
    subtract_lanes,
)
from gibbsga.compiled.noise import draw_start, noise_table
from gibbsga.models.instance import Instance
from gibbsga.thermometer.costs import CYCLES_BETWEEN_CHECKS, sweep_cycles

type Integers = NDArray[np.int64]
type Singles = NDArray[np.float32]
type Spins = NDArray[np.int8]

# If every spin that may flip did so, sweeps near β = 0 would only turn all spins over.
_EAGERNESS = 0.875
# Annealing's range of β, times the typical local field, and its last sweeps at T = 0.
_HOTTEST, _COLDEST = 0.85, 9.0
_QUENCH = [100.0] * 8
MELTING = [0.0] * 16  # leaves a spin a correlation of 1% with where it started


class Graph(NamedTuple):
    starts: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.int32]
    fields: NDArray[np.int32]
    aligned_fields: NDArray[np.int32]  # each spin's local field with all spins up
    noise: Singles
    stretch: int  # so many local fields add up in 32 bits, which is far quicker than in 64


def _metropolis(chance: Floats) -> Floats:
    return np.where(chance < _EAGERNESS, np.log(_EAGERNESS / chance) / 2, -np.inf)


def make_graph(instance: Instance, rule: Callable[[Floats], Floats] = _metropolis) -> Graph:
    """`rule` gives the β s h at which a spin s in the local field h flips with a given chance."""
    aligned_fields = (instance.matrix.sum(axis=1) + instance.fields).astype(np.int32)
    return Graph(
        *instance.adjacency,
        instance.fields,
        aligned_fields,
        noise_table(rule),
        instance.addable_fields,
    )


def field_sizes(instance: Instance) -> Floats:
    """Each spin's root-mean-square local field among random spins."""
    squares, n = np.square(instance.weights, dtype=float), instance.n
    bonds = np.bincount(instance.first, squares, n) + np.bincount(instance.second, squares, n)
    return np.sqrt(bonds + np.square(instance.fields, dtype=float))


def lane_spins(block: Integers, lane: int) -> Spins:
    return (1 - 2 * (block >> lane & 1)).astype(np.int8)


def anneal(
    instance: Instance, sweeps: int, random: int, checkpoint: Checkpoint
) -> tuple[Integers, Integers]:
    """Cool a block of replicas from random spins to local minima; return it and its energies."""
    sizes = field_sizes(instance)
    cooling = np.geomspace(_HOTTEST, _COLDEST, sweeps) / np.median(sizes[sizes > 0])
    schedule = np.concatenate([MELTING, cooling, _QUENCH]).astype(np.float32)
    graph, block = make_graph(instance), np.zeros(instance.n, np.int64)
    energies = np.full(WORD, instance.aligned_energy)
    at_once = max(1, min(1024, int(CYCLES_BETWEEN_CHECKS / sweep_cycles(instance.size))))
    for start in range(0, len(schedule), at_once):
        checkpoint()
        betas = np.repeat(schedule[start : start + at_once, None], WORD, axis=1)
        random = follow_schedule(graph, block, energies, betas, random)
    return block, energies


@kernel
def follow_schedule(
    graph: Graph, block: Integers, energies: Integers, betas: Singles, random: int
) -> int:
    """Sweep once for each row of `betas`, which has shape (sweep, lane)."""
    for step in range(len(betas)):
        random = sweep_block(graph, block, energies, betas[step], random)
    return random


@inline
def draw_noise(graph: Graph, random: int) -> tuple[int, Any]:
    random, start = draw_start(random)
    return random, load_lanes(graph.noise, start)


@routine
def sweep_block(
    graph: Graph, block: Integers, energies: Integers, betas: Singles, random: int
) -> int:
    for start in range(0, len(block), graph.stretch):
        half_change = repeat_lanes(0)
        for site in range(start, min(start + graph.stretch, len(block))):
            half_costs = _half_costs(graph, block, site)
            random, noise = draw_noise(graph, random)
            flips = scaled_below(half_costs, load_lanes(betas, 0), noise)
            half_change = add_lanes(half_change, keep_lanes(half_costs, flips))
            block[site] ^= flips
        for _ in range(2):  # the whole change could overflow a lane
            accumulate_lanes(energies, 0, half_change)
    return random


@routine
def measure_block(graph: Graph, block: Integers, energies: Integers) -> None:
    """Work out the replicas' energies afresh."""
    for lane in range(WORD):
        energies[lane] = 0
    for site in range(len(block)):
        accumulate_lanes(energies, 0, _half_costs(graph, block, site))
        if graph.fields[site]:
            own = negate_lanes(repeat_lanes(graph.fields[site]), block[site])
            accumulate_lanes(energies, 0, own)
    for lane in range(WORD):
        energies[lane] = -energies[lane] >> 1


@inline
def _half_costs(graph: Graph, block: Integers, site: int) -> Any:
    """The spin times its local field, which is half the cost of its flip."""
    own, opposed = block[site], repeat_lanes(0)
    for edge in range(graph.starts[site], graph.starts[site + 1]):
        weight = repeat_lanes(graph.weights[edge])
        opposed = add_lanes(opposed, keep_lanes(weight, own ^ block[graph.neighbours[edge]]))
    if graph.fields[site]:
        opposed = add_lanes(opposed, keep_lanes(repeat_lanes(graph.fields[site]), own))
    return subtract_lanes(repeat_lanes(graph.aligned_fields[site]), add_lanes(opposed, opposed))
