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

    def follow_line(self, generations: NDArray[np.int64], energies: Floats) -> Floats:
        """β at ascending `generations` from 0 on, between which u_GA is a straight line.

        The work goes by the number of points and by how far β moves, however far apart they are.
        """
        betas = np.full(len(generations), 1 / (self.t0 * self.energy_scale))
        _learn_line(self, np.diff(generations), np.array(energies, np.float64), betas)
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


@kernel
def _learn_line(learner: Learner, gaps: NDArray[np.int64], energies: Floats, betas: Floats) -> None:
    beta, node, stride = betas[0], len(learner.curve.beta) // 2, 1
    for point in range(len(gaps)):
        left, end = gaps[point], energies[point + 1]
        rise = (end - energies[point]) / left
        while left > 0:
            target = end - rise * (left - 1)  # that of the next generation
            node, energy, slope = _tangent(learner.curve, beta, node)
            decay = slope * learner.rate / learner.energy_scale**2
            stride = min(2 * stride, left)
            # β keeps to one tangent if neither end of the stride would pull it far.
            while stride > 1:
                pull = max(abs(target - energy), abs(target + rise * (stride - 1) - energy))
                if pull / slope * math.expm1(decay * stride) <= _longest_step(learner, beta):
                    break
                stride //= 2
            if stride == 1:
                beta, node = _one_generation(learner, beta, node, target)
            else:
                target += rise * _remembered_generation(decay, stride)
                beta -= (target - energy) / slope * math.expm1(decay * stride)
            left -= stride
        betas[point + 1] = beta


@inline
def _remembered_generation(decay: float, stride: int) -> float:
    """The mean of 0 … stride − 1, where each generation of age takes a factor exp(decay)."""
    if -decay * stride < 1e-5:  # the two terms below would cancel
        return (stride - 1) / 2
    return 1 / math.expm1(decay) - stride / math.expm1(decay * stride)


@inline
def _one_generation(learner: Learner, beta: float, node: int, target: float) -> tuple[float, int]:
    """Follow the curve's tangent, on which β relaxes exponentially: stable at any rate."""
    time = learner.rate / learner.energy_scale**2
    while time > 0:
        node, energy, slope = _tangent(learner.curve, beta, node)
        to_rest = (target - energy) / slope
        step = -to_rest * math.expm1(slope * time)
        longest = _longest_step(learner, beta)
        if not abs(step) > longest:
            return beta + step, node
        step = math.copysign(longest, step)
        time -= math.log1p(-step / to_rest) / slope
        beta += step
    return beta, node


@inline
def _longest_step(learner: Learner, beta: float) -> float:
    return _LONGEST_STEP * (abs(beta) + 0.25 / learner.energy_scale)


@inline
def _tangent(curve: Curve, beta: float, node: int) -> tuple[int, float, float]:
    """The node below β, sought from `node`, and u and du/dβ at β."""
    while node > 0 and beta < curve.beta[node]:
        node -= 1
    while node < len(curve.beta) - 2 and beta > curve.beta[node + 1]:
        node += 1
    if curve.beta[0] < beta < curve.beta[-1]:
        energy, slope = interpolate(curve, node, beta)
    else:
        energy, slope = curve.energy[0 if beta < 0 else -1], 0.0
    return node, energy, min(slope, -1e-100)  # so flat a tangent acts as level, and can divide
