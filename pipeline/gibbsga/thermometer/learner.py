"""Learning the temperature: dβ/dt = rate · (u(β) − u_GA(t)) / E².

The learner never feeds back, so it is a function of an energy history from any source.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import inline, kernel
from gibbsga.thermometer.curve import Curve, interpolate

# A step moves β by at most this fraction of |β| + 1/(4E). The error goes as its square.
_LONGEST_STEP = 0.005


class Learner(NamedTuple):
    curve: Curve
    t0: float
    rate: float
    energy_scale: float

    def follow(self, history: Iterable[Floats], recorded: NDArray[np.int64]) -> Floats:
        """β at the `recorded` generations, from blocks of u_GA that begin at generation 0."""
        betas = np.empty(len(recorded))
        beta, start = 1 / (self.t0 * self.energy_scale), 0
        for energies in history:
            beta = _learn(self, beta, energies, start, recorded, betas)
            start += len(energies)
        return betas


@kernel
def _learn(
    learner: Learner,
    beta: float,
    energies: Floats,
    start: int,
    recorded: NDArray[np.int64],
    betas: Floats,
) -> float:
    node, index = len(learner.curve.beta) // 2, 0
    while index < len(recorded) and recorded[index] < start:
        index += 1
    for offset in range(len(energies)):
        if start + offset > 0:
            beta, node = _one_generation(learner, beta, node, energies[offset])
        if index < len(recorded) and recorded[index] == start + offset:
            betas[index] = beta
            index += 1
    return beta


@inline
def _one_generation(learner: Learner, beta: float, node: int, target: float) -> tuple[float, int]:
    """Follow the curve's tangent, on which β relaxes exponentially: stable at any rate."""
    curve = learner.curve
    time = learner.rate / learner.energy_scale**2
    while time > 0:
        while node > 0 and beta < curve.beta[node]:
            node -= 1
        while node < len(curve.beta) - 2 and beta > curve.beta[node + 1]:
            node += 1
        if curve.beta[0] < beta < curve.beta[-1]:
            energy, slope = interpolate(curve, node, beta)
        else:
            energy, slope = curve.energy[0 if beta < 0 else -1], 0.0
        slope = min(slope, -1e-100)  # so flat a tangent acts as a level one, and can divide
        to_rest = (target - energy) / slope
        step = -to_rest * math.expm1(slope * time)
        longest = _LONGEST_STEP * (abs(beta) + 0.25 / learner.energy_scale)
        if not abs(step) > longest:
            return beta + step, node
        step = math.copysign(longest, step)
        time -= math.log1p(-step / to_rest) / slope
        beta += step
    return beta, node
