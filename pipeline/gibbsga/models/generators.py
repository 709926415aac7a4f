"""The generated models: the chain, Sherrington-Kirkpatrick (SK) and Edwards-Anderson lattices."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance, make_instance

Shape = tuple[int, ...]
Pairs = tuple[NDArray[np.intp], ...]


def _chain_pairs(shape: Shape) -> Pairs:
    return np.arange(shape[0] - 1), np.arange(1, shape[0])


def _all_pairs(shape: Shape) -> Pairs:
    return np.triu_indices(shape[0], 1)


def _lattice_pairs(shape: Shape) -> Pairs:
    """Each site and its next neighbour along every axis. Sides are 3 or more, so none repeats."""
    sites = np.arange(math.prod(shape)).reshape(shape)
    neighbours = [np.roll(sites, -1, axis).ravel() for axis in range(len(shape))]
    return np.tile(sites.ravel(), len(shape)), np.concatenate(neighbours)


_PAIRS: dict[str, Callable[[Shape], Pairs]] = {
    "chain": _chain_pairs,
    "sk": _all_pairs,
    "lattice": _lattice_pairs,
}


def generate_instance(
    kind: str,
    shape: Shape,
    *,
    j0: float = 0.0,
    j: float = 1.0,
    couplings: str = "gaussian",
    root_seed: int = 0,
    disorder: int = 0,
) -> Instance:
    """One disorder sample. `shape` is (n,) for the chain and SK.

    The noise does not depend on j0 and j, so scaling both gives the same instance in other units.
    """
    n = math.prod(shape)
    first, second = _PAIRS[kind](shape)
    seed = seed_from("instance", kind, *shape, couplings, root_seed, disorder)
    # NumPy promises the raw words of PCG64 across its versions, but not its normal variates.
    words = np.random.PCG64(seed % 2**64).random_raw(len(first))
    uniform = ((words >> 12) + 0.5) * 2.0**-52
    noise = special.ndtri(uniform) if couplings == "gaussian" else np.sign(uniform - 0.5)
    mean, deviation = (j0 / n, j / math.sqrt(n)) if kind == "sk" else (j0, j)
    values = mean + deviation * noise
    return make_instance(first, second, values, np.zeros(n), energy_scale=math.hypot(j0, j))
