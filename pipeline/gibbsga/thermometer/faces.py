"""The faces of a graph that is locally flat, such as a square, triangular or honeycomb lattice."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from gibbsga.models.instance import Instance
from gibbsga.thermometer.metropolis import Integers

_LONGEST = 6  # ring that is looked for
_MOST_PATHS = 48  # for each spin. A graph with more is far from flat


def bonds_between_faces(instance: Instance) -> tuple[Integers, Integers]:
    """The bonds that lie in just two faces, and those faces, as (bond, 2).

    The shortest rings count as faces, then longer ones among the bonds that still have a free side.
    Rings of bonds that are left with one are the rims of holes, and of an open lattice.
    """
    first, count = instance.first, len(instance.weights)
    whole = _numbered(instance, np.ones(count, bool))
    bonds, faces = np.zeros((2, 0), np.int64)
    for length in range(3, _LONGEST + 1):
        rings = _rings(_numbered(instance, np.bincount(bonds, minlength=count) < 2), whole, length)
        faces = np.append(faces, len(faces) + np.arange(rings.size) // length)
        bonds = np.append(bonds, rings)
    sides = np.bincount(bonds, minlength=count)
    graph = _numbered(instance, sides < 2)
    parts = csgraph.connected_components(graph)[1]
    no_rings = np.append(parts[np.diff(graph.indptr) != 2], parts[first[sides == 0]])
    rim = (sides == 1) & ~np.isin(parts[first], no_rings)
    faces = np.append(faces, len(faces) + parts[first[rim]])
    bonds = np.append(bonds, np.flatnonzero(rim))
    order = np.argsort(bonds, kind="stable")
    order = order[np.bincount(bonds)[bonds[order]] == 2]
    return bonds[order[::2]], faces[order].reshape(-1, 2)


def _numbered(instance: Instance, kept: NDArray[np.bool_]) -> sparse.csr_array:
    """The kept bonds as a symmetric matrix of their numbers, from 1."""
    pairs = instance.first[kept], instance.second[kept]
    upper = sparse.csr_array((np.flatnonzero(kept) + 1, pairs), (instance.n, instance.n))
    return upper + upper.T


def _rings(graph: sparse.csr_array, whole: sparse.csr_array, length: int) -> Integers:
    """The bonds of each ring of `graph` that no bond of `whole` cuts across, as (ring, length)."""
    paths = np.arange(graph.shape[0])[:, None]
    for step in range(1, length):
        if np.diff(graph.indptr)[paths[:, -1]].sum() > _MOST_PATHS * graph.shape[0]:
            return np.zeros((0, length), np.int64)
        onwards = graph[paths[:, -1]].tocoo()
        paths = np.column_stack([paths[onwards.row], onwards.col])
        # Each ring is found once: from its lowest site, towards the lower neighbour.
        paths = paths[(paths[:, -1] > paths[:, 0]) & (paths[:, -1] != paths[:, max(step - 2, 0)])]
        for earlier in range(step == length - 1, step - 1):
            paths = paths[_entries(whole, paths[:, earlier], paths[:, -1]) == 0]
    paths = paths[paths[:, 1] < paths[:, -1]]
    rings = _entries(graph, paths.ravel(), np.roll(paths, 1, axis=1).ravel()).reshape(-1, length)
    return rings[rings.all(axis=1)] - 1


def _entries(matrix: sparse.csr_array, rows: Integers, columns: Integers) -> Integers:
    # SciPy answers no indices with a matrix.
    return matrix[rows, columns] if len(rows) else rows
