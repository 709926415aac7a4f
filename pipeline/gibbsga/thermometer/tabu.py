"""Tabu search, which finds the ground states of dense instances far sooner than tempering does."""

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.jit import kernel
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import draw_indices
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import LARGEST_FIELD, Instance
from gibbsga.thermometer.costs import TABU_STEPS_PER_SPIN

Int32s = NDArray[np.int32]


class TabuSearch:
    def __init__(self, instance: Instance) -> None:
        self._instance, matrix = instance, instance.padded_matrix
        self._work = aligned_zeros((3, len(matrix)), np.int32)
        loads = np.abs(matrix[: instance.n]).sum(axis=1, dtype=np.int64) + np.abs(instance.fields)
        self._boost = LARGEST_FIELD // int(loads.max())

    def search(self, walks: int, seed: int, checkpoint: Checkpoint) -> NDArray[np.int8]:
        """The lowest configuration of so many walks from random spins."""
        instance, source = self._instance, np.random.PCG64(seed % 2**64)
        problem = instance.padded_matrix, instance.fields, self._boost, self._work
        lowest, best = instance.aligned_energy, np.ones(instance.n, np.int8)
        for walk in range(walks):
            checkpoint()
            spins = 1 - 2 * (source.random_raw(instance.n) & 1).astype(np.int8)
            energy = _walk(*problem, spins, TABU_STEPS_PER_SPIN * instance.n, seed_from(seed, walk))
            if energy < lowest:
                lowest, best = energy, spins
        return best


@kernel
def _walk(
    matrix: Int32s,
    own_fields: Int32s,
    boost: int,
    work: Int32s,
    best: NDArray[np.int8],
    steps: int,
    random: int,
) -> int:
    """Flip the cheapest spin that has not flipped lately, again and again.

    A flip's cost, times `boost`, fills the high bits of a key and its site the low ones. So one
    vectorised pass both updates the local fields and finds the next flip.
    """
    n = len(best)
    fields, signs, barred_until = work[0], work[1], work[2]
    for site in range(len(fields)):
        fields[site] = own_fields[site] if site < n else 0
        signs[site] = best[site] * boost if site < n else 0
        barred_until[site] = 0 if site < n else steps
    for other in range(n):
        for site in range(len(fields)):
            fields[site] += best[other] * matrix[other, site]
    energy = 0
    for site in range(n):
        energy -= best[site] * (np.int64(fields[site]) + own_fields[site])
    lowest = energy = energy // 2

    site_bits = 63
    while site_bits < len(fields) - 1:
        site_bits = 2 * site_bits + 1
    flipped = change = 0
    for step in range(steps):
        # The salt reorders the sites, so that ties fall at random.
        random, salt, wait = draw_indices(random, site_bits + 1, min(n // 4, 12 + n // 40))
        row, cheapest = matrix[flipped], np.int32(LARGEST_FIELD)
        for site in range(len(fields)):
            field = np.int32(fields[site] + change * row[site])
            fields[site] = field
            key = np.int32(field * signs[site] & ~site_bits | site ^ salt)
            barred = barred_until[site] > np.int32(step)
            cheapest = min(cheapest, np.int32(LARGEST_FIELD) if barred else key)
        flipped = int(cheapest & site_bits ^ salt)
        change = -2 if signs[flipped] > 0 else 2
        energy -= change * fields[flipped]
        signs[flipped] = -signs[flipped]
        barred_until[flipped] = step + 3 + wait
        if energy < lowest:
            lowest = energy
            for site in range(n):
                best[site] = 1 if signs[site] > 0 else -1
    return lowest
