"""Energies of a densely coupled model such as SK, from vector sums over rows of its matrix."""

import math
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
    prefetch_lanes,
    repeat_lanes,
    signed_sums,
    small_lane_total,
    store_lanes,
    store_signs,
)
from gibbsga.compiled.lines import LINE, line_total, load_line, repeat_line
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.energy import consensus, updates
from gibbsga.models.energy.consensus import Consensus, blank_consensus
from gibbsga.models.energy.fields import graph_of
from gibbsga.models.genomes import Words, blank_genomes, spin_at, toggle, words_for
from gibbsga.models.instance import LARGEST_FIELD, Instance
from gibbsga.models.memo import per_instance
from gibbsga.models.sizes import dense_evaluation_cycles

_TABLE_ROWS = 32
_MEMBERS_AT_ONCE = 256
_FLIPS, _ENERGIES = range(2)

_cycles_by_tables = inline(dense_evaluation_cycles)


class Scratch(NamedTuple):
    consensus: Consensus
    by_consensus: NDArray[np.bool_]  # whether it serves _FLIPS, and whether _ENERGIES
    moves: Words  # each site that a crossover moves, and its spin
    signs: Words  # of the unmoved spins, for each of the two members
    table: NDArray[np.int32]  # these two serve a fresh evaluation
    sums: NDArray[np.int32]


class Dense(NamedTuple):
    n: int
    matrix: NDArray[np.int32]
    fields: NDArray[np.int32]
    aligned_fields: NDArray[np.int32]  # each spin's local field with all spins up
    aligned_energy: int
    batch: int  # how many rows `signed_sums` can add up
    scratch: Scratch


def build(instance: Instance) -> Dense:
    graph, n = graph_of(instance), instance.n
    return Dense(
        n,
        graph.matrix,
        instance.fields,
        graph.aligned_fields,
        graph.aligned_energy,
        _addable_rows(instance),
        Scratch(
            blank_consensus(instance),
            np.zeros(2, bool),
            np.zeros(2 * n, np.int64),
            blank_genomes(4, n).reshape(2, -1),
            aligned_zeros((4 * _TABLE_ROWS, WORD), np.int32),
            aligned_zeros((_MEMBERS_AT_ONCE, WORD), np.int32),
        ),
    )


