"""What every optimiser records of its generations, in integer energies."""

import math
from typing import NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.lines import (
    LINE,
    line_total,
    load_line,
    ones_by_word,
    repeat_line,
    store_line,
)
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.genomes import Words, blank_genomes, copy_genome, words_for

STATISTICS = ("mean", "min", "variance", "distance", "min_so_far", "evaluations")
GENERATION, RECORDED, BEST_ENERGY, EVALUATIONS = range(4)  # the places of `counters`

_SAMPLED_SPINS = 4096  # for the second thermometer, which then scatters by about 0.03 / E


class Records(NamedTuple):
    n: int
    generations: Words  # those to record
    counters: Words  # the generation being made, the next record, and two running results
    best: Words  # the lowest genome that the run has seen
    statistics: Floats  # (generation, STATISTICS)
    samples: Words  # (generation, member, word): a few members
    sampled: Words  # (generation,): how many
    genomes: Words  # (generation, member, word), with no generations unless they are kept
    energies: Words  # (generation, member), likewise
    digits: Words  # scratch: a line for each binary digit of a count


def blank_records(n: int, members: int, generations: Words, keep_populations: bool) -> Records:
    best, kept = blank_genomes(1, n)[0], len(generations) * keep_populations
    few = min(max(_SAMPLED_SPINS // n, 1), members)
    return Records(
        n,
        generations,
        np.zeros(4, np.int64),
        best,
        np.zeros((len(generations), len(STATISTICS))),
        np.zeros((len(generations), few, words_for(n)), np.int64),
        np.zeros(len(generations), np.int64),
        np.zeros((kept, members, words_for(n)), np.int64),
        np.zeros((kept, members), np.int64),
        aligned_zeros((members.bit_length() * LINE,), np.int64),
    )


def restart(records: Records) -> None:
    records.counters[:] = 0, 0, 2**63 - 1, 0


@inline
def observe(records: Records, genomes: Words, energies: Words, evaluations: int) -> float:
    """End a generation that took so many evaluations, and return its mean energy."""
    mean = note(records, genomes, energies, evaluations)
    end_generation(records, genomes, energies)
    return mean


@inline
def note(records: Records, genomes: Words, energies: Words, evaluations: int) -> float:
    """The same for members that were seen within a generation."""
    mean, leader = tally(records, energies, evaluations)
    if leader >= 0:
        copy_genome(genomes[leader], records.best)
    return mean


@inline
def tally(records: Records, energies: Words, evaluations: int) -> tuple[float, int]:
    """The mean energy, and the member that is the best so far if there is a new one, else −1.

    The caller must put that member into `records.best`.
    """
    records.counters[EVALUATIONS] += evaluations
    total, lowest = _total_and_lowest(energies)
    leader = -1
    if lowest < records.counters[BEST_ENERGY]:
        records.counters[BEST_ENERGY], leader = lowest, 0
        while energies[leader] != lowest:
            leader += 1
    return total / len(energies), leader


@inline
def is_recorded(records: Records) -> bool:
    """Whether `end_generation` will read the genomes."""
    return records.counters[GENERATION] == records.generations[records.counters[RECORDED]]


@inline
def end_generation(records: Records, genomes: Words, energies: Words) -> None:
    if is_recorded(records):
        _record(records, genomes, energies, records.counters[RECORDED])
        records.counters[RECORDED] += 1
    records.counters[GENERATION] += 1


@inline
def _total_and_lowest(energies: Words) -> tuple[int, int]:
    total, lowest = 0, energies[0]
    for row in range(len(energies)):
        total += energies[row]
        lowest = min(lowest, energies[row])
    return total, lowest


@routine
def _record(records: Records, genomes: Words, energies: Words, index: int) -> None:
    size = len(energies)
    total, lowest = _total_and_lowest(energies)
    squares = 0.0
    for row in range(size):
        squares += (energies[row] - total / size) ** 2
    statistics = records.statistics[index]
    statistics[0], statistics[1] = total / size, lowest
    statistics[2] = squares / (size - 1) if size > 1 else math.nan
    statistics[3] = _mean_distance(genomes, records.digits)
    statistics[4], statistics[5] = records.counters[BEST_ENERGY], records.counters[EVALUATIONS]

    # Evenly spaced rows, shifted each time, favour neither the elite nor any other place.
    few = records.sampled[index] = min(records.samples.shape[1], len(genomes))
    for member in range(few):
        row = (member * len(genomes) // few + records.counters[GENERATION]) % len(genomes)
        copy_genome(genomes[row], records.samples[index, member])
    if len(records.genomes):
        for row in range(len(genomes)):
            records.energies[index, row] = energies[row]
            copy_genome(genomes[row], records.genomes[index, row])


@inline
def _mean_distance(genomes: Words, digits: Words) -> float:
    """A spin that is down in c of M members separates c M − c² pairs.

    The counts c of 512 spins are kept as binary digits, one line for each, and added to at once.
    """
    size, width, separations = len(genomes), genomes.shape[1], 0
    places = 1
    while size >> places:
        places += 1
    for start in range(0, width, LINE):
        for place in range(places):
            store_line(digits, LINE * place, repeat_line(0))
        for row in range(size):
            carry = load_line(genomes, row * width + start)
            for place in range(places):
                digit = load_line(digits, LINE * place)
                store_line(digits, LINE * place, digit ^ carry)
                carry = digit & carry
        for place in range(places):
            digit = load_line(digits, LINE * place)
            separations += size * line_total(ones_by_word(digit)) << place
            for other in range(places):
                both = digit & load_line(digits, LINE * other)
                separations -= line_total(ones_by_word(both)) << place + other
    return 2 * separations / (size * (size - 1)) if size > 1 else math.nan
