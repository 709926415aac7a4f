"""Energies of any graph, at a cost that goes by its edges."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one, shift_down
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.lanes import accumulate_lanes, add_lanes, keep_lanes, repeat_lanes
from gibbsga.models.energy import updates
from gibbsga.models.genomes import Words, spin_at, toggle, words_for
from gibbsga.models.instance import Instance
from gibbsga.models.memo import per_instance


class Scratch(NamedTuple):
    transpose: Words  # of 64 members
    sums: Words


class Sparse(NamedTuple):
    n: int
    starts: NDArray[np.uint32]  # compressed rows: where each spin's neighbours begin
    neighbours: NDArray[np.uint32]
    weights: NDArray[np.int32]
    fields: NDArray[np.int32]
    terms: NDArray[np.int32]  # for each edge or field: two places in the transpose, and a weight
    aligned_energy: int
    batch: int  # how many terms add up in 32 bits
    scratch: Scratch


def build(instance: Instance) -> Sparse:
    transpose = np.zeros(WORD * words_for(instance.n) + 1, np.int64)
    return Sparse(
        instance.n,
        *instance.adjacency,
        instance.fields,
        _terms(instance),
        instance.aligned_energy,
        instance.addable_couplings,
        Scratch(transpose, np.zeros(WORD, np.int64)),
    )


@per_instance
def _terms(instance: Instance) -> NDArray[np.int32]:
    n, words = instance.n, words_for(instance.n)
    # A field is a bond to one more spin, which is always up: the word after the transpose.
    places = np.append(np.arange(n) % WORD * words + np.arange(n) // WORD, WORD * words)
    biased = np.flatnonzero(instance.fields)
    return np.column_stack(
        [
            places[np.concatenate([instance.first, biased])],
            places[np.concatenate([instance.second, np.full_like(biased, n)])],
            np.concatenate([instance.weights, instance.fields[biased]]),
        ]
    ).astype(np.int32, order="C")


@specialises(updates.prepare, Sparse)
def _prepare(model: Sparse, genomes: Words) -> float:
    return math.inf


@specialises(updates.flip_spin, Sparse)
def _flip_spin(model: Sparse, genomes: Words, row: int, site: int, soon: int) -> int:
    field = np.int64(model.fields[site])
    for edge in range(model.starts[site], model.starts[site + 1]):
        field += model.weights[edge] * spin_at(genomes, row, model.neighbours[edge])
    toggle(genomes, row, site)
    return -2 * spin_at(genomes, row, site) * int(field)


@specialises(updates.swap_changes, Sparse)
def _swap_changes(
    model: Sparse,
    genomes: Words,
    rows: tuple[int, int],
    moved: Words,
    span: tuple[int, int],
) -> tuple[int, int]:
    """Only bonds from a moved spin to an unmoved one change."""
    first = second = 0
    for word in range(span[0], span[1]):
        bits = moved[word]
        while bits:
            site = WORD * word + lowest_one(bits)
            bits &= bits - 1
            first_field = second_field = np.int64(model.fields[site])
            for edge in range(model.starts[site], model.starts[site + 1]):
                other = model.neighbours[edge]
                weight = model.weights[edge] * (~moved[other >> 6] >> (other & 63) & 1)
                first_field += weight * spin_at(genomes, rows[0], other)
                second_field += weight * spin_at(genomes, rows[1], other)
            spin = spin_at(genomes, rows[0], site)
            first += spin * int(first_field)
            second -= spin * int(second_field)
    return 2 * first, 2 * second


@inline
def _transpose(block: Words, words: int) -> None:
    """Transpose each column of a flat (64, words) block as a 64 × 64 matrix of bits."""
    size, mask = 32, 0xFFFFFFFF
    while size:
        for start in range(0, WORD * words, 2 * size * words):
            upper, lower = block[start:], block[start + size * words :]
            for at in range(size * words):
                differ = (shift_down(upper[at], size) ^ lower[at]) & mask
                upper[at] ^= differ << size
                lower[at] ^= differ
        size >>= 1
        mask ^= mask << size


@inline
def _sum_opposed_terms(model: Sparse, lanes: int) -> None:
    transpose, sums = model.scratch
    for start in range(0, len(model.terms), model.batch):
        opposed = repeat_lanes(0)
        for term in model.terms[start : start + model.batch]:
            differ = transpose[np.uint32(term[0])] ^ transpose[np.uint32(term[1])]
            opposed = add_lanes(opposed, keep_lanes(repeat_lanes(term[2]), differ & lanes))
        accumulate_lanes(sums, 0, opposed)


@specialises(updates.evaluate, Sparse)
def _evaluate(model: Sparse, genomes: Words, energies: Words) -> None:
    """Take 64 members at once: transposed, one word holds a spin of each, and a lane its sum."""
    words = words_for(model.n)
    transpose, sums = model.scratch
    for base in range(0, len(genomes), WORD):
        members = min(WORD, len(genomes) - base)
        for member in range(members):
            sums[member] = 0
            genome, block = genomes[base + member], transpose[member * words :]
            for word in range(words):
                block[word] = genome[word]
        _transpose(transpose, words)
        # Knowing that three quarters of the lanes are idle, LLVM leaves them out.
        if members <= 16:
            _sum_opposed_terms(model, 0xFFFF)
        else:
            _sum_opposed_terms(model, -1)
        for member in range(members):
            energies[base + member] = model.aligned_energy + 2 * sums[member]
