"""A Gibbs curve and its error from tempering's samples, by multiple-histogram reweighting."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate, special

from gibbsga.aliases import Floats
from gibbsga.models.instance import Instance
from gibbsga.thermometer.curve import Curve, beta_nodes, bounded_curve

_LEVELS_PER_RUNG = 8
_BATCHES = 6
# The curve resolves a temperature while its error moves that temperature by less than this.
_RESOLUTION = 0.1


class Estimate(NamedTuple):
    curve: Curve
    error: float  # in energy per spin, at its largest from β = 0 to the coldest rung
    beta_max: float


def estimate_curve(
    instance: Instance, ladder: Floats, samples: NDArray[np.int64], ground: int
) -> Estimate:
    """The curve midway between tempering's two sides; `samples` is (repeat, rung, sample).

    The first quarter of the samples is left out. The truth lies between the sides, which bounds
    the bias, and the scatter of batches in time gives the noise.
    """
    ladder, length = ladder / instance.unit, samples.shape[-1] // (_BATCHES + 2)
    recent = (samples[..., -_BATCHES * length :] - ground) * instance.unit
    parts = recent.reshape(2, -1, len(ladder), _BATCHES, length).transpose(0, 3, 2, 1, 4)
    batches = np.array([[_reweight(ladder, part) for part in side] for side in parts]) / instance.n
    hot, cold = batches.mean(axis=1)
    curve = _join_rungs(instance, ladder, (hot + cold) / 2, ground)
    # The table's nodes can be too far apart for a sharp transition.
    tabulated = interpolate.CubicHermiteSpline(*curve)(ladder) - instance.per_spin(ground)
    bias = np.maximum(np.abs(hot - tabulated), np.abs(cold - tabulated))
    noise = np.sqrt(batches.var(axis=1, ddof=1).sum(axis=0) / _BATCHES) / 2
    error = float(np.hypot(bias, noise)[ladder >= 0].max())
    return Estimate(curve, error, _resolved_until(curve, ladder, bias + 2 * noise))


def _reweight(ladder: Floats, excess: Floats) -> Floats:
    """Each rung's mean energy, from energies above the ground of shape (rung, repeat, sample).

    Each rung borrows its neighbours' samples as far as they overlap, and if they do not, which
    happens on very large instances, it is left with its own mean.
    """
    # Levels are narrowest near the ground state, as the rungs' distributions are.
    count = _LEVELS_PER_RUNG * len(ladder)
    level = (np.sqrt(excess / (excess.max() or 1)) * (count - 1)).astype(np.int64)
    cells = level + count * np.arange(len(ladder))[:, None, None]
    visits = np.bincount(cells.ravel(), minlength=count * len(ladder)).reshape(-1, count)
    filled = visits.any(axis=0)
    visits, sums = visits[:, filled], np.bincount(level.ravel(), excess.ravel(), count)[filled]
    counts = visits.sum(axis=0)
    levels = sums / counts

    # Reweighting two neighbouring rungs to their midpoint gives the ratio of their sums Z.
    half_steps = np.outer(np.diff(ladder) / 2, levels)
    ratios = _log_sums(visits[:-1], -half_steps) - _log_sums(visits[1:], half_steps)
    log_z = np.append(0, np.cumsum(ratios))
    exponents = -np.outer(ladder, levels) - log_z[:, None]
    # The bound keeps exp off its slow path for results that underflow.
    shares = special.softmax(np.maximum(exponents - exponents.max(axis=0), -300), axis=0)
    return (shares * sums).sum(axis=1) / (shares * counts).sum(axis=1)


def _log_sums(counts: NDArray[np.int64], exponents: Floats) -> Floats:
    """ln Σ counts · exp(exponents) along each row. Most counts are 0, and are skipped."""
    terms = exponents + np.log(np.maximum(counts, 1))
    return np.logaddexp.reduce(terms, axis=1, where=counts > 0, initial=-np.inf)


def _join_rungs(instance: Instance, ladder: Floats, excess: Floats, ground: int) -> Curve:
    """A monotone curve through each rung's energy per spin above the ground."""
    beta = beta_nodes(instance.energy_scale)
    # The energy's logarithm is smooth even where it freezes out between two rungs.
    spline = interpolate.PchipInterpolator(ladder, np.log(np.minimum.accumulate(excess)))
    within = np.clip(beta, *ladder[[0, -1]])
    energy, rate = np.exp(spline(within)), spline(within, 1) * (beta == within)
    # Past the coldest rung, a power law joins the curve smoothly to the ground state.
    past, power = beta > ladder[-1], max(1, -ladder[-1] * spline(ladder[-1], 1))
    energy[past] *= (ladder[-1] / beta[past]) ** power
    rate[past] = -power / beta[past]
    floor = instance.per_spin(ground)
    return bounded_curve(beta, floor + energy, rate * energy, floor, floor + energy[0])


def _resolved_until(curve: Curve, ladder: Floats, margins: Floats) -> float:
    """The largest β up to which an error of `margins`, given at the rungs, leaves T resolved."""
    inside = (curve.beta >= 0) & (curve.beta <= (1 - _RESOLUTION) * ladder[-1])
    beta, energy, slope = (part[inside] for part in curve)
    hotter, colder = (
        np.interp(beta / (1 + change), curve.beta, curve.energy)
        for change in (_RESOLUTION, -_RESOLUTION)
    )
    resolved = np.interp(beta, ladder, margins) < np.minimum(hotter - energy, energy - colder)
    # Near β = 0 any error is a large fraction of β, so the count starts where u falls fastest.
    lost = np.logical_or.accumulate(~resolved & (beta >= beta[np.argmin(beta * slope)]))
    return float(beta[resolved & ~lost].max(initial=0))
