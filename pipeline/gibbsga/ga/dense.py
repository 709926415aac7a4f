"""Energies of a densely coupled model such as SK, from vector sums over rows of its matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, specialises
from gibbsga.compiled.lanes import (
    add_lanes,
    keep_lanes,
    lane_total,
    load_lanes,
    multiply_lanes,
    negate_lanes,
    repeat_lanes,
    small_lane_total,
)
from gibbsga.ga import energy
from gibbsga.ga.genomes import LINE, Words, blank_genomes, spin_at, unlike_words, words_for
from gibbsga.physics.instance import LARGEST_FIELD, Instance

_FEWEST_WORDS = 4  # in a shorter row, skipping words saves nothing


class Scratch(NamedTuple):
    reference: Words  # a genome that most members are close to
    opposed: NDArray[np.int32]  # each spin's couplings, summed over the reference's down spins
    converged: NDArray[np.bool_]  # one flag: whether the reference is of use
    moves: Words  # the row's offset and the spin, for each site that a crossover moves


class Dense(NamedTuple):
    n: int
    matrix: NDArray[np.int32]
    fields: NDArray[np.int32]
    aligned_fields: NDArray[np.int64]  # each spin's local field with all spins up
    aligned_energy: int
    batch: int  # how many whole rows add up in 64 lanes of 32 bits
    scratch: Scratch


def build(instance: Instance) -> Dense:
    matrix, n = instance.padded_matrix, instance.n
    lane_loads = np.abs(matrix[:, : WORD * words_for(n)]).reshape(n, -1, WORD).sum(axis=1)
    return Dense(
        n,
        matrix,
        instance.fields,
        matrix.sum(axis=1, dtype=np.int64) + instance.fields,
        instance.aligned_energy,
        LARGEST_FIELD // max(int(lane_loads.max()), 1),
        Scratch(
            blank_genomes(1, n)[0],
            np.zeros(n, np.int32),
            np.zeros(1, bool),
            np.zeros(2 * n, np.int64),
        ),
    )


@specialises(energy.prepare, Dense)
def _prepare(model: Dense, genomes: Words) -> None:
    """Move the reference to the majority of three members, if they are close to each other."""
    reference, opposed, converged, _ = model.scratch
    a, b, c = genomes[0], genomes[len(genomes) // 2], genomes[-1]
    words, unlike = words_for(model.n), 0
    for word in range(words):
        unlike += (a[word] != b[word]) + (b[word] != c[word]) + (c[word] != a[word])
    converged[0] = 2 * unlike < 3 * words and _FEWEST_WORDS <= words <= WORD
    for word in range(words * converged[0]):
        majority = a[word] & b[word] | c[word] & (a[word] | b[word])
        changed, reference[word] = majority ^ reference[word], majority
        while changed:
            bit = lowest_one(changed)
            changed &= changed - 1
            sign, couplings = 2 * (majority >> bit & 1) - 1, model.matrix[WORD * word + bit]
            for site in range(len(opposed)):
                opposed[site] += sign * couplings[site]


@specialises(energy.flip_change, Dense)
def _flip_change(model: Dense, genomes: Words, row: int, site: int) -> int:
    """Reading the matrix is what costs, so words that are like the reference's are skipped."""
    reference, opposed, converged, _ = model.scratch
    genome, start = genomes[row], site * model.matrix.shape[1]
    down, known = repeat_lanes(0), 0
    if converged[0]:
        unlike, known = 0, opposed[site]
        for line in range(0, len(reference), LINE):
            unlike |= unlike_words(genome, reference, line) << line
        while unlike:
            word = lowest_one(unlike)
            unlike &= unlike - 1
            couplings = load_lanes(model.matrix, start + WORD * word)
            couplings = keep_lanes(couplings, genome[word] ^ reference[word])
            down = add_lanes(down, negate_lanes(couplings, reference[word]))
    else:
        for word in range(words_for(model.n)):
            couplings = load_lanes(model.matrix, start + WORD * word)
            down = add_lanes(down, keep_lanes(couplings, genome[word]))
    field = model.aligned_fields[site] - 2 * np.int32(known + small_lane_total(down))
    return 2 * spin_at(genomes, row, site) * field


@specialises(energy.swap_changes, Dense)
def _swap_changes(
    model: Dense,
    genomes: Words,
    rows: tuple[int, int],
    moved: Words,
    span: tuple[int, int],
) -> tuple[int, int]:
    """Only bonds from a moved spin to an unmoved one change.

    The moved spins of one member are minus those of the other, so one sum of rows serves both.
    """
    moves = model.scratch.moves
    count = on_fields = 0
    for word in range(span[0], span[1]):
        bits = moved[word]
        while bits:
            site = WORD * word + lowest_one(bits)
            bits &= bits - 1
            spin = spin_at(genomes, rows[0], site)
            moves[2 * count], moves[2 * count + 1] = site * model.matrix.shape[1], spin
            on_fields += spin * model.fields[site]
            count += 1

    first = second = on_fields
    start = 0
    while start < count:
        stop = min(start + model.batch, count)
        first_sum = second_sum = repeat_lanes(0)
        for word in range(words_for(model.n)):
            pull = repeat_lanes(0)
            for entry in range(start, stop):
                couplings = load_lanes(model.matrix, moves[np.uint64(2 * entry)] + WORD * word)
                spins = repeat_lanes(moves[np.uint64(2 * entry + 1)])
                pull = add_lanes(pull, multiply_lanes(couplings, spins))
            pull = keep_lanes(pull, ~moved[word])
            first_sum = add_lanes(first_sum, negate_lanes(pull, genomes[rows[0], word]))
            second_sum = add_lanes(second_sum, negate_lanes(pull, genomes[rows[1], word]))
        first += lane_total(first_sum)
        second += lane_total(second_sum)
        start = stop
    return 2 * first, -2 * second


@inline
def _tile_sum(model: Dense, row_word: int, row_bits: int, column_word: int, columns: int) -> int:
    """The sum of the couplings in some rows and columns of one 64 × 64 tile."""
    total = repeat_lanes(0)
    while row_bits:
        site = WORD * row_word + lowest_one(row_bits)
        row_bits &= row_bits - 1
        start = site * model.matrix.shape[1] + WORD * column_word
        total = add_lanes(total, load_lanes(model.matrix, start))
    return lane_total(keep_lanes(total, columns))


@specialises(energy.evaluate, Dense)
def _evaluate(model: Dense, genomes: Words, energies: Words) -> None:
    """H = H(all up) + 2 Σ aligned_fields − 2 Σ J_ij, over the spins i and j that are down."""
    words = words_for(model.n)
    for row in range(len(genomes)):
        total = 0
        for word in range(words):
            bits = genomes[row, word]
            while bits:
                total += model.aligned_fields[WORD * word + lowest_one(bits)]
                bits &= bits - 1
        energies[row] = model.aligned_energy + 2 * total
    # One tile at a time stays in the first cache while every member passes over it.
    for low in range(words):
        for high in range(low, words):
            weight = 2 if low == high else 4
            for row in range(len(genomes)):
                tile = _tile_sum(model, low, genomes[row, low], high, genomes[row, high])
                energies[row] -= weight * tile
