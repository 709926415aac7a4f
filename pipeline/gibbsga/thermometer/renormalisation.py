"""Genetic renormalisation, after Houdayer and Martin: recombining good configurations.

Spins that keep their relative signs in several good configurations are joined into one. The
smaller instance flips a whole domain at the price of one spin, so annealing it crosses barriers
that stop single flips. Its own good configurations are joined in turn, until little is left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.jit import inline, kernel
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import LARGEST_FIELD, Instance
from gibbsga.thermometer.metropolis import Integers, Spins, anneal, lane_spins

_SHRINKAGE = 0.6  # the share of its spins that a level hands to the next
_SMALLEST = 24  # so few spins are solved by annealing alone


def lowest_of(instance: Instance, configurations: Sequence[Spins]) -> Spins:
    """The configuration of least energy, or the first such."""
    return min(configurations, key=lambda spins: int(instance.integer_energy(spins)))


@dataclass(frozen=True)
class Renormalisation:
    sweeps: int  # of the annealing on each level
    seed: int
    checkpoint: Checkpoint

    def descend(self, instance: Instance, *known: Spins) -> Spins:
        """A low configuration, and none higher than any that is `known`."""
        seed = seed_from(self.seed, instance.n)
        block, energies = anneal(instance, self.sweeps, seed, self.checkpoint)
        ranking = np.argsort(energies, kind="stable")
        best = lowest_of(instance, [lane_spins(block, ranking[0]), *known])
        if instance.n <= _SMALLEST:
            return best
        # A bond is in doubt as far as a good replica has it the other way round than `best`.
        differ = block ^ -(best < 0).astype(np.int64)
        doubts = np.zeros(len(instance.weights), np.int64)
        _rank_doubts(differ[instance.first] ^ differ[instance.second], ranking, doubts)
        self.checkpoint()
        strengths = instance.weights * best[instance.first] * best[instance.second]
        surest_first = np.argsort((doubts << 32) - strengths, kind="stable")
        return self._flip_domains(instance, best, surest_first, int(_SHRINKAGE * instance.n))

    def recombine(self, instance: Instance, parents: Sequence[Spins]) -> Spins:
        """A low configuration among those that keep every bond on which the parents agree."""
        best = lowest_of(instance, parents)
        shared = np.ones(len(instance.weights), bool)
        for spins in parents:
            differ = spins != best
            shared &= differ[instance.first] == differ[instance.second]
        return self._flip_domains(instance, best, np.flatnonzero(shared), 1)

    def _flip_domains(
        self, instance: Instance, spins: Spins, bonds: Integers, fewest: int
    ) -> Spins:
        """Join spins along `bonds`, in order, into no fewer domains than `fewest`; flip some."""
        self.checkpoint()
        roots = np.arange(instance.n)
        _join(roots, instance.first[bonds], instance.second[bonds], fewest)
        domains = (np.cumsum(roots == np.arange(instance.n)) - 1)[roots]
        self.checkpoint()
        smaller, flips = contract(instance, spins, domains)
        if smaller.n:
            flips[flips == 0] = self.descend(smaller, np.ones(smaller.n, np.int8))
        return lowest_of(instance, [spins * flips[domains], spins])


def contract(instance: Instance, spins: Spins, domains: Integers) -> tuple[Instance, Spins]:
    """The instance whose spins flip whole domains of `spins`, and a sign for each domain.

    The sign is 0 for the domains of that instance. The others have no bond left, so their best
    sign is known. Sums too large for the kernels are scaled and rounded.
    """
    count = int(domains.max()) + 1
    first, second = domains[instance.first], domains[instance.second]
    weights = instance.weights.astype(np.int64) * spins[instance.first] * spins[instance.second]
    pairs = np.minimum(first, second), np.maximum(first, second)
    summed = sparse.csr_array((weights * (first != second), pairs), (count, count))
    summed.eliminate_zeros()
    first, second = np.repeat(np.arange(count), np.diff(summed.indptr)), summed.indices
    fields, sizes = np.bincount(domains, instance.fields * spins, count), np.abs(summed.data)
    loads = np.bincount(first, sizes, count) + np.bincount(second, sizes, count)
    coupled, signs = loads > 0, np.where(fields < 0, -1, 1)
    unit = max(1, math.ceil((loads + np.abs(fields))[coupled].max(initial=0) / LARGEST_FIELD))
    labels = np.cumsum(coupled) - 1
    parts = labels[first], labels[second], summed.data / unit, fields[coupled] / unit
    low, high, rounded, own = (np.asarray(part, np.int32) for part in parts)
    smaller = Instance(low, high, rounded, own, unit, offset=0, energy_scale=1, rounding=0)
    return smaller, np.where(coupled, 0, signs).astype(np.int8)


@kernel
def _rank_doubts(walls: Integers, ranking: Integers, doubts: Integers) -> None:
    """For each word, how high in `ranking` its first set lane stands, from 0 for none."""
    for bond in range(len(walls)):
        for place in range(len(ranking) if walls[bond] else 0):
            if walls[bond] >> ranking[place] & 1:
                doubts[bond] = len(ranking) - place
                break


@kernel
def _join(
    roots: Integers, first: NDArray[np.int32], second: NDArray[np.int32], fewest: int
) -> None:
    """Union-find, which leaves each site pointing at the first site of its domain."""
    domains = len(roots)
    for bond in range(len(first)):
        one, other = _root(roots, int(first[bond])), _root(roots, int(second[bond]))
        if one != other and domains > fewest:
            roots[max(one, other)] = min(one, other)
            domains -= 1
    for site in range(len(roots)):
        roots[site] = roots[roots[site]]


@inline
def _root(roots: Integers, site: int) -> int:
    while roots[site] != site:
        roots[site] = roots[roots[site]]
        site = roots[site]
    return site
