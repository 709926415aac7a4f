"""Annealing's generations: resample the walkers if wanted, then sweep each of them once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import inline, kernel
from gibbsga.compiled.noise import Noise, noise_table
from gibbsga.compiled.random import draw_uniform
from gibbsga.models.energy.fields import aligned_walkers
from gibbsga.models.genomes import Words, blank_genomes, randomise
from gibbsga.models.instance import Instance
from gibbsga.optimisers.annealing import singly  # noqa: F401 (gives `moves` their bodies)
from gibbsga.optimisers.annealing.lanes import lane_walkers
from gibbsga.optimisers.annealing.moves import clone, metropolis_noise, place, show, sweep
from gibbsga.optimisers.engine import Engine
from gibbsga.optimisers.records import Records, end_generation, is_recorded, tally

_TEMPERATURES = 1e-20, 1e20  # in integer energies: as good as 0 and ∞, yet safe in float32


class _Plan(NamedTuple):
    noise: Noise
    resample: bool
    genomes: Words  # scratch, like the next two
    weights: Floats
    offspring: Words


class AnnealingEngine(Engine):
    def __init__(
        self,
        instance: Instance,
        members: int,
        generation_cycles: float,
        recorded: Words,
        keep_populations: bool,
        *,
        schedule: Callable[[Words], Floats],
        resample: bool,
        in_lanes: bool,
    ) -> None:
        super().__init__(instance, members, generation_cycles, recorded, keep_populations)
        self._schedule = schedule
        self._walkers = (lane_walkers if in_lanes else aligned_walkers)(instance, members)
        scratch = blank_genomes(members, instance.n), np.zeros(members), np.zeros(members, np.int64)
        self._plan = _Plan(noise_table(metropolis_noise), resample, *scratch)

    def advance(self, first: int, means: Floats, state: int) -> int:
        betas = self._schedule(np.arange(first - 1, first + len(means)))
        betas *= self.instance.unit / self.instance.energy_scale
        return _anneal(self._walkers, self._plan, betas, self.records, first, means, state)


@kernel
def _anneal(
    walkers: Any,
    plan: _Plan,
    betas: Floats,  # from the generation before `first` on
    records: Records,
    first: int,
    means: Floats,
    state: int,
) -> int:
    genomes, n = plan.genomes, records.n
    energies = walkers.energies[: len(genomes)]
    for step in range(len(means)):
        if first + step == 0:
            state = randomise(genomes, n, state)
            place(walkers, genomes)
        else:
            if plan.resample:
                state = _resample(walkers, energies, plan, betas[step + 1] - betas[step], state)
            half_temperature = min(max(0.5 / betas[step + 1], _TEMPERATURES[0]), _TEMPERATURES[1])
            state = sweep(walkers, plan.noise, np.float32(half_temperature), state)
        means[step], leader = tally(records, energies, len(genomes) * (n if first + step else 1))
        if leader >= 0:
            show(walkers, leader, records.best)
        for row in range(len(genomes) * is_recorded(records)):
            show(walkers, row, genomes[row])
        end_generation(records, genomes, energies)
    return state


@inline
def _resample(walkers: Any, energies: Words, plan: _Plan, cooling: float, state: int) -> int:
    """Give each walker offspring in proportion to exp(−Δβ H), rounded up or down by one draw.

    This systematic resampling is unbiased, keeps the population's size, and adds the least noise.
    """
    size, weights, offspring = len(energies), plan.weights, plan.offspring
    least = math.inf
    for row in range(size):
        least = min(least, cooling * energies[row])
    total = 0.0
    for row in range(size):
        total += math.exp(least - cooling * energies[row])
        weights[row] = total
    state, shift = draw_uniform(state)
    given = 0
    for row in range(size):
        reached = min(int(weights[row] / total * size + shift), size)
        offspring[row], given = reached - given, reached
    vacant = 0
    for row in range(size):
        for _ in range(offspring[row] - 1):
            while offspring[vacant]:
                vacant += 1
            clone(walkers, row, vacant)
            energies[vacant], offspring[vacant] = energies[row], 1
    return state
