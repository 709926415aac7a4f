"""Solving large planar patches of a graph exactly, with the spins outside them held together.

With ±J couplings, a lower state may lie across a wide plain of equal ones, which annealing does not
cross. On a planar graph without fields, the broken bonds of a ground state are a minimum-weight
matching of the frustrated faces, however far it lies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance
from gibbsga.thermometer.blossom import cheapest_matching
from gibbsga.thermometer.faces import bonds_between_faces
from gibbsga.thermometer.metropolis import Integers, Spins

_PATCHES = 8
_SHARE = 0.45  # of the spins. On a square torus, a larger ball would meet itself
_MOST_SIDES = 6


class Patch(NamedTuple):
    nodes: Integers  # each spin's node, which it shares with those that it is held to
    bonds: Integers  # those that may change
    faces: Integers  # on either side of each of these, and then of each seam


def planar_patches(instance: Instance, checkpoint: Checkpoint) -> list[Patch]:
    """Balls around sites that lie far apart, those that are planar."""
    graph, patches = abs(instance.matrix), list[Patch]()
    bonds, faces = bonds_between_faces(instance)
    nearest = np.full(instance.n, np.inf)
    centre = seed_from("patches", instance.checksum) % instance.n
    for _ in range(_PATCHES):
        checkpoint()
        distances = csgraph.dijkstra(graph, indices=centre, unweighted=True)
        inside = np.zeros(instance.n, bool)
        inside[np.argsort(distances, kind="stable")[: int(_SHARE * instance.n)]] = True
        free = inside[instance.first[bonds]] | inside[instance.second[bonds]]
        if (patch := _flat_patch(instance, bonds[free], faces[free])) is not None:
            patches.append(patch)
        nearest = np.minimum(nearest, distances)
        centre = int(np.nan_to_num(nearest, posinf=0).argmax())  # never a loose spin
    return patches


def _flat_patch(instance: Instance, bonds: Integers, faces: Integers) -> Patch | None:
    pairs = np.array([instance.first, instance.second], np.int64)
    nodes = _parts(np.delete(pairs, bonds, axis=1), instance.n)
    numbers, faces = np.unique(faces, return_inverse=True)
    # Euler's formula: every loop through the faces must be the wall of some domain.
    domains = nodes.max() - _parts(pairs, instance.n).max()
    loops = len(bonds) - len(numbers) + _parts(faces.T, len(numbers)).max(initial=-1) + 1
    is_flat = domains == loops > _SHARE * instance.n / 2
    return Patch(nodes, bonds, _in_pieces(faces.ravel())) if is_flat else None


def _in_pieces(faces: Integers) -> Integers:
    """Divide long faces by seams, which cost nothing: a face's work is the square of its sides."""
    order = np.argsort(faces, kind="stable")
    places = np.arange(len(faces)) - np.searchsorted(faces[order], faces[order])
    pieces = np.cumsum(places % _MOST_SIDES == 0) - 1
    seams = pieces[(places % _MOST_SIDES == 0) & (places > 0)]
    return np.vstack([pieces[np.argsort(order)].reshape(-1, 2), np.transpose([seams - 1, seams])])


def _parts(pairs: Integers, count: int) -> Integers:
    joined = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    return csgraph.connected_components(joined, directed=False)[1]


def polish(instance: Instance, patches: list[Patch], checkpoint: Checkpoint, spins: Spins) -> Spins:
    """Solve the patches in turn, until none has lowered the energy for two rounds."""
    lowest, idle, turn = int(instance.integer_energy(spins)), 0, 0
    while idle < 2 * len(patches):
        checkpoint()
        spins = _solve(instance, patches[turn % len(patches)], spins)
        energy, turn = int(instance.integer_energy(spins)), turn + 1
        lowest, idle = energy, 0 if energy < lowest else idle + 1
    return spins


def _solve(instance: Instance, patch: Patch, spins: Spins) -> Spins:
    first, second = instance.first[patch.bonds], instance.second[patch.bonds]
    weights = instance.weights[patch.bonds].astype(np.int64) * spins[first] * spins[second]
    weights = np.pad(weights, (0, len(patch.faces) - len(weights)))
    frustrated = np.bincount(patch.faces.ravel(), np.repeat(weights < 0, 2)) % 2 == 1
    cut = ((weights < 0) != _cheapest_join(patch.faces, np.abs(weights), frustrated))[: len(first)]
    # Each node stands twice, flipped and not. A bond that is cut joins a copy to the other kind.
    count, one, other = int(patch.nodes.max()) + 1, patch.nodes[first], patch.nodes[second]
    pairs = np.block([[one, one + count], [other + count * cut, other + count * ~cut]])
    parts = _parts(pairs, 2 * count)
    return np.where((parts[:count] > parts[count:])[patch.nodes], -spins, spins)


def _cheapest_join(ends: Integers, costs: Integers, odd: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cheapest set of edges that has an odd number of ends at just the `odd` vertices.

    Each end becomes a port, and an odd vertex has one more. An edge that is left out matches its
    own two ports, and the others pair up within their vertex, as in Kasteleyn's cities.
    """
    homes = np.append(ends, np.flatnonzero(odd))
    prices = np.append(np.repeat(costs, 2), np.zeros(odd.sum(), np.int64))
    cities = sparse.csr_array((np.ones(len(homes)), (np.arange(len(homes)), homes)))
    within = np.transpose(sparse.triu(cities @ cities.T, 1).coords)
    edges = np.concatenate([np.arange(ends.size).reshape(-1, 2), within])
    prices = np.append(np.zeros_like(costs), prices[within].sum(axis=1))
    return ~cheapest_matching(edges, prices, len(homes), len(costs))[: len(costs)]
