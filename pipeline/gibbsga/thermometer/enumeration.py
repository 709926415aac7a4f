"""Every configuration of a small instance."""

import numpy as np
from numpy.typing import NDArray

from gibbsga.models.instance import Instance
from gibbsga.thermometer.curve import Curve, beta_nodes, bounded_curve, thermal_averages

_BINS = 4096


def all_energies(instance: Instance) -> NDArray[np.int64]:
    """The integer energy of each configuration, in which spin i is −1 if bit i is set."""
    matrix = instance.padded_matrix
    energies = np.zeros(1, np.int64)
    for site in range(instance.n):
        field = instance.fields[site : site + 1].astype(np.int64)
        for coupling in matrix[site, :site]:
            field = np.concatenate([field + coupling, field - coupling])
        energies = np.concatenate([energies - field, energies + field])
    return energies


def configuration(index: int, n: int) -> NDArray[np.int8]:
    return (1 - 2 * (index >> np.arange(n) & 1)).astype(np.int8)


def enumerated_curve(instance: Instance, energies: NDArray[np.int64]) -> Curve:
    """Levels that share one of 4096 bins act as their mean, which moves u by about 10⁻⁶ E."""
    lowest, highest = int(energies.min()), int(energies.max())
    excess = energies - lowest
    # The two ends have bins to themselves.
    bins = -(-excess * _BINS // (highest - lowest)) + (energies == highest)
    counts = np.bincount(bins)
    filled = counts > 0
    levels = np.bincount(bins, excess)[filled] / counts[filled] * instance.unit
    beta = beta_nodes(instance.energy_scale)
    mean, variance = thermal_averages(levels, np.log(counts[filled]), beta)
    floor, top = instance.per_spin(lowest), instance.per_spin(highest)
    return bounded_curve(beta, floor + mean / instance.n, -variance / instance.n, floor, top)
