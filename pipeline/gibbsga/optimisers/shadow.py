"""The annealer of `gibbsga anneal`: one Metropolis chain in the place of each run of a GA.

It makes as many random-site proposals a generation as the GA has members, and the states after
those proposals stand for its population.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import inline, kernel
from gibbsga.compiled.random import draw_index, draw_uniform
from gibbsga.compiled.seeds import seed_from
from gibbsga.generations import recorded_generations
from gibbsga.models.energy.fields import Walkers, aligned_walkers, flip, move_to
from gibbsga.models.genomes import Words, copy_genome, pack, spin_at
from gibbsga.models.instance import Instance
from gibbsga.models.sizes import Size
from gibbsga.optimisers.engine import Engine
from gibbsga.optimisers.ga.keys import Ga, seeded_values
from gibbsga.optimisers.keys import Sample, Setting
from gibbsga.optimisers.records import BEST_ENERGY, Records, end_generation, tally


class Shadow(Ga):
    """It has the GA's keys, and so its grid. β is beta0 · t^xi, or else what each run learned."""

    beta0: float | None = None
    xi: float | None = None
    # By the seed of the annealer's run: the GA's learned β, at the recorded generations.
    learned: Mapping[int, Any] = Field(default_factory=dict, exclude=True, repr=False)

    def meaning(self) -> dict[str, Any]:
        return super().meaning() | {"beta0": self.beta0, "xi": self.xi}

    def cycles(self, size: Size, setting: Setting) -> float:
        return setting["population"] * (30 + 2 * size.words * size.is_dense)

    def seed(self, setting: Setting, n: int, sample: Sample) -> int:
        return seed_from("anneal", sample.checksum, *seeded_values(setting, n), *sample[1:])

    def betas(self, seed: int, generations: Words) -> Floats:
        """A learned schedule is linear in ln t between the recorded generations."""
        t = np.maximum(generations, 1).astype(np.float64)
        if self.beta0 is not None and self.xi is not None:
            return self.beta0 * t**self.xi
        known = recorded_generations(self.generations)[1:]
        return np.interp(np.log(t), np.log(known), self.learned[seed][1:])

    def engine(
        self, instance: Instance, setting: Setting, recorded: Words, keep_populations: bool
    ) -> Engine:
        cycles = self.cycles(instance.size, setting)
        return _ShadowEngine(instance, setting["population"], cycles, recorded, self.betas)


class _ShadowEngine(Engine):
    def __init__(
        self,
        instance: Instance,
        proposals: int,
        generation_cycles: float,
        recorded: Words,
        schedule: Callable[[int, Words], Floats],
    ) -> None:
        super().__init__(instance, 1, generation_cycles, recorded, keep_populations=False)
        self._walker, self._visited = aligned_walkers(instance), np.zeros(proposals, np.int64)
        self._schedule, self._seed = schedule, 0

    def advance(self, first: int, means: Floats, state: int) -> int:
        if first == 0:
            self._seed, bits = state, np.random.PCG64(state % 2**64).random_raw(self.instance.n) & 1
            self._start = pack(-bits.astype(np.int8)[None])[0]
        betas = (
            self._schedule(self._seed, np.arange(first, first + len(means))) * self.instance.unit
        )
        arguments = self._walker, self._start, self._visited, betas, self.records
        return _metropolis(*arguments, first, means, state)

    def imposed_beta(self) -> Floats:
        return self._schedule(self._seed, self.records.generations)


@kernel
def _metropolis(
    walker: Walkers,
    start: Words,
    visited: Words,
    betas: Floats,
    records: Records,
    first: int,
    means: Floats,
    state: int,
) -> int:
    for step in range(len(means)):
        if first + step == 0:
            move_to(walker, 0, start)
        proposals = len(visited) if first + step else 1
        for proposal in range(proposals):
            if first + step:
                state, site = draw_index(state, records.n)
                state, uniform = draw_uniform(state)
                change = 2 * spin_at(walker.genomes, 0, site) * walker.fields[0, site]
                if _accepts(betas[step] * change, uniform):
                    flip(walker, 0, site)
            visited[proposal] = walker.energies[0]
            if walker.energies[0] < records.counters[BEST_ENERGY]:
                records.counters[BEST_ENERGY] = walker.energies[0]
                copy_genome(walker.genomes[0], records.best)
        means[step] = tally(records, visited[:proposals], proposals)[0]
        end_generation(records, walker.genomes, visited[:proposals])
    return state


@inline
def _accepts(cost: float, uniform: float) -> bool:
    """uniform < exp(−cost). A polynomial below exp settles most refusals without calling it."""
    if uniform * (1 + cost * (1 + cost * (1 / 2 + cost / 6))) >= 1:
        return False
    return cost <= 0 or uniform < math.exp(-cost)
