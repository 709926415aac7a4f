"""What is worked out once for each instance: its ground state and its Gibbs curve."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance
from gibbsga.thermometer import tabu
from gibbsga.thermometer.curve import Curve
from gibbsga.thermometer.domains import adopt_domains
from gibbsga.thermometer.enumeration import all_energies, configuration, enumerated_curve
from gibbsga.thermometer.reweighting import estimate_curve
from gibbsga.thermometer.tempering import Tempering

# The curve's error in units of E: what tempering aims for, and what counts as disagreement.
_TARGET_ERROR = 0.001
_LARGEST_ERROR = 0.002
_COLDEST = 10.0  # β times the typical local field, at the last rung
_RUNG_SPACING = 1.4  # at most, in standard deviations of the energy
_PILOT_SWEEPS = 48
_FIRST_SWEEPS = 128
_TABU_STEPS_PER_SPIN = 20


@dataclass(frozen=True)
class Survey:
    energy: int  # the lowest integer energy found
    spins: NDArray[np.int8]
    exact: bool = True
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
    return search(instance, with_curve, effort, checkpoint)


def search(
    instance: Instance, with_curve: bool, effort: float = 1.0, checkpoint: Checkpoint = lambda: None
) -> Survey:
    """Temper in rounds that double, until independent repeats agree or the effort is spent.

    The ground state is settled when all repeats have held the same lowest energy through a whole
    round.
    """
    ladder = _design_ladder(instance, checkpoint)
    lanes = WORD * -(-2 * len(ladder) // WORD)
    seed = seed_from("tempering", instance.checksum)
    replicas = Tempering(instance, ladder, lanes // len(ladder), seed)
    last_round = instance.size.last_round_sweeps(lanes, effort)
    walker = tabu.TabuSearch(instance) if instance.size.is_dense else None
    # Where tabu search finds the ground state, only a curve is worth many sweeps.
    thinning = 16 if walker and not with_curve else 1

    estimate, sweeps, settled = None, _FIRST_SWEEPS, False
    while True:
        before = replicas.best_energies.copy()
        samples = replicas.sample(sweeps // thinning, checkpoint)
        minima = replicas.quenched()
        if walker and not settled:
            _walk_from_replicas(walker, replicas, sweeps, checkpoint)
        elif not settled:
            _join_minima(minima, replicas, checkpoint)
        lowest = int(replicas.best_energies.min())
        settled = sweeps > _FIRST_SWEEPS and bool((before == lowest).all())
        if with_curve:
            earlier = estimate.curve if estimate else None
            estimate = estimate_curve(instance, ladder, samples, lowest, earlier)
        error = estimate.error / instance.energy_scale if estimate else 0.0
        if (settled and error <= _TARGET_ERROR) or sweeps >= last_round:
            spins = replicas.best_spins[replicas.best_energies.argmin()]
            agreed = bool((replicas.best_energies == lowest).all()) and error <= _LARGEST_ERROR
            return Survey(lowest, spins, False, agreed, *(estimate or ()))
        sweeps *= 2


def _walk_from_replicas(
    walker: tabu.TabuSearch, replicas: Tempering, sweeps: int, checkpoint: Checkpoint
) -> None:
    """Spend half as long as the sweeps took on tabu walks, starting from the coldest replicas."""
    instance, repeats = replicas.instance, len(replicas.best_energies)
    steps = _TABU_STEPS_PER_SPIN * instance.n
    walks = math.ceil(
        sweeps * replicas.cycles / (2 * repeats * steps * tabu.step_cycles(instance.n))
    )
    for repeat in range(repeats):
        for walk in range(walks):
            checkpoint()
            start = replicas.spins(repeat, -1 - walk % len(replicas.ladder))
            seed = seed_from("tabu", instance.checksum, sweeps, repeat, walk)
            replicas.offer(repeat, *walker.descend(start, steps, seed))


def _join_minima(minima: Tempering, replicas: Tempering, checkpoint: Checkpoint) -> None:
    """Improve each repeat's best with what the colder half of its own replicas has found."""
    instance, rungs = replicas.instance, len(replicas.ladder)
    for repeat, spins in enumerate(replicas.best_spins):
        for rung in range(rungs // 2, rungs):
            checkpoint()
            other = minima.spins(repeat, rung)
            spins = adopt_domains(instance, adopt_domains(instance, spins, other), -other)
        replicas.offer(repeat, int(instance.integer_energy(spins)), spins)


def _design_ladder(instance: Instance, checkpoint: Checkpoint) -> Floats:
    """Rungs whose energy distributions overlap equally, as measured by a short pilot."""
    bonds, fields = (
        np.square(part, dtype=float).sum() for part in (instance.weights, instance.fields)
    )
    local_field = math.sqrt((2 * bonds + fields) / instance.n)
    # Drift moves a population by about the spread of random energies; start four spreads above.
    hottest = -4 / math.sqrt(bonds + fields)
    knee = 0.3 / local_field
    coldest = _COLDEST / local_field
    positions = np.linspace(math.asinh(hottest / knee), math.asinh(coldest / knee), WORD)
    betas = knee * np.sinh(positions)
    pilot = Tempering(instance, betas, 1, seed_from("pilot", instance.checksum))
    energies = pilot.sample(_PILOT_SWEEPS, checkpoint)[0, :, _PILOT_SWEEPS // 2 :].mean(axis=1)
    # Δβ σ = √(Δβ |ΔH|). The second term keeps some rungs where the spins are frozen.
    steps = np.sqrt(np.diff(betas) * np.abs(np.diff(np.sort(energies)[::-1]))) + np.diff(positions)
    lengths = np.append(0, np.cumsum(steps))
    needed = lengths[-1] / _RUNG_SPACING
    rungs = 16 if needed <= 16 else 32 * math.ceil(needed / 32)
    ladder = np.interp(np.linspace(0, lengths[-1], rungs), lengths, betas)
    # The lanes hold β in 32 bits, and reweighting must see the very same values.
    return ladder.astype(np.float32).astype(np.float64)
