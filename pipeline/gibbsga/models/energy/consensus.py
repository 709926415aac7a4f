"""Energies on a dense instance, from the few spins in which a member differs from the others.

Reading the matrix is what costs. With k such spins, a flip needs k of a row's entries, and a whole
energy k²/2 entries.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, count_ones, lowest_one
from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.lines import LINE, load_line, nonzero_words
from gibbsga.models.energy.fields import Walkers, aligned_walkers, move_to
from gibbsga.models.genomes import Words, blank_genomes, spin_at, words_for
from gibbsga.models.instance import Instance

_UNROLLED = 4  # spins that are listed from each word whether it has them or not


class Consensus(NamedTuple):
    walker: Walkers  # one configuration that most members are close to
    spins: Words  # the same, as ±1
    majority: Words  # scratch, like `sites`
    sites: NDArray[np.uint32]


def blank_consensus(instance: Instance) -> Consensus:
    n = instance.n
    scratch = blank_genomes(1, n)[0], np.zeros(n + _UNROLLED, np.uint32)
    return Consensus(aligned_walkers(instance), np.ones(n, np.int64), *scratch)


@inline
def _majority(a: int, b: int, c: int) -> int:
    return a & b | c & (a | b)


@inline
def _vote(genomes: Words, first: int, word: int) -> int:
    step = len(genomes) // 3
    return _majority(
        genomes[first, word], genomes[first + step, word], genomes[first + 2 * step, word]
    )


@routine
def follow(consensus: Consensus, genomes: Words) -> tuple[float, float]:
    """Move to what nine members vote for. Returns the population's mean k and mean k².

    They are inf if the members are too far apart for a consensus to be worth keeping.
    """
    walker, step = consensus.walker, len(genomes) // 9
    words, disputed = words_for(walker.graph.n), 0
    for word in range(words):
        votes = _vote(genomes, 0, word), _vote(genomes, step, word), _vote(genomes, 2 * step, word)
        consensus.majority[word] = _majority(*votes)
        disputed += count_ones(genomes[0, word] ^ genomes[-1, word])
    if 5 * disputed > walker.graph.n:
        return math.inf, math.inf
    move_to(walker, 0, consensus.majority)
    for site in range(walker.graph.n):
        consensus.spins[site] = spin_at(walker.genomes, 0, site)
    total = squares = 0
    for row in range(len(genomes)):
        distance = 0
        for word in range(words):
            distance += count_ones(genomes[row, word] ^ consensus.majority[word])
        total, squares = total + distance, squares + distance * distance
    return total / len(genomes), squares / len(genomes)


@inline
def local_field(walker: Walkers, genome: Words, site: int) -> int:
    couplings, common, pull = walker.graph.matrix[site], walker.genomes[0], 0
    for line in range(len(genome) >> 3):
        words = nonzero_words(load_line(genome, LINE * line) ^ load_line(common, LINE * line))
        while words:
            word = LINE * line + lowest_one(words)
            words &= words - 1
            down = genome[np.uint64(word)]
            unlike = down ^ common[np.uint64(word)]
            while unlike:
                bit = lowest_one(unlike)
                unlike &= unlike - 1
                pull += (1 - 2 * (down >> bit & 1)) * couplings[np.uint64(WORD * word + bit)]
    return int(walker.fields[0, site] + 2 * pull)


@inline
def energy(consensus: Consensus, genome: Words) -> int:
    """Each flip from the consensus by itself, less the bonds that two of them restore."""
    walker, sites, spins = consensus.walker, consensus.sites, consensus.spins
    matrix, fields = walker.graph.matrix, walker.fields[0]
    count, singles, pairs = _list_unlike(genome, walker.genomes[0], walker.graph.n, sites), 0, 0
    for entry in range(count, count + 3):
        sites[np.uint64(entry)] = 0
    # Four rows at a time, as short loops cost more in missed branches than in reading.
    for top in range(0, count, 4):
        four = sites[top:]
        i, j, k, m = four[0], four[1], four[2], four[3]
        a, b, c, d = matrix[i], matrix[j], matrix[k], matrix[m]
        s_i, s_j, s_k = spins[i], spins[j] * (top + 1 < count), spins[k] * (top + 2 < count)
        s_m = spins[m] * (top + 3 < count)
        on_i, on_j, on_k = 0, s_i * b[i], s_i * c[i] + s_j * c[j]
        on_m, earlier = s_i * d[i] + s_j * d[j] + s_k * d[k], np.uint64(0)
        while sites[earlier] != i:  # LLVM would unroll a loop that it could count
            site = sites[earlier]
            on_i += spins[site] * a[site]
            on_j += spins[site] * b[site]
            on_k += spins[site] * c[site]
            on_m += spins[site] * d[site]
            earlier += np.uint64(1)
        singles += s_i * fields[i] + s_j * fields[j] + s_k * fields[k] + s_m * fields[m]
        pairs += s_i * on_i + s_j * on_j + s_k * on_k + s_m * on_m
    return int(walker.energies[0] + 2 * singles - 4 * pairs)


@inline
def _list_unlike(first: Words, second: Words, n: int, sites: NDArray[np.uint32]) -> int:
    """Write the sites at which two genomes differ, and return their number."""
    count = 0
    for word in range(words_for(n)):
        unlike, at = first[word] ^ second[word], count
        count += count_ones(unlike)
        while True:  # Writing too many, which the next word overwrites, spares a missed branch.
            for step in range(_UNROLLED):
                sites[np.uint64(at + step)] = WORD * word + lowest_one(unlike)
                unlike &= unlike - 1
            at += _UNROLLED
            if not unlike:
                break
    return count
