"""Both thermometers on one set of samples, with 95% intervals.

Each β maximises a likelihood: the Gibbs one, or the pseudo-likelihood. Its interval holds the β at
which that is not far below its maximum, which still gives a bound where the maximum is at infinity.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate, optimize, special

from gibbsga.aliases import Floats
from gibbsga.models.instance import Instance
from gibbsga.thermometer.reading import Thermometer

_SPINS_AT_ONCE = 2**20
_ALLOWED_LOSS = special.ndtri(0.975) ** 2 / 2  # of log-likelihood, for independent samples
_THEORY_COUNTS_AS = 5  # samples, in a variance that few samples would leave uncertain
_FARTHEST = 16.0  # asinh(4βE) at a curve's ends


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Readings(NamedTuple):
    energy_mean: float  # per spin
    beta_matched: Estimate
    beta_local: Estimate
    variance_ratio: Estimate
    effective_samples: float


def read_samples(
    instance: Instance,
    thermometer: Thermometer,
    curve_error: float,
    spins: NDArray[np.int8],
    counts: Floats,
) -> Readings:
    """From configurations of ±1, of shape (row, n), of which each occurred `counts` times."""
    n, size = instance.n, counts.sum()
    totals = np.concatenate(
        [-(x.sum(axis=1) + part @ instance.fields.astype(np.int64)) // 2 for part, x in _stabilities(instance, spins)]
    )
    mean = totals[0] + np.average(totals - totals[0], weights=counts)  # exact if all are equal
    deviations = (totals - mean) * instance.unit
    variance = counts @ deviations**2 / (size - 1) / n if size > 1 else math.nan
    energy = instance.per_spin(mean)
    match = thermometer.match(np.array([energy]), 1.0)
    beta, per_variance = match["beta_matched"].item(), match["variance_ratio"].item()
    ratio = _variance_ratio(variance * per_variance, deviations, counts)

    # Relatives vary less than a Gibbs sample does. What is lacking is their correlation.
    effective = size / (1 + (size - 1) * (1 - ratio.high)) if ratio.high < 1 else size
    excess = _pooled(ratio.value, 1, effective)
    excess += effective * n * curve_error**2 * np.nan_to_num(per_variance)
    curve = thermometer.curve
    above = curve.energy - np.clip(energy, curve.energy[-1], curve.energy[0])
    score = interpolate.CubicHermiteSpline(curve.beta, above, curve.slope)
    top = np.clip(beta, curve.beta[0], curve.beta[-1])
    matched = _interval(
        lambda other: effective * n * score.integrate(other, top) / excess, beta, instance
    )
    return Readings(energy, matched, _local(instance, spins, counts, effective), ratio, effective)


def _stabilities(
    instance: Instance, spins: NDArray[np.int8]
) -> Iterator[tuple[NDArray[np.int8], NDArray[np.int32]]]:
    """Block by block, the spins and their x = s_i (Σ_j J_ij s_j + h_i), as integers."""
    for part in np.array_split(spins, -(-spins.size // _SPINS_AT_ONCE)):
        yield part, part * (part @ instance.matrix + instance.fields)


def _variance_ratio(ratio: float, deviations: Floats, counts: Floats) -> Estimate:
    """A χ² interval, with fewer degrees of freedom the heavier the energies' tails are."""
    if not ratio > 0:
        return Estimate(ratio, ratio, ratio)
    size, squares = counts.sum(), (deviations / np.abs(deviations).max()) ** 2
    kurtosis = size * (counts @ squares**2) / (counts @ squares) ** 2
    freedom = (size - 1) * 2 / (max(kurtosis, 3) - 1)
    return Estimate(ratio, *(ratio * freedom / special.chdtri(freedom, [0.025, 0.975])))


def _pooled(measured: float, theory: float, size: float) -> float:
    if math.isnan(measured):
        return theory
    return ((size - 1) * measured + _THEORY_COUNTS_AS * theory) / (size - 1 + _THEORY_COUNTS_AS)


def _local(instance: Instance, spins: NDArray[np.int8], counts: Floats, effective: float) -> Estimate:
    """`local_beta` in double precision, for rows with counts and in any number."""
    x, shares = _histogram(instance, spins, counts)
    if not len(x):
        return Estimate(math.nan, -math.inf, math.inf)
    ends = _beta_at(np.array([-_FARTHEST, _FARTHEST]), instance)
    signs = np.sign([shares @ _score(x, end) for end in ends])
    if (x > 0).all() or (x < 0).all() or signs[0] == signs[1]:
        beta = math.copysign(math.inf, shares @ x)
    else:
        beta = _root(lambda beta: shares @ _score(x, beta), -_FARTHEST, _FARTHEST, instance)

    # Each bond enters the likelihoods of both its spins, so the score varies about twice as much
    # as the curvature says. The samples themselves say how much.
    measured, top = math.nan, np.clip(beta, *ends)
    if math.isfinite(beta) and counts.sum() > 1:
        blocks = (part * instance.unit for _, part in _stabilities(instance, spins))
        scores = np.concatenate([_score(block, beta).sum(axis=1) for block in blocks])
        curvature = shares @ (_score(x, beta) * _score(x, -beta))
        measured = counts @ scores**2 / (counts.sum() - 1) / curvature
    weight = effective / _pooled(measured, 2, effective)
    best = special.log_expit(2 * top * x)
    return _interval(
        lambda other: weight * shares @ (best - special.log_expit(2 * other * x)), beta, instance
    )


def _score(x: Floats, beta: float) -> Floats:
    """x (1 − tanh βx)"""
    return 2 * x * special.expit(-2 * beta * x)


def _histogram(instance: Instance, spins: NDArray[np.int8], counts: Floats) -> tuple[Floats, Floats]:
    """The values of x other than 0, and how many of each a sample has on average.

    Values within 0.2% share a bin and stand at its mean, which moves β by under 10⁻⁶.
    """
    shares, sums = np.zeros((2, 2**18))
    start = 0
    for _, x in _stabilities(instance, spins):
        bins = (x.astype(np.float32).view(np.uint32) >> 14).ravel()  # sign, exponent and nine bits
        weights = np.repeat(counts[start : start + len(x)], instance.n)
        shares += np.bincount(bins, weights, len(shares))
        sums += np.bincount(bins, weights * x.ravel(), len(sums))
        start += len(x)
    used = sums != 0
    return instance.unit * sums[used] / shares[used], shares[used] / counts.sum()


def _interval(loss: Callable[[float], float], beta: float, instance: Instance) -> Estimate:
    """From the log-likelihood that is lost on moving from `beta` to another value."""
    middle = np.clip(np.arcsinh(4 * instance.energy_scale * beta), -_FARTHEST, _FARTHEST)
    bounds = (
        _root(lambda other: loss(other) - _ALLOWED_LOSS, middle, end, instance)
        if loss(_beta_at(end, instance)) > _ALLOWED_LOSS
        else end * math.inf
        for end in (-_FARTHEST, _FARTHEST)
    )
    return Estimate(beta, *bounds)


def _root(function: Callable[[float], float], start: float, end: float, instance: Instance) -> float:
    place = optimize.brentq(lambda place: function(_beta_at(place, instance)), start, end)
    return float(_beta_at(place, instance))


def _beta_at(place: Any, instance: Instance) -> Any:
    return np.sinh(place) / (4 * instance.energy_scale)
