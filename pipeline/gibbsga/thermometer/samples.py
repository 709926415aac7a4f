"""Both thermometers on one set of samples, with 95% intervals.

Each β maximises a likelihood: the Gibbs one, or the pseudo-likelihood. Its interval holds the β at
which that is not far below its maximum, which still gives a bound where the maximum is at infinity.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate, optimize, special

from gibbsga.aliases import Floats
from gibbsga.models.energy.fields import Int32s
from gibbsga.models.genomes import pack
from gibbsga.models.instance import Instance
from gibbsga.thermometer.curve import beta_nodes
from gibbsga.thermometer.local import pooled_beta, stabilities_of
from gibbsga.thermometer.reading import Thermometer

_SPINS_AT_ONCE = 2**20
_ALLOWED_LOSS = special.ndtri(0.975) ** 2 / 2  # of log-likelihood, for independent samples
_THEORY_COUNTS_AS = 5  # samples, in a variance that few samples would leave uncertain

type Bounded = tuple[float, float, float]  # a value, and the ends of its interval


class Readings(NamedTuple):
    """Energies are per spin."""

    energy_mean: float
    energy_min: float
    beta_matched: Bounded
    beta_local: Bounded
    variance_ratio: Bounded
    effective_samples: float


def read_samples(
    instance: Instance,
    thermometer: Thermometer,
    curve_error: float,
    spins: NDArray[np.int8],
    counts: Floats,
) -> Readings:
    """From configurations of ±1, of shape (row, n), of which each occurred `counts` times."""
    n, size, curve = instance.n, counts.sum(), thermometer.curve
    x = stabilities_of(instance, pack(spins))
    totals = (
        -(
            x.sum(axis=1, dtype=np.int64)
            + np.einsum("ri,i->r", spins, instance.fields, dtype=np.int64)
        )
        // 2
    )
    mean = totals[0] + np.average(totals - totals[0], weights=counts)  # exact if all are equal
    deviations, energy = (totals - mean) * instance.unit, instance.per_spin(mean)
    variance = counts @ deviations**2 / (size - 1) / n if size > 1 else math.nan
    match = thermometer.match(np.array([energy]), variance)
    beta = match["beta_matched"].item()
    ratio = _variance_ratio(match["variance_ratio"].item(), deviations, counts)

    # Relatives vary less than a Gibbs sample does. What is lacking is their correlation.
    effective = size / (1 + (size - 1) * (1 - ratio[2])) if ratio[2] < 1 else size
    above = curve.energy - np.clip(energy, curve.energy[-1], curve.energy[0])
    score = interpolate.CubicHermiteSpline(curve.beta, above, curve.slope)
    top = np.clip(beta, curve.beta[0], curve.beta[-1])
    # How many times more the mean energy scatters than that of so many Gibbs samples.
    excess = _pooled(ratio[0], 1, effective)
    if math.isfinite(beta) and (gibbs_variance := -score(top, nu=1)) > 0:
        excess += effective * n * curve_error**2 / gibbs_variance
    matched = _interval(
        lambda other: effective * n * score.integrate(other, top) / excess, beta, instance
    )
    local = _local(instance, x, counts, effective)
    return Readings(energy, instance.per_spin(totals.min()), matched, local, ratio, effective)


def _variance_ratio(ratio: float, deviations: Floats, counts: Floats) -> Bounded:
    """A χ² interval, with fewer degrees of freedom the heavier the energies' tails are."""
    if not ratio > 0:
        return ratio, ratio, ratio
    size, squares = counts.sum(), (deviations / np.abs(deviations).max()) ** 2
    kurtosis = size * (counts @ squares**2) / (counts @ squares) ** 2
    freedom = (size - 1) * 2 / (max(kurtosis, 3) - 1)
    low, high = ratio * freedom / special.chdtri(freedom, [0.025, 0.975])
    return ratio, low, high


def _pooled(measured: float, theory: float, size: float) -> float:
    if math.isnan(measured):
        return theory
    return ((size - 1) * measured + _THEORY_COUNTS_AS * theory) / (size - 1 + _THEORY_COUNTS_AS)


def _local(instance: Instance, stabilities: Int32s, counts: Floats, effective: float) -> Bounded:
    x, shares = _histogram(stabilities, counts)
    if not len(x):  # no flip changes any energy
        return math.nan, -math.inf, math.inf
    x, beta = x * instance.unit, pooled_beta(instance, stabilities, counts)

    # Each bond enters the likelihoods of both its spins, so the score varies about twice as much
    # as the curvature says. The samples themselves say how much.
    measured = math.nan
    if math.isfinite(beta) and counts.sum() > 1:
        parts = (stabilities[rows] * np.float64(instance.unit) for rows in _blocks(stabilities))
        scores = np.concatenate([_score(part, beta).sum(axis=1) for part in parts])
        curvature = shares @ (_score(x, beta) * _score(x, -beta))
        measured = float(counts @ scores**2 / (counts.sum() - 1) / curvature)
    weight = effective / _pooled(measured, 2, effective)
    best = special.log_expit(2 * beta * x)
    return _interval(
        lambda other: weight * shares @ (best - special.log_expit(2 * other * x)), beta, instance
    )


def _score(x: Floats, beta: float) -> Floats:
    """x (1 − tanh βx)"""
    return 2 * x * special.expit(-2 * beta * x)


def _blocks(stabilities: Int32s) -> Iterator[slice]:
    step = max(_SPINS_AT_ONCE // stabilities.shape[1], 1)
    return (slice(start, start + step) for start in range(0, len(stabilities), step))


def _histogram(stabilities: Int32s, counts: Floats) -> tuple[Floats, Floats]:
    """The values of x other than 0, and how many of each a sample has on average.

    Values within 0.2% share a bin and stand at its mean, so that a bound costs no pass over all.
    """
    shares, sums = np.zeros((2, 2**18))
    for rows in _blocks(stabilities):
        x = stabilities[rows].ravel()
        bins = x.astype(np.float32).view(np.uint32) >> 14  # the sign, the exponent and nine bits
        weights = np.repeat(counts[rows], stabilities.shape[1])
        shares += np.bincount(bins, weights, len(shares))
        sums += np.bincount(bins, weights * x, len(sums))
    used = sums != 0
    return sums[used] / shares[used], shares[used] / counts.sum()


def _interval(loss: Callable[[float], float], beta: float, instance: Instance) -> Bounded:
    """From the log-likelihood that is lost on moving from `beta` to another value."""
    ends = beta_nodes(instance.energy_scale)[[0, -1]]
    start, precision = np.clip(beta, *ends), 1e-10 / instance.energy_scale
    low, high = (
        optimize.brentq(lambda other: loss(other) - _ALLOWED_LOSS, start, end, xtol=precision)
        if loss(start) < _ALLOWED_LOSS < loss(end)
        else end * math.inf
        for end in ends
    )
    return beta, low, high
