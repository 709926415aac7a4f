"""Tempering's replicas, of shape (repeat, rung), in two layouts with the same operations.

`Lanes` sweeps 64 rungs at once and sums every local field afresh. `Rows` keeps each replica's local
fields and touches a row of the matrix only when a spin flips, which is rare in the cold: that is
quicker on large dense instances, above all without AVX-512's masks.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import WORD, lowest_one, shift_down
from gibbsga.compiled.jit import routine, specialises
from gibbsga.compiled.lanes import (
    load_lanes,
    scaled_below,
)
from gibbsga.models.energy.fields import Walkers, spread_far, spread_near, walkers_at
from gibbsga.models.genomes import words_for
from gibbsga.models.instance import Instance
from gibbsga.thermometer.costs import keeps_fields
from gibbsga.thermometer.metropolis import (
    Graph,
    Integers,
    Singles,
    Spins,
    draw_noise,
    make_graph,
    sweep_block,
)

# In `Rows`, hot rungs flip the most spins and need the fewest sweeps, so they rest.
_BUSY = 1.8  # β times the size of the ground energy per spin
_LONGEST_REST = 4


class Lanes(NamedTuple):
    graph: Graph
    blocks: Integers  # (repeat, block, site); a rung is a lane of a block


class Rows(NamedTuple):
    graph: Graph
    walkers: Walkers
    rows: Integers  # (repeat, rung): which walker stands there
    beta: Singles  # (64,)
    busy_beta: float  # a rung at 1/k of this is swept at every kth step only


type Replicas = Lanes | Rows


def make_replicas(instance: Instance, spins: Spins, repeats: int, rungs: int) -> Replicas:
    """Copies of one configuration."""
    if not keeps_fields(instance.size):
        blocks = np.tile(-(spins < 0).astype(np.int64), (repeats, rungs // WORD, 1))
        return Lanes(make_graph(instance), blocks)
    walkers = walkers_at(instance, spins, repeats * rungs)
    rows = np.arange(repeats * rungs).reshape(repeats, rungs)
    busy_beta = _BUSY * instance.n / -int(walkers.energies[0])
    graph = make_graph(instance, _heat_bath)
    return Rows(graph, walkers, rows, np.zeros(WORD, np.float32), busy_beta)


def _heat_bath(chance: Floats) -> Floats:
    """It flips fewer spins than Metropolis does, and needs only the field: the noise is even."""
    return -special.logit(chance) / 2


def sweep(
    replicas: Replicas, repeat: int, step: int, betas: Singles, energies: Integers, random: int
) -> int:
    """Make tempering's sweep number `step` of the rungs, and update their energies."""
    raise NotImplementedError


def exchange(replicas: Replicas, repeat: int, swaps: Integers) -> None:
    """Swap each rung whose bit is set in `swaps` with the next. No two such rungs are adjacent."""
    raise NotImplementedError


def is_down(replicas: Replicas, repeat: int, rung: int, site: int) -> int:
    raise NotImplementedError


@specialises(sweep, Lanes)
def _sweep_lanes(
    lanes: Lanes, repeat: int, step: int, betas: Singles, energies: Integers, random: int
) -> int:
    for at in range(lanes.blocks.shape[1]):
        block, first = lanes.blocks[repeat, at], WORD * at
        random = sweep_block(lanes.graph, block, energies[first:], betas[first:], random)
    return random


@specialises(exchange, Lanes)
def _exchange_lanes(lanes: Lanes, repeat: int, swaps: Integers) -> None:
    for at in range(len(swaps)):
        block, within = lanes.blocks[repeat, at], swaps[at] & (2**63 - 1)
        for site in range(len(block)):
            unlike = (block[site] ^ block[site] >> 1) & within
            block[site] ^= unlike | unlike << 1
        if swaps[at] < 0:  # the last lane swaps with the first of the next block
            following = lanes.blocks[repeat, at + 1]
            for site in range(len(block)):
                unlike = (shift_down(block[site], 63) ^ following[site]) & 1
                block[site] ^= unlike << 63
                following[site] ^= unlike


@specialises(is_down, Lanes)
def _is_down_in_lanes(lanes: Lanes, repeat: int, rung: int, site: int) -> int:
    return lanes.blocks[repeat, rung >> 6, site] >> (rung & 63) & 1


@specialises(sweep, Rows)
def _sweep_rows(
    rows: Rows, repeat: int, step: int, betas: Singles, energies: Integers, random: int
) -> int:
    for rung in range(len(betas)):
        if step % max(1, int(1 / max(betas[rung] / rows.busy_beta, 1 / _LONGEST_REST))):
            continue
        for lane in range(WORD):
            rows.beta[lane] = betas[rung]
        for word in range(words_for(rows.walkers.graph.n)):
            random, change = _sweep_word(rows, rows.rows[repeat, rung], word, random)
            energies[rung] += change
    return random


@specialises(exchange, Rows)
def _exchange_rows(rows: Rows, repeat: int, swaps: Integers) -> None:
    order = rows.rows[repeat]
    for rung in range(len(order) - 1):
        if swaps[rung >> 6] >> (rung & 63) & 1:
            order[rung], order[rung + 1] = order[rung + 1], order[rung]


@specialises(is_down, Rows)
def _is_down_in_rows(rows: Rows, repeat: int, rung: int, site: int) -> int:
    return rows.walkers.genomes[rows.rows[repeat, rung], site >> 6] >> (site & 63) & 1


@routine
def _sweep_word(rows: Rows, replica: int, word: int, random: int) -> tuple[int, int]:
    """Visit 64 sites in order, jumping from flip to flip; return the change of energy too."""
    walkers, first = rows.walkers, WORD * word
    fields, before = walkers.fields[replica], walkers.genomes[replica, word]
    random, noise = draw_noise(rows.graph, random)
    ahead = shift_down(-1, max(0, first + WORD - walkers.graph.n))
    spins, change = before, 0
    while True:
        turned = scaled_below(load_lanes(fields, first), load_lanes(rows.beta, 0), noise) ^ spins
        if not turned & ahead:
            break
        lane = lowest_one(turned & ahead)
        turn = 4 * (spins >> lane & 1) - 2
        change -= turn * fields[first + lane]
        spread_near(walkers.graph, fields, first + lane, turn)
        spins ^= 1 << lane
        ahead &= -2 << lane
    if spins != before:
        walkers.genomes[replica, word], walkers.unspread[replica] = spins, spins ^ before
        spread_far(walkers, replica, replica + 1, word)
    return random, change
