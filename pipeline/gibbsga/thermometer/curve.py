"""The Gibbs curve u(β), as a table that is interpolated by cubic Hermite polynomials."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import inline, kernel
from gibbsga.models.instance import Instance
from gibbsga.schema import CURVE_NODES

_STEPS = CURVE_NODES // 2


class Curve(NamedTuple):
    """Energy per spin and du/dβ at ascending β, in the couplings' units.

    The first energy is the curve's ceiling and the last its floor. Beyond them it is constant.
    """

    beta: Floats
    energy: Floats
    slope: Floats


def beta_nodes(energy_scale: float, density: int = 1) -> Floats:
    """Nodes that are even near zero, then 3% apart, out to βE = ±10⁶."""
    return np.sinh(np.linspace(-16, 16, 2 * _STEPS * density + 1)) / (4 * energy_scale)


def bounded_curve(beta: Floats, energy: Floats, slope: Floats, floor: float, top: float) -> Curve:
    """A curve that ends exactly on its bounds, with no rise left in it by rounding."""
    energy = np.minimum.accumulate(np.clip(energy, floor, top))
    energy[0], energy[-1] = top, floor
    return Curve(beta, energy, np.minimum(slope, 0.0))


def chain_curve(instance: Instance) -> Curve:
    """The exact curve of an open chain, whose bonds are independent: −Σ J tanh βJ."""
    beta = beta_nodes(instance.energy_scale)
    sizes, counts = np.unique(np.abs(instance.weights), return_counts=True)
    lowest = -int(counts @ sizes.astype(np.int64))
    bonds = sizes * instance.unit
    excess, variance = np.zeros((2, _STEPS + 1))
    for start in range(0, len(bonds), 256):
        size, count = bonds[start : start + 256], counts[start : start + 256]
        broken = 1 / (1 + np.exp(np.minimum(2 * np.outer(beta[_STEPS:], size), 300)))
        excess += np.einsum("bj,j->b", broken, 2 * count * size / instance.n)
        variance += np.einsum("bj,bj,j->b", broken, 1 - broken, 4 * count * size**2 / instance.n)
    floor, top = instance.per_spin(lowest), instance.per_spin(-lowest)
    energy = np.concatenate([top - excess[:0:-1], floor + excess])
    return bounded_curve(beta, energy, -np.concatenate([variance[:0:-1], variance]), floor, top)


def thermal_averages(levels: Floats, log_weights: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the energy at each β, from a density of states."""
    exponents = log_weights - np.outer(beta, levels)
    # The bound keeps exp off its slow path for results that underflow.
    weights = np.exp(np.maximum(exponents - exponents.max(axis=1, keepdims=True), -300))
    weights /= weights.sum(axis=1, keepdims=True)
    mean = np.einsum("bl,l->b", weights, levels)
    return mean, np.einsum("bl,bl->b", weights, np.square(levels - mean[:, None]))


def matched_beta(curve: Curve, energy: ArrayLike) -> tuple[Floats, Floats]:
    """The β at which the curve has each energy, and −du/dβ there.

    They are +inf and NaN at or below the floor, and −inf and NaN at or above the ceiling.
    """
    energy = np.array(energy, np.float64, order="C")
    beta, variance = np.empty_like(energy), np.empty_like(energy)
    _invert(curve, energy.reshape(-1), beta.reshape(-1), variance.reshape(-1))
    return beta, variance


@inline
def interpolate(curve: Curve, node: int, beta: float) -> tuple[float, float]:
    """u and du/dβ at a β between `node` and the next."""
    width = curve.beta[node + 1] - curve.beta[node]
    chord = (curve.energy[node + 1] - curve.energy[node]) / width
    left, right = curve.slope[node], curve.slope[node + 1]
    square, cube = (3 * chord - 2 * left - right) / width, (left + right - 2 * chord) / width**2
    x = beta - curve.beta[node]
    return (
        curve.energy[node] + x * (left + x * (square + x * cube)),
        left + x * (2 * square + x * 3 * cube),
    )


@kernel
def _invert(curve: Curve, energies: Floats, betas: Floats, variances: Floats) -> None:
    for index in range(len(energies)):
        energy = energies[index]
        if not curve.energy[-1] < energy < curve.energy[0]:
            betas[index] = (curve.energy[0] + curve.energy[-1] - 2 * energy) * math.inf
            variances[index] = math.nan
            continue
        node, after = 0, len(curve.beta) - 1
        while after - node > 1:
            middle = (node + after) // 2
            node, after = (middle, after) if curve.energy[middle] > energy else (node, middle)
        beta, step = curve.beta[node], curve.beta[after] - curve.beta[node]
        for _ in range(36):
            step /= 2
            beta += step * (interpolate(curve, node, beta + step)[0] > energy)
        slope = interpolate(curve, node, beta)[1]
        betas[index], variances[index] = beta, -slope if slope < 0 else math.nan
