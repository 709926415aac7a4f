"""What is worked out once for each instance: its ground state and its Gibbs curve."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint
from gibbsga.models.instance import Instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.curve import Curve
from gibbsga.thermometer.elimination import (
    eliminated_curve,
    eliminated_ground_state,
    plan_elimination,
)
from gibbsga.thermometer.enumeration import all_energies, configuration, enumerated_curve
from gibbsga.thermometer.ground import breed_ground_state
from gibbsga.thermometer.reweighting import estimate_curve
from gibbsga.thermometer.tabu import walk_to_ground_state
from gibbsga.thermometer.tempering import Tempering, design_ladder

_LARGEST_ERROR = 0.002  # of a curve, in units of E; more counts as disagreement


@dataclass(frozen=True)
class Survey:
    energy: int  # the lowest integer energy found
    spins: NDArray[np.int8]
    exact: bool = True  # whether that energy is proven; the curve may still be a tempered one
    agreed: bool = True
    curve: Curve | None = None  # if it was asked for; a chain's is cheaper to compute than to keep
    curve_error: float = 0.0
    curve_beta_max: float = math.inf


def survey(
    instance: Instance, with_curve: bool, effort: float = 1.0, checkpoint: Checkpoint = lambda: None
) -> Survey:
    """Solve the instance exactly where that is possible, and search it otherwise.

    The result depends on the integer couplings and `effort` alone. `checkpoint` is called often,
    and may raise to stop the work.
    """
    if instance.size.is_chain:
        spins = np.cumprod(np.append(1, np.where(instance.weights < 0, -1, 1))).astype(np.int8)
        return Survey(int(instance.integer_energy(spins)), spins)
    if not instance.size.is_searched:
        energies = all_energies(instance)
        lowest = int(energies.argmin())
        curve = enumerated_curve(instance, energies) if with_curve else None
        return Survey(int(energies[lowest]), configuration(lowest, instance.n), curve=curve)
    plan = plan_elimination(instance)
    if plan is None:
        return search(instance, with_curve, effort, checkpoint)
    spins = eliminated_ground_state(instance, plan, checkpoint)
    solved = Survey(int(instance.integer_energy(spins)), spins)
    if with_curve and plan.affords_curve:
        return replace(solved, curve=eliminated_curve(instance, plan, solved.energy, checkpoint))
    return _temper(instance, solved, effort, checkpoint) if with_curve else solved


def search(
    instance: Instance, with_curve: bool, effort: float = 1.0, checkpoint: Checkpoint = lambda: None
) -> Survey:
    """A survey that uses no exact method."""
    # A dense instance has no domains to breed from.
    method = walk_to_ground_state if instance.size.is_dense else breed_ground_state
    spins, agreed = method(instance, effort, checkpoint)
    found = Survey(int(instance.integer_energy(spins)), spins, False, agreed)
    return _temper(instance, found, effort, checkpoint) if with_curve else found


def _temper(instance: Instance, ground: Survey, effort: float, checkpoint: Checkpoint) -> Survey:
    """Add a curve, doubling the sweeps until its error is small or the effort is spent."""
    size, scale = instance.size, instance.energy_scale
    ladder = design_ladder(instance, ground.spins, costs.pilot_sweeps(size, effort), checkpoint)
    tempering = Tempering(instance, ladder, ground.spins, checkpoint)
    for sweeps in costs.tempering_rounds(size, effort):
        samples = tempering.run_until(sweeps)
        lowest = int(instance.integer_energy(tempering.best))
        estimate = estimate_curve(instance, ladder, samples, lowest)
        if estimate.error <= costs.target_error(size) * scale:
            break
    agreed = ground.agreed and lowest == ground.energy and estimate.error <= _LARGEST_ERROR * scale
    return Survey(lowest, tempering.best, ground.exact, agreed, *estimate)
