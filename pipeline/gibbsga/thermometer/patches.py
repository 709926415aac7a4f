"""Solving large planar patches of a graph exactly, with the spins outside them held together.

With ±J couplings, a lower state may lie across a wide plain of equal ones, which annealing does not
cross. On a planar graph without fields, the broken bonds of a ground state are a minimum-weight
matching of the frustrated faces, however far it lies.
"""

from typing import NamedTuple

import networkx
import numpy as np
import pymatching
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance
from gibbsga.thermometer.metropolis import Integers, Spins

_PATCHES = 8
_SHARE = 0.45  # of the spins. On a square torus, a larger ball would meet itself


class Patch(NamedTuple):
    nodes: Integers  # each spin's node: its own inside the patch, and one for each part outside
    bonds: Integers  # those that join two nodes
    edges: Integers  # for each of these, the edge that it adds to
    ends: Integers  # (2, edge)
    faces: sparse.csc_array  # (face, edge)


def planar_patches(instance: Instance, checkpoint: Checkpoint) -> list[Patch]:
    """Balls around sites that lie far apart; none if the first is not planar."""
    graph, patches = abs(instance.matrix), list[Patch]()
    nearest = np.full(instance.n, np.inf)
    centre = seed_from("patches", instance.checksum) % instance.n
    while len(patches) < _PATCHES:
        checkpoint()
        distances = csgraph.dijkstra(graph, indices=centre, unweighted=True)
        inside = np.zeros(instance.n, bool)
        inside[np.argsort(distances, kind="stable")[: int(_SHARE * instance.n)]] = True
        if (patch := _embed(instance, inside)) is None:
            break
        patches.append(patch)
        nearest = np.minimum(nearest, distances)
        centre = int(nearest.argmax())
    return patches


def _embed(instance: Instance, inside: NDArray[np.bool_]) -> Patch | None:
    outer = ~(inside[instance.first] | inside[instance.second])
    pairs = instance.first[outer], instance.second[outer]
    joined = sparse.coo_array((np.ones(outer.sum()), pairs), (instance.n, instance.n))
    nodes = csgraph.connected_components(joined, directed=False)[1]
    bonds = np.flatnonzero(~outer)
    linked = np.sort([nodes[instance.first[bonds]], nodes[instance.second[bonds]]], axis=0)
    ends, edges = np.unique(linked.astype(np.int64), axis=1, return_inverse=True)
    numbers = {pair: edge for edge, pair in enumerate(map(tuple, ends.T.tolist()))}
    is_planar, embedding = networkx.check_planarity(networkx.Graph(list(numbers)))
    if not (is_planar and numbers):
        return None
    sides: list[tuple[int, int]] = []  # a face, and an edge around it
    seen: set[tuple[int, int]] = set()
    for face, half_edge in enumerate(embedding.edges):
        if half_edge not in seen:
            corners = embedding.traverse_face(*half_edge, seen)
            around = zip(corners, corners[1:] + corners[:1], strict=True)
            sides += [(face, numbers[min(pair), max(pair)]) for pair in around]
    rows, columns = np.transpose(sides)
    rows = np.unique(rows, return_inverse=True)[1]
    faces = sparse.csc_array((np.ones(len(rows), np.uint8), (rows, columns)))
    faces.data %= 2  # a bridge has one face on both sides, and is never broken
    faces.eliminate_zeros()
    return Patch(nodes, bonds, edges.ravel(), ends, faces)


def polish(instance: Instance, patches: list[Patch], checkpoint: Checkpoint, spins: Spins) -> Spins:
    """Solve the patches in turn, until none has lowered the energy for two rounds."""
    lowest, idle, turn = int(instance.integer_energy(spins)), 0, 0
    while idle < 2 * len(patches):
        checkpoint()
        solved = _solve(instance, patches[turn % len(patches)], spins)
        energy, idle, turn = int(instance.integer_energy(solved)), idle + 1, turn + 1
        if energy < lowest:
            idle = 0
        if energy <= lowest:  # the matching rounds its weights, so it could be a little higher
            spins, lowest = solved, energy
    return spins


def _solve(instance: Instance, patch: Patch, spins: Spins) -> Spins:
    products = spins[instance.first[patch.bonds]] * spins[instance.second[patch.bonds]]
    weights = np.bincount(patch.edges, instance.weights[patch.bonds] * products)
    matching = pymatching.Matching(patch.faces, weights=np.abs(weights) / np.abs(weights).max())
    broken = matching.decode(patch.faces @ (weights < 0) % 2)
    # Each node stands twice, flipped and not. An edge that is cut joins a copy to the other kind.
    count, cut = int(patch.nodes.max()) + 1, (weights < 0) != broken
    first, second = patch.ends
    pairs = np.append(first, first + count), np.append(second + count * cut, second + count * ~cut)
    cover = sparse.coo_array((np.ones(len(pairs[0])), pairs), (2 * count, 2 * count))
    parts = csgraph.connected_components(cover, directed=False)[1]
    return np.where((parts[:count] > parts[count:])[patch.nodes], -spins, spins)
