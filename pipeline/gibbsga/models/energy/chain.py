"""Energies of the open chain: H = −ΣJ + 2 Σ J over the walls, where neighbours differ."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one, shift_down
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.lanes import (
    add_lanes,
    keep_lanes,
    lane_total,
    load_lanes,
    repeat_lanes,
    subtract_lanes,
)
from gibbsga.compiled.lines import LINE, load_line, nonzero_words, repeat_line
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.energy import updates
from gibbsga.models.genomes import Words, load_bits, words_for
from gibbsga.models.instance import Instance
from gibbsga.models.memo import per_instance

_LEAD = 16  # a cache line of zeros before the first bond: spin 0's absent left bond is among them

# s_{i−1} s_i and s_i s_{i+1}, indexed by the three bits around spin i.
_LEFT = np.array([1, -1, -1, 1, 1, -1, -1, 1])
_RIGHT = np.array([1, 1, -1, -1, -1, -1, 1, 1])


class Chain(NamedTuple):
    n: int
    bonds: NDArray[np.int32]  # bond i, between spins i and i + 1, stands at _LEAD + i
    aligned_energy: int  # with all spins up
    batch: int  # how many bonds add up in 32 bits


@per_instance
def build(instance: Instance) -> Chain:
    bonds = aligned_zeros((_LEAD + WORD * words_for(instance.n),), np.int32)
    bonds[_LEAD : _LEAD + instance.n - 1] = instance.weights
    return Chain(instance.n, bonds, instance.aligned_energy, instance.addable_couplings)


@inline
def _walls(words: Words, word: int) -> int:
    """Bit i is set where spins i and i + 1 differ. Past the last spin, bonds are zero."""
    here = words[np.uint64(word)]
    return here ^ (shift_down(here, 1) | words[np.uint64(word + 1)] << 63)


@specialises(updates.prepare, Chain)
def _prepare(model: Chain, genomes: Words) -> float:
    return math.inf


@specialises(updates.flip_change, Chain)
def _flip_change(model: Chain, genomes: Words, row: int, site: int) -> int:
    around = load_bits(genomes, row * genomes.shape[1] * WORD + site - 1) & 7
    left, right = model.bonds[np.uint64(site + _LEAD - 1)], model.bonds[np.uint64(site + _LEAD)]
    return 2 * (left * _LEFT[around] + right * _RIGHT[around])


@inline
def _words_with_walls(words: Words, start: int, stop: int) -> int:
    """A bit for each word from `start` to `stop` whose `_walls` may not be 0; under 64 words."""
    occupied = odd = 0
    for line in range(((stop - start) >> 3) + 1):
        loaded = load_line(words, start + LINE * line)
        occupied |= nonzero_words(loaded) << LINE * line
        odd |= nonzero_words(loaded & repeat_line(1)) << LINE * line
    return (occupied | shift_down(odd, 1)) & ~(-1 << stop - start)


@specialises(updates.swap_changes, Chain)
def _swap_changes(
    model: Chain,
    genomes: Words,
    rows: tuple[int, int],
    moved: Words,
    span: tuple[int, int],
) -> tuple[int, int]:
    """Of the bonds that change, one that the two members hold differently passes from one to the
    other, and any other changes alike in both. The second kind arises only at a cut."""
    first, second = genomes[rows[0]], genomes[rows[1]]
    passed = alike = 0
    start = max(span[0] - 1, 0) & -LINE  # the word before holds the bond into the span
    while start < span[1]:
        stop = min(start + min(model.batch, WORD - LINE), span[1])
        words, lanes = _words_with_walls(moved, start, stop), repeat_lanes(0)
        while words:
            word = start + lowest_one(words)
            words &= words - 1
            toggled, walls = _walls(moved, word), _walls(first, word)
            unlike = walls ^ _walls(second, word)
            bonds = load_lanes(model.bonds, _LEAD + WORD * word)
            lanes = add_lanes(lanes, keep_lanes(bonds, toggled & unlike & ~walls))
            lanes = subtract_lanes(lanes, keep_lanes(bonds, toggled & unlike & walls))
            cuts = toggled & ~unlike
            while cuts:
                bit = lowest_one(cuts)
                cuts &= cuts - 1
                bond = model.bonds[np.uint64(_LEAD + WORD * word + bit)]
                alike += (1 - 2 * (walls >> bit & 1)) * bond
        passed += lane_total(lanes)
        start = stop
    return 2 * (alike + passed), 2 * (alike - passed)


@specialises(updates.evaluate, Chain)
def _evaluate(model: Chain, genomes: Words, energies: Words) -> None:
    words = words_for(model.n)
    for row in range(len(genomes)):
        energies[row] = model.aligned_energy
        for start in range(0, words, model.batch):
            walled = repeat_lanes(0)
            for word in range(start, min(start + model.batch, words)):
                bonds = load_lanes(model.bonds, _LEAD + WORD * word)
                walled = add_lanes(walled, keep_lanes(bonds, _walls(genomes[row], word)))
            energies[row] += 2 * lane_total(walled)
