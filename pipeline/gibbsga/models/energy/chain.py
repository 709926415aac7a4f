"""Energies of the open chain: H = −ΣJ + 2 Σ J over the walls, where neighbours differ."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.lanes import load_lanes, signed_sums, store_signs
from gibbsga.compiled.lines import LINE, line_total, load_line, nonzero_words, repeat_line
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.energy import updates
from gibbsga.models.genomes import Words, bits_up_to, blank_genomes, toggle_between, words_for
from gibbsga.models.instance import Instance
from gibbsga.models.memo import per_instance


class Chain(NamedTuple):
    n: int
    bonds: NDArray[np.int32]  # bond i lies between spins i and i + 1
    stabilities: NDArray[np.int32]  # a spin times its field, by site and then by its two walls
    aligned_energy: int  # with all spins up
    scratch: Words  # the bonds' signs


def suits(instance: Instance) -> bool:
    """`signed_sums` must be able to add up its bonds."""
    return instance.size.is_chain and instance.addable_couplings >= LINE


def build(instance: Instance) -> Chain:
    signs = blank_genomes(2, instance.n).ravel()
    return Chain(instance.n, *_tables(instance), instance.aligned_energy, signs)


@per_instance
def _tables(instance: Instance) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    bonds = aligned_zeros((WORD * words_for(instance.n),), np.int32)
    bonds[: instance.n - 1] = instance.weights
    left, right = np.roll(bonds, 1), bonds
    stabilities = np.column_stack([left + right, right - left, left - right, -left - right])
    return bonds, stabilities.ravel()


@inline
def _walls(words: Words, start: int) -> int:
    """A line with bit i set where spins i and i + 1 differ. Past the last spin, bonds are zero."""
    here = load_line(words, start)
    return here ^ here >> repeat_line(1) ^ load_line(words, start + 1) << repeat_line(63)


@specialises(updates.prepare, Chain)
def _prepare(model: Chain, genomes: Words) -> float:
    return math.inf


@specialises(updates.flip_spin, Chain)
def _flip_spin(model: Chain, genomes: Words, row: int, site: int, soon: int) -> int:
    around = toggle_between(genomes, row, site)
    return 2 * model.stabilities[np.uint64(4 * site + ((around ^ around >> 1) & 3))]


@inline
def _bond_sums(model: Chain, start: int, words: int) -> int:
    """A line that totals the signed bonds of some words, flagged by their distance from `start`."""
    sums = repeat_line(0)
    while words:
        word = start + lowest_one(words)
        words &= words - 1
        signs = model.scratch[np.uint64(2 * word)], model.scratch[np.uint64(2 * word + 1)]
        sums = sums + signed_sums(load_lanes(model.bonds, WORD * word), *signs)
    return sums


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
    passed = alike = repeat_line(0)
    start = max(span[0] - 1, 0) & -LINE  # the word before holds the bond into the span
    while start < span[1]:
        words = 0
        for line in range(start >> 3, (min(start + WORD, span[1]) + LINE - 1) >> 3):
            at = LINE * line
            toggled, walls = _walls(moved, at), _walls(first, at)
            unlike = toggled & (walls ^ _walls(second, at))
            cuts = nonzero_words(toggled ^ unlike)
            if cuts:
                store_signs(model.scratch, at, toggled ^ unlike, walls)
                alike = alike + _bond_sums(model, at, cuts)
            store_signs(model.scratch, at, unlike, walls)
            words |= nonzero_words(unlike) << at - start
        passed = passed + _bond_sums(model, start, words)
        start += WORD
    return 2 * line_total(alike + passed), 2 * (line_total(alike) - line_total(passed))


@specialises(updates.evaluate, Chain)
def _evaluate(model: Chain, genomes: Words, energies: Words) -> None:
    words = words_for(model.n)
    for row in range(len(genomes)):
        for at in range(0, words, LINE):
            store_signs(model.scratch, at, _walls(genomes[row], at), repeat_line(0))
        walled = repeat_line(0)
        for start in range(0, words, WORD):
            walled = walled + _bond_sums(model, start, bits_up_to(min(words - start, WORD)))
        energies[row] = model.aligned_energy + 2 * line_total(walled)
