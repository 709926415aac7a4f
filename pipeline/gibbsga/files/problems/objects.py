"""Problems in memory. dimod and networkx are never imported: whoever has their objects has."""

import numbers
import sys
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from gibbsga.errors import InputError
from gibbsga.files.problems.entries import Declaration, Entries, check_size
from gibbsga.files.problems.matrices import matrix_entries

_FIELD_NAMES = {"h", "bias", "field", "linear"}


def object_entries(source: Any) -> Entries:
    if _is_a(source, "dimod", "BinaryQuadraticModel"):
        return _model_entries(source)
    if _is_a(source, "networkx", "Graph"):
        return _graph_entries(source)
    if isinstance(source, np.ndarray) or sparse.issparse(source):
        return matrix_entries(source)
    if isinstance(source, list | tuple):
        try:
            matrix = np.array(source)
        except ValueError:
            raise InputError("has rows of unequal length; give a square matrix") from None
        return matrix_entries(matrix)
    raise InputError(
        f"is of the type {type(source).__name__}; give a NumPy or SciPy matrix, a dimod "
        "BinaryQuadraticModel or a networkx graph"
    )


def _is_a(source: Any, package: str, name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(package), name, ()))


def _in_order(labels: Iterable[Hashable]) -> list[Any]:
    """Whole numbers ascend, as in a file. Other labels keep their order."""
    listed: list[Any] = list(labels)
    whole = all(isinstance(label, numbers.Integral) for label in listed)
    return sorted(map(int, listed)) if whole else listed


def _model_entries(model: Any) -> Entries:
    check_size(model.num_variables, model.num_interactions)
    labels = _in_order(model.variables)
    linear, (first, second, quadratic), offset = model.to_numpy_vectors(labels)
    own, vartype = np.arange(len(labels)), model.vartype.name
    return Entries(
        labels,
        np.concatenate([own, first]).astype(np.int32),
        np.concatenate([own, second]).astype(np.int32),
        np.concatenate([linear, quadratic]).astype(np.float64),
        declaration=Declaration(
            "qubo" if vartype == "BINARY" else "ising-plus", f"is a dimod model of {vartype}"
        ),
        offset=float(offset),
    )


def _graph_entries(graph: Any) -> Entries:
    """Parallel edges add up, and a directed graph is its adjacency matrix, as in networkx."""
    check_size(graph.number_of_nodes(), graph.number_of_edges())
    for node, attributes in graph.nodes(data=True):
        for name in attributes.keys() & _FIELD_NAMES:
            raise InputError(
                f"node {node!r:.60} has the attribute {name!r}, which is not read; give a field "
                "as the weight of a self-loop, or remove it"
            )
    labels = _in_order(graph)
    places = {label: place for place, label in enumerate(labels)}
    edges = np.fromiter(
        ((places[u], places[v], _weight(u, v, data)) for u, v, data in graph.edges(data=True)),
        "i4, i4, f8",
    )
    ends = edges["f0"], edges["f1"]
    if not graph.is_directed():
        ends = np.minimum(*ends), np.maximum(*ends)
    summed = sparse.csr_array((edges["f2"], ends), (len(labels),) * 2).tocoo()
    return Entries(labels, summed.row, summed.col, summed.data, is_matrix=graph.is_directed())


def _weight(u: Hashable, v: Hashable, attributes: dict[str, Any]) -> float:
    if isinstance(weight := attributes.get("weight"), numbers.Real):
        return float(weight)
    if weight is not None or any(isinstance(value, numbers.Real) for value in attributes.values()):
        raise InputError(
            f"edge {(u, v)!r:.60} has {attributes!r:.60}; give its value as a number named "
            "'weight', or no number for a weight of 1"
        )
    return 1.0
