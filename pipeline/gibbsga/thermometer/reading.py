"""The thermometer as sweeps, single runs, logs and samples all use it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.thermometer.curve import Curve, matched_beta
from gibbsga.thermometer.learner import Learner


@dataclass(frozen=True)
class Thermometer:
    """A Gibbs curve, and the learner's settings. Energies are per spin."""

    curve: Curve
    energy_scale: float
    t0: float = 10.0
    rate: float = 1.0

    @property
    def _learner(self) -> Learner:
        return Learner(self.curve, self.t0, self.rate, self.energy_scale)

    def learn(self, history: Iterable[Floats], recorded: NDArray[np.int64]) -> Floats:
        """The learned β at the `recorded` generations, from blocks of every generation's energy."""
        return self._learner.follow(history, recorded)

    def learn_line(self, generations: NDArray[np.int64], energies: Floats) -> Floats:
        """The same at ascending `generations` from 0, with straight lines across their gaps."""
        return self._learner.follow_line(generations, energies)

    def match(self, mean: Floats, variance: Floats | float = math.nan) -> dict[str, Floats]:
        """The run variables that follow from a population's mean energy and its Var(H)/n."""
        beta, gibbs_variance = matched_beta(self.curve, mean)
        return {
            "energy_mean": mean,
            "energy_variance": variance + np.zeros_like(mean),
            "beta_matched": beta,
            "variance_ratio": variance / gibbs_variance,
        }
