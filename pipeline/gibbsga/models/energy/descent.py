"""Single-flip descent: the GA's local search, and the quench that optimisers are compared with."""

import numpy as np

from gibbsga.compiled.bits import WORD, lowest_one
from gibbsga.compiled.jit import inline, kernel, routine
from gibbsga.compiled.lanes import less_lanes, load_lanes, repeat_lanes
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.energy.fields import Walkers, aligned_walkers, flip, move_to
from gibbsga.models.genomes import Words, blank_genomes, copy_genome, randomise, words_for
from gibbsga.models.instance import Instance

# Quenches are averaged until they hold so many spins, which leaves a scatter of about 0.002 E.
_QUENCHED_SPINS = 2**14
_MOST_QUENCHES = 256


@inline
def _unstable(walker: Walkers, word: int) -> int:
    """A bit for each spin of a word that points against its local field."""
    fields, down = load_lanes(walker.fields, WORD * word), walker.genomes[0, word]
    zero = repeat_lanes(0)
    return less_lanes(fields, zero) & ~down | less_lanes(zero, fields) & down


@inline
def _descend(walker: Walkers) -> int:
    """Go round the spins in order, flipping each that lowers the energy, until n in a row stay.

    Returns the spins that this looks at. A whole word of them is tested at once.
    """
    n = walker.graph.n
    looks, round_start, word = n, 0, 0
    while round_start + WORD * word < looks:
        unstable = _unstable(walker, word)
        while unstable:
            bit = lowest_one(unstable)
            flip(walker, 0, WORD * word + bit)
            looks = round_start + WORD * word + bit + 1 + n
            unstable = _unstable(walker, word) & -2 << bit
        word += 1
        if word == words_for(n):
            round_start, word = round_start + n, 0
    return looks


@routine
def descend_all(walker: Walkers, genomes: Words, energies: Words) -> int:
    """Take each genome to a single-flip minimum, set its energy, and count the spins looked at.

    One walker visits them all: members of a population are alike, so its fields change little.
    """
    looks = 0
    for row in range(len(genomes)):
        move_to(walker, 0, genomes[row])
        looks += _descend(walker)
        copy_genome(walker.genomes[0], genomes[row])
        energies[row] = walker.energies[0]
    return looks


def quench_energy(instance: Instance) -> float:
    """The mean integer energy that descent from random spins ends on."""
    count = min(-(-_QUENCHED_SPINS // instance.n), _MOST_QUENCHES)
    genomes, energies = blank_genomes(count, instance.n), np.zeros(count, np.int64)
    _quench(aligned_walkers(instance), genomes, energies, seed_from("quench", instance.checksum))
    return float(energies.mean())


@kernel
def _quench(walker: Walkers, genomes: Words, energies: Words, state: int) -> None:
    randomise(genomes, walker.graph.n, state)
    descend_all(walker, genomes, energies)
