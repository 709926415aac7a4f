"""Which spins are coupled, for each kind of generated model."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from gibbsga.aliases import Floats

type Pairs = tuple[NDArray[np.intp], ...]


def uniforms(random: np.random.PCG64, count: int) -> Floats:
    """In (0, 1). NumPy promises the raw words of PCG64 across its versions, but no variates."""
    return ((random.random_raw(count) >> 12) + 0.5) * 2.0**-52


def graph_pairs(kind: str, shape: tuple[int, ...], degree: float, random: np.random.PCG64) -> Pairs:
    """Each pair once. Only "regular" and "diluted" have a degree, and draw from `random`."""
    n = math.prod(shape)
    match kind:
        case "chain":
            return np.arange(n - 1), np.arange(1, n)
        case "sk":
            return np.triu_indices(n, 1)
        case "lattice":
            return _lattice_pairs(shape)
        case "regular":
            return _regular_pairs(n, int(degree), random)
        case "diluted":
            return _diluted_pairs(n, degree, random)
    raise ValueError(f"no graph is called {kind!r}")


def _lattice_pairs(shape: tuple[int, ...]) -> Pairs:
    """Each site and its next neighbour along every axis. Sides are 3 or more, so none repeats."""
    sites = np.arange(math.prod(shape)).reshape(shape)
    neighbours = [np.roll(sites, -1, axis).ravel() for axis in range(len(shape))]
    return np.tile(sites.ravel(), len(shape)), np.concatenate(neighbours)


def _regular_pairs(n: int, degree: int, random: np.random.PCG64) -> Pairs:
    """Give each spin `degree` ends, pair them at random, and pair loops and repeats again.

    This is uniform over the regular graphs in the limit of large n.
    """
    if 2 * degree >= n:  # the complement has fewer repeats to mend
        absent = np.zeros((n, n), bool)
        absent[_regular_pairs(n, n - 1 - degree, random)] = True
        return np.nonzero(np.triu(~absent, 1))
    pairs, loose = np.empty(0, np.intp), np.repeat(np.arange(n), degree)
    while len(loose):
        ends = np.sort(
            loose[np.argsort(uniforms(random, len(loose)), kind="stable")].reshape(-1, 2)
        )
        drawn = ends[:, 0] * n + ends[:, 1]
        fresh = np.zeros(len(drawn), bool)
        fresh[np.unique(drawn, return_index=True)[1]] = True
        fresh &= (ends[:, 0] != ends[:, 1]) & ~np.isin(drawn, pairs)
        pairs, loose = np.append(pairs, drawn[fresh]), ends[~fresh].ravel()
        if len(pairs) and not fresh.any():  # the loose ends may be unable to pair among themselves
            opened = int(uniforms(random, 1)[0] * len(pairs))
            pairs, loose = np.delete(pairs, opened), np.append(loose, divmod(pairs[opened], n))
    return np.divmod(pairs, n)


def _diluted_pairs(n: int, degree: float, random: np.random.PCG64) -> Pairs:
    """Viana and Bray's graph: each pair on its own, with the probability degree/(n − 1)."""
    count, log_absent = math.comb(n, 2), special.log1p(-degree / (n - 1))
    chosen = np.array([-1])
    while chosen[-1] < count:  # the gaps between chosen pairs are geometric
        gaps = special.log1p(-uniforms(random, int(n * degree / 4) + 16)) / log_absent
        chosen = np.append(chosen, chosen[-1] + np.cumsum(gaps.astype(np.intp) + 1))
    chosen = chosen[1 : np.searchsorted(chosen, count)]
    row_starts = np.arange(n) * np.arange(-1, n - 1) // 2
    high = np.searchsorted(row_starts, chosen, side="right") - 1
    return chosen - row_starts[high], high