@per_instance
def _addable_rows(instance: Instance) -> int:
    matrix, n = instance.padded_matrix, instance.n
    lane_loads = np.abs(matrix[:n, : len(matrix)]).reshape(n, -1, WORD // LINE, LINE).sum(axis=2)
    return LARGEST_FIELD // max(int(lane_loads.max()), 1)


@specialises(updates.prepare, Dense)
def _prepare(model: Dense, genomes: Words) -> float:
    words, members = words_for(model.n), len(genomes)
    distance, square = consensus.follow(model.scratch.consensus, genomes)
    cycles = members * (30 + 8 * words + 6 * distance + 0.8 * square)
    quicker = cycles < _cycles_by_tables(words, members)
    model.scratch.by_consensus[_FLIPS] = distance < words - 2
    model.scratch.by_consensus[_ENERGIES] = quicker
    if not quicker:
        return math.inf
    consensus.tabulate(model.scratch.consensus)
    return cycles


@specialises(updates.flip_spin, Dense)
def _flip_spin(model: Dense, genomes: Words, row: int, site: int, soon: int) -> int:
    if model.scratch.by_consensus[_FLIPS]:
        field = consensus.local_field(model.scratch.consensus.walker, genomes[row], site)
    else:
        down, width = repeat_lanes(0), model.matrix.shape[1]
        for word in range(words_for(model.n)):
            prefetch_lanes(model.matrix, soon * width + WORD * word)
            couplings = load_lanes(model.matrix, site * width + WORD * word)
            down = add_lanes(down, keep_lanes(couplings, genomes[row, word]))
        field = model.aligned_fields[site] - 2 * small_lane_total(down)
    toggle(genomes, row, site)
    return -2 * spin_at(genomes, row, site) * field


@specialises(updates.swap_changes, Dense)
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
            moves[2 * count], moves[2 * count + 1] = site, spin
            prefetch_lanes(model.matrix, site * model.matrix.shape[1])
            on_fields += spin * model.fields[site]
            count += 1

    if model.scratch.by_consensus[_FLIPS]:
        return (
            _flip_in_turn(model, genomes, rows[0], count),
            _flip_in_turn(model, genomes, rows[1], count),
        )

    first_signs, second_signs = model.scratch.signs[0], model.scratch.signs[1]
    for at in range(0, len(moved), LINE):
        unmoved = load_line(moved, at) ^ repeat_line(-1)
        store_signs(first_signs, at, unmoved, load_line(genomes[rows[0]], at))
        store_signs(second_signs, at, unmoved, load_line(genomes[rows[1]], at))
    first = second = repeat_line(0)
    for start in range(0, count, model.batch):
        for word in range(words_for(model.n)):
            pull = repeat_lanes(0)
            for entry in range(start, min(start + model.batch, count)):
                row = moves[np.uint64(2 * entry)] * model.matrix.shape[1]
                prefetch_lanes(model.matrix, row + WORD * (word + 1))
                couplings = load_lanes(model.matrix, row + WORD * word)
                spins = repeat_lanes(moves[np.uint64(2 * entry + 1)])
                pull = add_lanes(pull, multiply_lanes(couplings, spins))
            first = first + signed_sums(pull, first_signs[2 * word], first_signs[2 * word + 1])
            second = second + signed_sums(pull, second_signs[2 * word], second_signs[2 * word + 1])
    return 2 * (on_fields + line_total(first)), -2 * (on_fields + line_total(second))


@inline
def _flip_in_turn(model: Dense, genomes: Words, row: int, count: int) -> int:
    """The change in a member's energy if the first `count` sites of `moves` were flipped."""
    moves, change = model.scratch.moves, 0
    for entry in range(count):
        change += updates.flip_spin(model, genomes, row, moves[2 * entry], 0)
    for entry in range(count):
        toggle(genomes, row, moves[2 * entry])
    return change


@specialises(updates.evaluate, Dense)
def _evaluate(model: Dense, genomes: Words, energies: Words) -> None:
    if model.scratch.by_consensus[_ENERGIES]:
        for row in range(len(genomes)):
            energies[row] = consensus.energy(model.scratch.consensus, genomes[row])
    else:
        _evaluate_by_tables(model, genomes, energies)


@inline
def _evaluate_by_tables(model: Dense, genomes: Words, energies: Words) -> None:
    """H = H(all up) + 2 Σ aligned_fields − 2 Σ J_ij, over the spins i and j that are down.

    One word of columns j is taken at a time. By symmetry, rows in earlier words count twice and
    those in later words not at all.
    """
    sums = model.scratch.sums
    for base in range(0, len(genomes), len(sums)):
        members, totals = genomes[base : base + len(sums)], energies[base : base + len(sums)]
        for member in range(len(members)):
            totals[member] = model.aligned_energy
        for word in range(words_for(model.n)):
            aligned = load_lanes(model.aligned_fields, WORD * word)
            for member in range(len(members)):
                totals[member] += 2 * lane_total(keep_lanes(aligned, members[member, word]))
                store_lanes(sums, WORD * member, repeat_lanes(0))
            for row in range(0, min(WORD * (word + 1), model.n), _TABLE_ROWS):
                _add_down_rows(model, members, row, word)
                if (
                    row + _TABLE_ROWS in (WORD * word, WORD * (word + 1))
                    or row + _TABLE_ROWS >= model.n
                ):
                    for member in range(len(members)):
                        down = keep_lanes(load_lanes(sums, WORD * member), members[member, word])
                        totals[member] -= 2 * lane_total(down)


@inline
def _add_down_rows(model: Dense, members: Words, first_row: int, word: int) -> None:
    """To each member's sums, add those of 32 rows whose spins it has down, in a word of columns.

    A table of all 16 sums of each four rows serves every member, and fits the first cache.
    """
    table, sums = model.scratch.table, model.scratch.sums
    for group in range(_TABLE_ROWS // 4):
        for subset in range(1, 16):
            row = first_row + 4 * group + lowest_one(subset)
            others = load_lanes(table, WORD * (16 * group + (subset & (subset - 1))))
            couplings = load_lanes(model.matrix, row * model.matrix.shape[1] + WORD * word)
            store_lanes(table, WORD * (16 * group + subset), add_lanes(others, couplings))
    for member in range(len(members)):
        bits = members[member, np.uint64(first_row >> 6)] >> (first_row & 63)
        total = load_lanes(sums, WORD * member)
        for group in range(_TABLE_ROWS // 4):
            total = add_lanes(total, load_lanes(table, WORD * (16 * group + (bits & 15))))
            bits >>= 4
        store_lanes(sums, WORD * member, total)
