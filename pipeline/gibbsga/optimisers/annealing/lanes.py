"""Walkers on a sparse instance that move 64 at a time, one in each lane of a vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.lanes import (
    accumulate_lanes,
    add_lanes,
    and_lanes,
    below_scaled_lanes,
    load_byte_lanes,
    load_lanes,
    repeat_lanes,
    subtract_lanes,
    toggle_byte_lanes,
    xor_lanes,
)
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.noise import Noise, draw_start
from gibbsga.models.energy.fields import Graph, graph_of
from gibbsga.models.genomes import Words, words_for
from gibbsga.models.instance import Instance
from gibbsga.optimisers.annealing import moves

type Bytes = NDArray[np.int8]


class LaneWalkers(NamedTuple):
    graph: Graph
    # (block, site, lane): −1 for a spin that is down, else 0. Unlike bits, bytes need no mask
    # registers, which AVX2 lacks.
    down: Bytes
    energies: Words  # of every lane, in use or not
    batch: int  # how many local fields are sure to add up in 32 bits


def lane_walkers(instance: Instance, count: int) -> LaneWalkers:
    blocks = words_for(count)
    return LaneWalkers(
        graph_of(instance),
        aligned_zeros((blocks, instance.n, WORD), np.int8),
        np.full(blocks * WORD, instance.aligned_energy),
        instance.addable_fields,
    )


@inline
def _stabilities(graph: Graph, down: Bytes, site: int) -> int:
    """Lanes of a spin times its local field, which is half of what its flip would cost."""
    at = np.uint64(site)
    field = repeat_lanes(graph.aligned_fields[at])
    for edge in range(graph.starts[at], graph.starts[at + np.uint64(1)]):
        others = load_byte_lanes(down, WORD * graph.neighbours[edge])
        field = subtract_lanes(field, and_lanes(repeat_lanes(2 * graph.weights[edge]), others))
    own = load_byte_lanes(down, WORD * site)
    return subtract_lanes(xor_lanes(field, own), own)


@specialises(moves.place, LaneWalkers)
def _place(walkers: LaneWalkers, genomes: Words) -> None:
    for block in range(len(walkers.down)):
        down, members = walkers.down[block], genomes[WORD * block : WORD * (block + 1)]
        for site in range(walkers.graph.n):
            before = load_byte_lanes(down, WORD * site)
            stabilities = _stabilities(walkers.graph, down, site)
            for lane in range(len(members)):
                down[site, lane] = -(members[lane, site >> 6] >> (site & 63) & 1)
            flips = xor_lanes(before, load_byte_lanes(down, WORD * site))
            _add_twice(walkers.energies, block, and_lanes(stabilities, flips))


@specialises(moves.sweep, LaneWalkers)
def _sweep(walkers: LaneWalkers, noise: Noise, half_temperature: np.float32, state: int) -> int:
    graph = walkers.graph
    for block in range(len(walkers.down)):
        down = walkers.down[block]
        for first in range(0, graph.n, walkers.batch):
            half_change = repeat_lanes(0)
            for site in range(first, min(first + walkers.batch, graph.n)):
                state, start = draw_start(state)
                stabilities = _stabilities(graph, down, site)
                flips = below_scaled_lanes(stabilities, half_temperature, load_lanes(noise, start))
                half_change = add_lanes(half_change, and_lanes(stabilities, flips))
                toggle_byte_lanes(down, WORD * site, flips)
            _add_twice(walkers.energies, block, half_change)
    return state


@inline
def _add_twice(energies: Words, block: int, half_change: int) -> None:
    for _ in range(2):  # the whole change could overflow a lane
        accumulate_lanes(energies, WORD * block, half_change)


@specialises(moves.clone, LaneWalkers)
def _clone(walkers: LaneWalkers, source: int, target: int) -> None:
    known, down = walkers.down[source >> 6], walkers.down[target >> 6]
    for site in range(len(down)):
        down[site, target & 63] = known[site, source & 63]


@specialises(moves.show, LaneWalkers)
def _show(walkers: LaneWalkers, row: int, genome: Words) -> None:
    for word in range(words_for(walkers.graph.n)):
        down, bits = walkers.down[row >> 6, WORD * word : WORD * (word + 1)], 0
        for bit in range(len(down)):
            bits |= down[bit, row & 63] & 1 << bit
        genome[word] = bits
