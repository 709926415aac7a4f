"""Parallel tempering that approaches equilibrium from both sides.

Two repeats of the ladder start from random spins and are too hot until they equilibrate; two start
from the best configuration known and are too cold. The sides never meet, so the gap between them
shows the bias. Energies are integer energies, and β is per unit of them.
"""

import math
from typing import NamedTuple

import numpy as np

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, kernel
from gibbsga.compiled.random import draw_uniform
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.houdayer import SCRATCH_ROWS, flip_clusters
from gibbsga.thermometer.metropolis import (
    MELTING,
    Integers,
    Singles,
    Spins,
    field_sizes,
    measure_block,
)
from gibbsga.thermometer.replicas import Lanes, Replicas, exchange, is_down, make_replicas, sweep

# These are β times the size of the ground energy per spin.
_KNEE, _CLUSTERS_FROM, _COLDEST = 0.25, 1.2, 7.0


class _State(NamedTuple):
    energies: Integers  # (repeat, rung)
    swaps: Integers  # a bit for each rung
    lowest: Integers  # (1,)
    best: Spins


class Tempering:
    def __init__(
        self,
        instance: Instance,
        ladder: Floats,
        best: Spins,
        checkpoint: Checkpoint,
        repeats: int = costs.REPEATS,
    ) -> None:
        """Start every repeat from `best`, and then melt the first half of them."""
        rungs, lowest = len(ladder), instance.integer_energy(best)
        self._betas, self._swept, self._stride = ladder.astype(np.float32), 0, 1
        self._random = seed_from("tempering", instance.checksum, repeats)
        self._replicas = make_replicas(instance, best, repeats, rungs)
        swaps = np.zeros(-(-rungs // WORD), np.int64)
        self._state = _State(np.full((repeats, rungs), lowest), swaps, lowest[None], best.copy())
        self._samples = np.zeros((repeats, rungs, 0), np.int64)
        self._has_clusters = repeats > 1 and costs.has_clusters(instance.size)
        cold = ladder * -lowest / instance.n > _CLUSTERS_FROM
        self._cold = np.packbits(np.resize(cold, WORD * len(swaps)), bitorder="little").view("<i8")
        self._work = np.zeros((SCRATCH_ROWS, instance.n * self._has_clusters), np.int64)
        self._at_once = math.ceil(
            costs.CYCLES_BETWEEN_CHECKS / costs.ladder_cycles(instance.size, rungs)
        )
        if self._has_clusters:
            self._at_once = costs.SWEEPS_BETWEEN_CLUSTERS
        self._checkpoint = checkpoint
        melting, unused = np.zeros_like(self._betas), np.zeros((rungs, len(MELTING)), np.int64)
        for repeat, step in np.ndindex(repeats // 2, len(MELTING)):
            self._sweep(repeat, melting, step, step + 1, unused)

    @property
    def best(self) -> Spins:
        """The lowest configuration that any replica has had."""
        return self._state.best

    def run_until(self, sweeps: int) -> Integers:
        """Reach so many sweeps in all; return the energies so far as (repeat, rung, sample)."""
        while sweeps > self._stride * costs.MOST_SAMPLES:
            self._samples, self._stride = self._samples[..., 1::2], 2 * self._stride
        missing = -(-sweeps // self._stride) - self._samples.shape[-1]
        self._samples = np.pad(self._samples, [(0, 0), (0, 0), (0, missing)])
        while self._swept < sweeps:
            stop = min(self._swept + self._at_once, sweeps)
            for repeat, samples in enumerate(self._samples):
                self._sweep(repeat, self._betas, self._swept, stop, samples)
            self._swept = stop
            if self._has_clusters and isinstance(self._replicas, Lanes):
                self._checkpoint()
                energies = self._state.energies
                self._random = _move_clusters(
                    self._replicas, energies, self._cold, self._work, self._random
                )
        return self._samples

    def _sweep(self, repeat: int, betas: Singles, start: int, stop: int, samples: Integers) -> None:
        self._checkpoint()
        span = start, stop, self._stride
        self._random = _temper(
            self._replicas, self._state, repeat, betas, span, samples, self._random
        )


def design_ladder(instance: Instance, best: Spins, sweeps: int, checkpoint: Checkpoint) -> Floats:
    """Rungs whose energy distributions overlap equally, as measured by a short pilot."""
    scale = -int(instance.integer_energy(best)) / instance.n
    own = np.square(instance.fields, dtype=float).sum()
    # Drift moves a population by about the spread of random energies; start four spreads above.
    spread = math.sqrt((np.square(field_sizes(instance)).sum() + own) / 2)
    hottest = -4 / spread
    knee = _KNEE / scale
    positions = np.linspace(math.asinh(hottest / knee), math.asinh(_COLDEST / _KNEE), WORD)
    betas = knee * np.sinh(positions)
    samples = Tempering(instance, betas, best, checkpoint, 1).run_until(sweeps)
    energies = samples[0, :, samples.shape[-1] // 2 :].mean(axis=1)
    # Δβ σ = √(Δβ |ΔH|).
    steps = np.sqrt(np.diff(betas) * np.abs(np.diff(np.sort(energies)[::-1])))
    # More rungs go where σ exceeds that of random spins: a phase transition, slow to sample.
    steps *= np.clip(steps / np.diff(betas) / spread, 1, 2.2) ** 3
    # Some rungs stay where the spins are frozen.
    steps += np.diff(positions) * max(1, steps.sum() / 32)
    lengths = np.append(0, np.cumsum(steps))
    ladder = np.interp(np.linspace(0, lengths[-1], costs.rungs(instance.size)), lengths, betas)
    # The lanes hold β in 32 bits, and reweighting must see the very same values.
    return ladder.astype(np.float32).astype(np.float64)


@kernel
def _temper(
    replicas: Replicas,
    state: _State,
    repeat: int,
    betas: Singles,
    span: tuple[int, int, int],
    samples: Integers,
    random: int,
) -> int:
    """Make the sweeps from span[0] up to span[1]; a sample is the last of each span[2] sweeps."""
    energies, (start, stop, stride) = state.energies[repeat], span
    for step in range(start, stop):
        random = sweep(replicas, repeat, step, betas, energies, random)
        sample = step // stride
        for rung in range(len(betas)):
            samples[rung, sample] = energies[rung]
            if energies[rung] < state.lowest[0]:
                state.lowest[0] = energies[rung]
                for site in range(len(state.best)):
                    state.best[site] = 1 - 2 * is_down(replicas, repeat, rung, site)
        # Even and odd pairs in turn carry a replica along the ladder faster than chance does.
        random = _choose_swaps(betas, energies, step & 1, state.swaps, random)
        exchange(replicas, repeat, state.swaps)
    return random


@inline
def _choose_swaps(
    betas: Singles, energies: Integers, first: int, swaps: Integers, random: int
) -> int:
    for word in range(len(swaps)):
        swaps[word] = 0
    for rung in range(first, len(betas) - 1, 2):
        gain = (betas[rung + 1] - betas[rung]) * (energies[rung + 1] - energies[rung])
        random, uniform = draw_uniform(random)
        if uniform < 1 + gain or uniform < math.exp(gain):  # the first test spares most exps
            swaps[rung >> 6] |= 1 << (rung & 63)
            energies[rung], energies[rung + 1] = energies[rung + 1], energies[rung]
    return random


@kernel
def _move_clusters(
    lanes: Lanes, energies: Integers, cold: Integers, work: Integers, random: int
) -> int:
    """Houdayer's move between the two repeats of each side."""
    graph, blocks = lanes
    for at in range(blocks.shape[1]):
        for repeat in range(0, len(blocks), 2):
            random = flip_clusters(
                graph, blocks[repeat, at], blocks[repeat + 1, at], cold[at], work, random
            )
        for repeat in range(len(blocks)):
            measure_block(graph, blocks[repeat, at], energies[repeat, WORD * at :])
    return random
