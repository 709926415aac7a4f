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
from gibbsga.models.energy.fields import Int32s, Walkers, aligned_walkers, move_to
from gibbsga.models.genomes import Words, blank_genomes, spin_at, words_for
from gibbsga.models.instance import Instance

_UNROLLED = 4  # spins that are listed from each word whether it has them or not


class Consensus(NamedTuple):
    walker: Walkers  # one configuration that most members are close to
    majority: Words  # scratch, like `sites`
    sites: NDArray[np.uint32]
    # What `energy` reads, as of the last `tabulate`. A last site with no couplings serves to pad.
    spins: Int32s
    stabilities: Int32s  # s_i times its local field
    bonds: Int32s  # s_i J_ij s_j, for j < i


def blank_consensus(instance: Instance) -> Consensus:
    n = instance.n
    scratch = blank_genomes(1, n)[0], np.zeros(n + _UNROLLED, np.uint32)
    tables = (np.zeros(shape, np.int32) for shape in (n, n + 1, (n + 1, n + 1)))
    return Consensus(aligned_walkers(instance), *scratch, *tables)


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


@routine
def tabulate(consensus: Consensus) -> None:
    """Bring the tables up to date. With the spins in them, `energy` needs no multiplication."""
    walker, _, changed, spins, stabilities, bonds = consensus
    matrix, count = walker.graph.matrix, 0
    for site in range(len(spins)):
        spin = spin_at(walker.genomes, 0, site)
        stabilities[site] = spin * walker.fields[0, site]
        if spins[site] == spin:
            for other in changed[:count]:
                bonds[site, other] = -bonds[site, other]
        else:
            spins[site], changed[count], count = spin, site, count + 1
            row, couplings = bonds[site], matrix[site]
            for earlier in range(site):
                row[earlier] = spin * couplings[earlier] * spins[earlier]


@inline
def energy(consensus: Consensus, genome: Words) -> int:
    """Each flip from the consensus by itself, less the bonds that two of them restore."""
    walker, _, sites, _, stabilities, bonds = consensus
    count, half_change = _list_unlike(genome, walker.genomes[0], walker.graph.n, sites), 0
    for entry in range(3):
        sites[np.uint64(count + entry)] = walker.graph.n
    # Four rows at a time, as short loops cost more in missed branches than in reading.
    for top in range(0, count, 4):
        i, j = sites[np.uint64(top)], sites[np.uint64(top + 1)]
        k, m = sites[np.uint64(top + 2)], sites[np.uint64(top + 3)]
        a, b, c, d = bonds[i], bonds[j], bonds[k], bonds[m]
        restored, earlier = b[i] + c[i] + c[j] + d[i] + d[j] + d[k], np.uint64(0)
        while sites[earlier] != i:  # LLVM would unroll a loop that it could count
            site = sites[earlier]
            restored += a[site] + b[site] + c[site] + d[site]
            earlier += np.uint64(1)
        singly = stabilities[i] + stabilities[j] + stabilities[k] + stabilities[m]
        half_change += singly - 2 * restored
    return int(walker.energies[0] + 2 * half_change)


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
