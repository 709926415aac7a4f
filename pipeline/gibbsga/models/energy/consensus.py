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
    majority: Words  # scratch, like the next two
    sites: NDArray[np.uint32]
    spins: Words


def blank_consensus(instance: Instance) -> Consensus:
    n = instance.n
    lists = np.zeros(n + _UNROLLED, np.uint32), np.zeros(n, np.int64)
    return Consensus(aligned_walkers(instance), blank_genomes(1, n)[0], *lists)


@routine
def follow(consensus: Consensus, genomes: Words) -> tuple[float, float]:
    """Move to the majority of three members. Returns the population's mean k and mean k².

    They are inf if those members are too far apart for a consensus to be worth keeping.
    """
    walker, a, b, c = consensus.walker, genomes[0], genomes[len(genomes) // 2], genomes[-1]
    words, disputed = words_for(walker.graph.n), 0
    for word in range(words):
        disputed += count_ones(a[word] ^ b[word] | b[word] ^ c[word])
        consensus.majority[word] = a[word] & b[word] | c[word] & (a[word] | b[word])
    if 4 * disputed > walker.graph.n:
        return math.inf, math.inf
    move_to(walker, 0, consensus.majority)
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
    singles = pairs = 0
    for entry in range(_list_unlike(genome, walker.genomes[0], walker.graph.n, sites)):
        site = sites[entry]
        spin = spins[entry] = spin_at(walker.genomes, 0, site)
        couplings, earlier, pull = walker.graph.matrix[site], np.uint64(0), 0
        while sites[earlier] != site:  # LLVM would unroll a counted loop, which is too short for it
            pull += spins[earlier] * couplings[sites[earlier]]
            earlier += np.uint64(1)
        singles += spin * walker.fields[0, site]
        pairs += spin * pull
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
                sites[np.uint64(at + step)] = WORD * word + lowest_one(unlike | -(2**63))
                unlike &= unlike - 1
            at += _UNROLLED
            if not unlike:
                break
    return count
