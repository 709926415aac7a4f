"""Metropolis annealing: one chain, making a fixed number of random-site proposals a generation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.compiled.jit import inline, kernel
from gibbsga.compiled.random import draw_index, draw_uniform
from gibbsga.models.instance import Instance

_PROPOSALS_PER_BLOCK = 2**20


class LearnedSchedule(NamedTuple):
    """β at some generations from 1 on, and linear in ln t between them."""

    generations: NDArray[np.int64]
    beta: Floats

    def __call__(self, generations: NDArray[np.int64]) -> Floats:
        return np.interp(np.log(generations), np.log(self.generations), self.beta)


class PowerSchedule(NamedTuple):
    beta0: float
    xi: float

    def __call__(self, generations: NDArray[np.int64]) -> Floats:
        return self.beta0 * generations.astype(np.float64) ** self.xi


Schedule = LearnedSchedule | PowerSchedule


class _Walker(NamedTuple):
    starts: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.int32]
    matrix: NDArray[np.int32]  # with no rows for a sparse instance
    spins: NDArray[np.int8]
    fields: NDArray[np.int32]


def anneal(
    instance: Instance,
    schedule: Schedule,
    proposals: int,
    recorded: NDArray[np.int64],
    seed: int,
    checkpoint: Checkpoint = lambda: None,
) -> Floats:
    """The mean and lowest integer energy over each recorded generation's proposals, as columns.

    Generation 0 is a random configuration.
    """
    spins = (1 - 2 * (np.random.PCG64(seed % 2**64).random_raw(instance.n) & 1)).astype(np.int8)
    matrix = instance.padded_matrix if instance.size.is_dense else np.zeros((0, 0), np.int32)
    fields = (instance.matrix @ spins + instance.fields).astype(np.int32)
    walker = _Walker(*instance.adjacency, matrix, spins, fields)
    energy = -int(spins @ (fields.astype(np.int64) + instance.fields)) // 2
    records = np.full((len(recorded), 2), float(energy))
    block = max(_PROPOSALS_PER_BLOCK // proposals, 1)
    for start in range(1, recorded[-1] + 1, block):
        checkpoint()
        generations = np.arange(start, min(start + block, recorded[-1] + 1))
        history = np.empty((len(generations), 2))
        betas = schedule(generations) * instance.unit
        energy, seed = _metropolis(walker, betas, proposals, energy, history, seed)
        wanted = (recorded >= start) & (recorded <= generations[-1])
        records[wanted] = history[recorded[wanted] - start]
    return records


@kernel
def _metropolis(
    walker: _Walker,
    betas: Floats,
    proposals: int,
    energy: int,
    history: Floats,
    random: int,
) -> tuple[int, int]:
    for generation in range(len(betas)):
        total, lowest = 0, np.iinfo(np.int64).max
        for _ in range(proposals):
            random, site = draw_index(random, len(walker.spins))
            random, uniform = draw_uniform(random)
            change = 2 * walker.spins[site] * walker.fields[site]
            if _accepts(betas[generation] * change, uniform):
                energy += change
                _flip(walker, site)
            total += energy
            lowest = min(lowest, energy)
        history[generation, 0], history[generation, 1] = total / proposals, lowest
    return energy, random


@inline
def _accepts(cost: float, uniform: float) -> bool:
    """uniform < exp(−cost). A polynomial below exp settles most refusals without calling it."""
    if uniform * (1 + cost * (1 + cost * (1 / 2 + cost / 6))) >= 1:
        return False
    return cost <= 0 or uniform < math.exp(-cost)


@inline
def _flip(walker: _Walker, site: int) -> None:
    walker.spins[site] = -walker.spins[site]
    change = 2 * walker.spins[site]
    if len(walker.matrix):
        row = walker.matrix[site]
        for other in range(len(walker.fields)):
            walker.fields[other] += change * row[other]
    else:
        for edge in range(walker.starts[site], walker.starts[site + 1]):
            walker.fields[walker.neighbours[edge]] += change * walker.weights[edge]
