"""A Gibbs curve from tempering's samples, by multiple-histogram reweighting."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from gibbsga.aliases import Floats
from gibbsga.models.instance import Instance
from gibbsga.thermometer.curve import Curve, beta_nodes, bounded_curve, thermal_averages

_LEVELS = 1024
# The curve resolves a temperature while its error moves that temperature by less than this.
_RESOLUTION = 0.1


class Estimate(NamedTuple):
    curve: Curve
    error: float  # in energy per spin, at its largest over β ≥ 0
    beta_max: float


def _density_of_states(ladder: Floats, samples: Floats) -> tuple[Floats, Floats]:
    """Levels and their log weights, from energies of shape (rung, sample)."""
    # Reweighting two neighbouring rungs to their midpoint gives the ratio of their sums Z.
    half_steps = np.diff(ladder)[:, None] / 2
    ratios = special.logsumexp(-half_steps * samples[:-1], axis=1)
    ratios -= special.logsumexp(half_steps * samples[1:], axis=1)
    log_z = np.concatenate([[0.0], np.cumsum(ratios)])
    # Groups of equal count are narrow wherever the ladder has put its effort.
    ordered = np.sort(samples, axis=None)
    edges = np.unique(np.linspace(0, len(ordered), _LEVELS + 1).astype(np.int64))
    counts = np.diff(edges)
    levels = np.add.reduceat(ordered, edges[:-1]) / counts
    return levels, np.log(counts) - special.logsumexp(-np.outer(levels, ladder) - log_z, axis=1)


def estimate_curve(
    instance: Instance,
    ladder: Floats,
    samples: NDArray[np.int64],
    ground: int,
    earlier: Curve | None,
) -> Estimate:
    """The mean curve of the repeats in `samples`, which has shape (repeat, rung, sample).

    Its error is the standard error between repeats, or half the change from the `earlier`
    estimate if that is more: repeats that are all still cooling can agree with each other.
    """
    beta, ladder = beta_nodes(instance.energy_scale), ladder / instance.unit
    start = np.searchsorted(beta, 2 * ladder[0])
    stop = np.searchsorted(beta, ladder[-1], "right")
    averages = [
        thermal_averages(*_density_of_states(ladder, excess), beta[start:stop])
        for excess in (samples - ground) * instance.unit
    ]
    means, variances = np.swapaxes(averages, 0, 1) / instance.n
    excess, variance = np.zeros((2, len(beta)))
    excess[start:stop], variance[start:stop] = means.mean(axis=0), variances.mean(axis=0)
    excess[:start] = excess[start]
    if excess[stop - 1] > 0:
        # Past the coldest rung, a power law joins the curve smoothly to the ground state.
        power = beta[stop - 1] * variance[stop - 1] / excess[stop - 1]
        excess[stop:] = excess[stop - 1] * (beta[stop - 1] / beta[stop:]) ** power
        variance[stop:] = power * excess[stop:] / beta[stop:]
    floor = instance.per_spin(ground)
    curve = bounded_curve(beta, floor + excess, -variance, floor, floor + excess[0])

    errors = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    if earlier is not None:
        errors = np.maximum(errors, np.abs(curve.energy - earlier.energy)[start:stop] / 2)
    beta, variance = beta[start:stop], variance[start:stop]
    # Near β = 0 any error is a large fraction of β, so resolution is asked only of the cold side.
    blurred = (errors > _RESOLUTION * beta * variance) & (beta >= beta[np.argmax(beta * variance)])
    beta_max = beta[np.argmax(blurred)] if blurred.any() else beta[-1]
    return Estimate(curve, float(errors[beta >= 0].max()), float(beta_max))
