"""An ensemble's mean curves, in the rows that give every statistic of them an interval."""

import math
from typing import Any

import numpy as np

from gibbsga.aliases import Floats, Mask
from gibbsga.analysis.ensembles import Ensemble
from gibbsga.analysis.quantities import COLDEST, from_angle
from gibbsga.analysis.slopes import LogLog, Timeline
from gibbsga.analysis.uncertainty import Estimate, first_true

_FEWEST_SEEDS = 8  # with fewer, one instance's seeds say too little about their variance's error


def as_temperature(beta: Estimate) -> Estimate:
    """An interval of β that holds zero gives an unbounded one of T."""
    value, low, high = (np.asarray(part) for part in beta)
    straddles = (low <= 0) & (high >= 0)
    return Estimate(
        1 / value, np.where(straddles, -math.inf, 1 / high), np.where(straddles, math.inf, 1 / low)
    )


class Averages:
    """Attributes that are curves have shape (row, place in the timeline)."""

    def __init__(self, ensemble: Ensemble, timeline: Timeline) -> None:
        self.ensemble, self.timeline, self.samples = ensemble, timeline, ensemble.samples
        self.scale, later = ensemble.energy_scale, slice(timeline.skipped, None)
        self._rows: dict[str, Floats] = {}
        self.beta, self.matched, self.residual = (
            self.rows(name)[:, later] for name in ("beta", "beta_matched", "residual")
        )
        # βE of the populations themselves: free of the learner's lag, and of the coldest runs.
        typical = from_angle(self.rows("angle"))
        self.initial, self.typical = typical[:, :1], typical[:, later]
        self.unsupported = self.affects("unsupported")
        self.too_cold = typical[0] > ensemble.beta_limit * self.scale
        self.off_curve = self.rows("off_curve")[0, later]  # the share of the runs
        self.last_supported = first_true(self.unsupported[later]) - 1
        self.last_matched = first_true(self.off_curve > 0) - 1

    def rows(self, name: str) -> Floats:
        """One of the runs' contributions, averaged, at every recorded generation."""
        if name not in self._rows:
            self._rows[name] = self.samples.means(self.ensemble.sums[name])
        return self._rows[name]

    def affects(self, name: str) -> Mask:
        return self.ensemble.sums[name].sum(axis=0) > 0

    def ratio(self, name: str, pooled: slice | None = None) -> Estimate:
        """A ratio of means over the runs that have it: a curve, or one for `pooled` generations."""
        if name not in self.ensemble.sums:
            return Estimate()
        parts = self.rows(name), self.rows(f"{name}_base"), self.ensemble.sums[f"{name}_base"]
        value, base, bases = (part[:, pooled].sum(axis=1) if pooled else part for part in parts)
        return self.samples.interval(value / base, (bases > 0).sum(axis=0))

    def variance_ratio(self, name: str, pooled: slice | None = None) -> Estimate:
        """An estimated variance is skewed, so its interval is symmetric in the logarithm."""
        value, _, high = self.ratio(name, pooled)
        factor = np.exp(np.where(high == value, 0, np.minimum(np.divide(high, value) - 1, 50)))
        between_seeds = name == "ensemble_variance_ratio" and self.ensemble.resampled == "seeds"
        if between_seeds and self.samples.count < _FEWEST_SEEDS:
            factor = factor * math.nan
        return Estimate(value, value / factor, value * factor)

    def curves(self) -> dict[str, Any]:
        """The summary's curves. Temperatures that an instance's curve cannot support are NaN."""
        samples, timeline = self.samples, self.timeline
        local = np.full_like(self.rows("beta"), math.nan)
        local[:, timeline.skipped :] = LogLog(timeline, self.beta).slope(*timeline.neighbours)
        beta = _without(samples.interval(self.rows("beta")), self.unsupported)
        matched = samples.interval(self.rows("beta_matched"))
        scaled = from_angle(np.array(self.ratio("local_angle")))
        found = {
            "beta": beta,
            "temperature": as_temperature(beta),
            "local_exponent": _without(samples.interval(local), self.unsupported),
            "beta_matched": _without(matched, self.affects("unsupported_matched")),
            "beta_local": Estimate(
                *scaled * np.where(abs(scaled) > COLDEST, math.inf, 1 / self.scale)
            ),
            "residual_curve": not_negative(samples.interval(self.rows("residual"))),
            "residual_best_curve": not_negative(self.ratio("residual_best")),
            "diversity": not_negative(self.ratio("diversity")),
        }
        for name in ("variance_ratio", "ensemble_variance_ratio"):
            if name in self.ensemble.sums:
                found[name] = _without(self.variance_ratio(name), self.too_cold)
        return {
            key: part for name, curve in found.items() for key, part in curve.named(name).items()
        }


def not_negative(estimate: Estimate) -> Estimate:
    return estimate._replace(low=np.maximum(estimate.low, 0))


def _without(curve: Estimate, hidden: Mask) -> Estimate:
    return Estimate(*np.where(hidden, math.nan, curve)) if hidden.any() else curve
