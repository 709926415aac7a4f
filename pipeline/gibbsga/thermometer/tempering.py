"""Parallel tempering for any couplings, with 64 replicas in each machine word.

Several independent repeats, each a whole ladder of temperatures, run side by side in the lanes.
Energies are integer energies, and β is per unit of them.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, kernel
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
from gibbsga.compiled.random import draw_index, draw_uniform
from gibbsga.models.instance import Instance

Integers = NDArray[np.int64]
Spins = NDArray[np.int8]

_NOISE_VALUES = 2**15
_MOST_SAMPLES = 4096
_CYCLES_BETWEEN_CHECKS = 4e8
_QUENCH_SWEEPS = 10


class _Graph(NamedTuple):
    starts: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.int32]
    aligned_fields: NDArray[np.int32]  # each spin's local field with all spins up
    noise: NDArray[np.float32]


class _State(NamedTuple):
    words: Integers  # (block, site): a bit for each lane, set where the spin is −1
    energies: Integers  # (lane,)
    betas: NDArray[np.float32]  # (lane,)
    lanes: Integers  # (repeat, rung): which lane stands there
    best_energies: Integers  # (repeat,)
    best_spins: Spins  # (repeat, site)


class Tempering:
    def __init__(self, instance: Instance, ladder: Floats, repeats: int, seed: int) -> None:
        lanes = repeats * len(ladder)
        blocks = -(-lanes // WORD)
        self.instance, self.ladder, self._random, self._swept = instance, ladder, seed, 0
        self.cycles = instance.size.sweep_cycles(lanes)
        aligned_fields = (instance.matrix.sum(axis=1) + instance.fields).astype(np.int32)
        self._graph = _Graph(*instance.adjacency, aligned_fields, _logistic_noise())
        self._state = _State(
            np.zeros((blocks, instance.n), np.int64),
            np.full(blocks * WORD, instance.aligned_energy),
            np.zeros(blocks * WORD, np.float32),
            np.arange(lanes).reshape(repeats, -1),
            np.full(repeats, instance.aligned_energy),
            np.ones((repeats, instance.n), np.int8),
        )
        self._sweep(self._state, np.zeros_like(ladder), 1, 1)  # at β = 0, to random spins

    @property
    def best_energies(self) -> Integers:
        """The lowest energy that each repeat has seen."""
        return self._state.best_energies

    @property
    def best_spins(self) -> Spins:
        return self._state.best_spins

    def sample(self, sweeps: int, checkpoint: Checkpoint) -> Integers:
        """Make about so many sweeps, and return energies of shape (repeat, rung, sample)."""
        stride = -(-sweeps // _MOST_SAMPLES)
        wanted, at_once = sweeps // stride, math.ceil(_CYCLES_BETWEEN_CHECKS / self.cycles / stride)
        parts = []
        for start in range(0, wanted, at_once):
            checkpoint()
            parts.append(
                self._sweep(self._state, self.ladder, min(at_once, wanted - start), stride)
            )
        return np.concatenate(parts, axis=-1)

    def quenched(self) -> "Tempering":
        """A copy whose replicas have fallen to local minima. Any new best counts here too."""
        twin = copy.copy(self)
        twin._state = copy.deepcopy(self._state)._replace(
            best_energies=self.best_energies, best_spins=self.best_spins
        )
        self._sweep(twin._state, np.full_like(self.ladder, 100.0), 1, _QUENCH_SWEEPS)
        return twin

    def spins(self, repeat: int, rung: int) -> Spins:
        block, bit = divmod(self._state.lanes[repeat, rung], WORD)
        return (1 - 2 * (self._state.words[block] >> bit & 1)).astype(np.int8)

    def offer(self, repeat: int, energy: int, spins: Spins) -> None:
        """Take a configuration from another search. A new best replaces the coldest replica."""
        if energy < self.best_energies[repeat]:
            self.best_energies[repeat], self.best_spins[repeat] = energy, spins
            lane = self._state.lanes[repeat, -1]
            differ = (spins != self.spins(repeat, -1)).astype(np.int64)
            self._state.words[lane // WORD] ^= differ << lane % WORD
            self._state.energies[lane] = energy

    def _sweep(self, state: _State, ladder: Floats, samples: int, stride: int) -> Integers:
        energies = np.empty((*state.lanes.shape, samples), np.int64)
        arguments = ladder, self._swept, stride, energies
        self._random = _temper(self._graph, state, *arguments, self._random)
        self._swept += samples * stride
        return energies


def _logistic_noise() -> NDArray[np.float32]:
    """Shuffled quantiles, from which any 64 in a row serve as the lanes' thermal noise.

    Each lane then draws from the heat bath's distribution, with probabilities right to 2⁻¹⁶.
    """
    order = np.argsort(np.random.PCG64(0).random_raw(_NOISE_VALUES))
    noise = special.logit((order + 0.5) / _NOISE_VALUES) / 2
    return np.concatenate([noise, noise[:WORD]]).astype(np.float32)


@kernel
def _temper(
    graph: _Graph,
    state: _State,
    ladder: Floats,
    swept: int,
    stride: int,
    samples: Integers,
    random: int,
) -> int:
    repeats, rungs, count = samples.shape
    for sweep in range(count * stride):
        for repeat in range(repeats):
            for rung in range(rungs):
                state.betas[state.lanes[repeat, rung]] = ladder[rung]
        for block in range(len(state.words)):
            random = _heat_bath_sweep(graph, state, block, random)
        sample = sweep // stride
        for repeat in range(repeats):
            lanes = state.lanes[repeat]
            for rung in range(rungs):
                samples[repeat, rung, sample] = state.energies[lanes[rung]]
                _keep_if_best(state, repeat, lanes[rung])
            # Even and odd pairs in turn carry a replica along the ladder faster than chance does.
            for rung in range((swept + sweep) & 1, rungs - 1, 2):
                gap = state.energies[lanes[rung + 1]] - state.energies[lanes[rung]]
                random, uniform = draw_uniform(random)
                if uniform < math.exp((ladder[rung + 1] - ladder[rung]) * gap):
                    lanes[rung], lanes[rung + 1] = lanes[rung + 1], lanes[rung]
    return random


@inline
def _heat_bath_sweep(graph: _Graph, state: _State, block: int, random: int) -> int:
    words, betas = state.words[block], load_lanes(state.betas, block * WORD)
    for site in range(len(words)):
        opposed = repeat_lanes(0)
        for edge in range(graph.starts[site], graph.starts[site + 1]):
            weight = repeat_lanes(graph.weights[edge])
            opposed = add_lanes(opposed, keep_lanes(weight, words[graph.neighbours[edge]]))
        field = repeat_lanes(graph.aligned_fields[site])
        field = subtract_lanes(field, add_lanes(opposed, opposed))
        random, start = draw_index(random, _NOISE_VALUES)
        down = scaled_below(field, betas, load_lanes(graph.noise, start))
        half_change = keep_lanes(negate_lanes(field, words[site]), words[site] ^ down)
        for _ in range(2):  # the whole change could overflow a lane
            accumulate_lanes(state.energies, block * WORD, half_change)
        words[site] = down
    return random


@inline
def _keep_if_best(state: _State, repeat: int, lane: int) -> None:
    if state.energies[lane] < state.best_energies[repeat]:
        state.best_energies[repeat] = state.energies[lane]
        for site in range(state.words.shape[1]):
            state.best_spins[repeat, site] = 1 - 2 * (
                state.words[lane >> 6, site] >> (lane & 63) & 1
            )
