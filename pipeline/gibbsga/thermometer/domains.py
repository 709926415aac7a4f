"""Joining the good regions of several configurations of a sparse instance.

A large lattice has found its ground state in most places in some replica or other, long before any
one replica has found it everywhere.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from gibbsga.models.instance import Instance


def adopt_domains(
    instance: Instance, spins: NDArray[np.int8], other: NDArray[np.int8]
) -> NDArray[np.int8]:
    """`spins`, taking over each connected domain where `other` differs, unless it costs energy.

    No bond joins two such domains, so their costs are independent.
    """
    first, second, n = instance.first, instance.second, instance.n
    differ = spins != other
    inside, border = differ[first] & differ[second], differ[first] != differ[second]
    graph = sparse.coo_array((inside[inside], (first[inside], second[inside])), (n, n))
    domains = csgraph.connected_components(graph, directed=False)[1]
    first, second = first[border], second[border]
    bonds = instance.weights[border] * spins[first] * spins[second]
    costs = np.bincount(domains[np.where(differ[first], first, second)], bonds, n)
    costs = costs + np.bincount(domains, instance.fields * spins, n)
    return np.where(differ & (costs[domains] <= 0), other, spins)
