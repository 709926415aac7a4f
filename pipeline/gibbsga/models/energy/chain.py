"""Energies of the open chain: H = −ΣJ + 2 Σ J over the walls, where neighbours differ."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one, shift_down
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.lanes import load_lanes, signed_sums
from gibbsga.compiled.lines import LINE, line_total, load_line, nonzero_words, repeat_line
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.energy import updates
from gibbsga.models.genomes import Words, toggle_between, words_for
from gibbsga.models.instance import Instance
from gibbsga.models.memo import per_instance

_WORDS_AT_ONCE = WORD - LINE  # their flags, and those of one more line, fit a word


class Chain(NamedTuple):
    n: int
    bonds: NDArray[np.int32]  # bond i lies between spins i and i + 1
    stabilities: NDArray[np.int32]  # a spin times its field, by site and then by its two walls
    aligned_energy: int  # with all spins up


def suits(instance: Instance) -> bool:
    """`signed_sums` must be able to add up its bonds."""
    return instance.size.is_chain and instance.addable_couplings >= LINE


@per_instance
def build(instance: Instance) -> Chain:
    bonds = aligned_zeros((WORD * words_for(instance.n),), np.int32)
    bonds[: instance.n - 1] = instance.weights
    left, right = np.roll(bonds, 1), bonds
    stabilities = np.column_stack([left + right, right - left, left - right, -left - right])
    return Chain(instance.n, bonds, stabilities.ravel(), instance.aligned_energy)


@inline
def _walls(words: Words, word: int) -> int:
    """Bit i is set where spins i and i + 1 differ. Past the last spin, bonds are zero."""
    here = words[np.uint64(word)]
    return here ^ shift_down(here, 1) ^ words[np.uint64(word + 1)] << 63


@specialises(updates.prepare, Chain)
def _prepare(model: Chain, genomes: Words) -> float:
    return math.inf


@specialises(updates.flip_spin, Chain)
def _flip_spin(model: Chain, genomes: Words, row: int, site: int, soon: int) -> int:
    around = toggle_between(genomes, row, site)
    return 2 * model.stabilities[np.uint64(4 * site + ((around ^ around >> 1) & 3))]


@inline
def _words_with_walls(words: Words, start: int, stop: int) -> int:
    """A bit for each word from `start` to `stop` whose `_walls` may not be 0."""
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
    sums, alike = repeat_line(0), 0
    start = max(span[0] - 1, 0) & -LINE  # the word before holds the bond into the span
    while start < span[1]:
        words = _words_with_walls(moved, start, min(start + _WORDS_AT_ONCE, span[1]))
        while words:
            word = start + lowest_one(words)
            words &= words - 1
            toggled, walls = _walls(moved, word), _walls(first, word)
            unlike = walls ^ _walls(second, word)
            sums = sums + signed_sums(load_lanes(model.bonds, WORD * word), toggled & unlike, walls)
            cuts = toggled & ~unlike
            while cuts:
                bit = lowest_one(cuts)
                cuts &= cuts - 1
                alike += (1 - 2 * (walls >> bit & 1)) * model.bonds[np.uint64(WORD * word + bit)]
        start += _WORDS_AT_ONCE
    passed = line_total(sums)
    return 2 * (alike + passed), 2 * (alike - passed)


@specialises(updates.evaluate, Chain)
def _evaluate(model: Chain, genomes: Words, energies: Words) -> None:
    for row in range(len(genomes)):
        walled = repeat_line(0)
        for word in range(words_for(model.n)):
            bonds = load_lanes(model.bonds, WORD * word)
            walled = walled + signed_sums(bonds, _walls(genomes[row], word), 0)
        energies[row] = model.aligned_energy + 2 * line_total(walled)
