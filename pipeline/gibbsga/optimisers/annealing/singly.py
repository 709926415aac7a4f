"""Walkers that move one by one and keep their local fields, so that only a flip costs much."""

import numpy as np

from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.noise import Noise, draw_start
from gibbsga.models.energy.fields import Walkers, move_to, spread_far, spread_near
from gibbsga.models.genomes import Words, copy_genome, copy_row, words_for
from gibbsga.models.instance import LARGEST_FIELD
from gibbsga.optimisers.annealing import moves


@specialises(moves.place, Walkers)
def _place(walkers: Walkers, genomes: Words) -> None:
    for row in range(len(genomes)):
        move_to(walkers, row, genomes[row])


@specialises(moves.sweep, Walkers)
def _sweep(walkers: Walkers, noise: Noise, half_temperature: np.float32, state: int) -> int:
    graph, bounds = walkers.graph, walkers.scratch
    for word in range(words_for(graph.n)):
        for row in range(len(walkers.genomes)):
            state, start = draw_start(state)
            fields, down = walkers.fields[row], walkers.genomes[row, word]
            limits, near, flipped, half_change = noise[start:], fields[WORD * word :], 0, 0
            # With whole bounds at hand, a branch that was missed is put right sooner.
            for bit in range(len(bounds)):
                bounds[bit] = _whole_below(half_temperature * limits[bit])
            for bit in range(min(WORD, graph.n - WORD * word)):
                spin = 1 - 2 * (down >> bit & 1)
                stability = spin * near[bit]
                if stability <= bounds[bit]:
                    half_change, flipped = half_change + stability, flipped | 1 << bit
                    spread_near(graph, fields, WORD * word + bit, -2 * spin)
            walkers.genomes[row, word], walkers.unspread[row] = down ^ flipped, flipped
            walkers.energies[row] += 2 * half_change
        spread_far(walkers, 0, len(walkers.genomes), word)
    return state


@specialises(moves.clone, Walkers)
def _clone(walkers: Walkers, source: int, target: int) -> None:
    copy_row(walkers.genomes, source, target)
    known, fields = walkers.fields[source], walkers.fields[target]
    for site in range(len(fields)):
        fields[site] = known[site]


@specialises(moves.show, Walkers)
def _show(walkers: Walkers, row: int, genome: Words) -> None:
    copy_genome(walkers.genomes[row], genome)


@inline
def _whole_below(limit: np.float32) -> np.int32:
    """The greatest int32 below a limit, which is positive, or −inf for a refusal."""
    if limit < 0:
        return np.int32(-LARGEST_FIELD - 1)
    if limit >= np.float32(2**31):
        return np.int32(LARGEST_FIELD)
    return np.int32(np.ceil(limit)) - np.int32(1)
