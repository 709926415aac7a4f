"""From one optimiser's logged runs to a Dataset like a sweep's, which `reduce` takes as it is."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.api.references import Reference
from gibbsga.errors import InputError
from gibbsga.files.logs.runs import Run
from gibbsga.generations import recorded_generations
from gibbsga.sweep.definition import Learning
from gibbsga.thermometer.curve import matched_beta
from gibbsga.thermometer.learner import Learner

_log = logging.getLogger("gibbsga")


def as_stored(
    runs: Sequence[Run], references: Mapping[int, Reference], learning: Learning
) -> xr.Dataset:
    """Runs whose values are energies per spin, over the generations that all of them cover."""
    recorded, samples = _shared_generations(runs), []
    for instance in sorted({run.instance for run in runs}):
        reference = references[instance]
        own = [
            _curves(run, reference, learning, recorded) for run in runs if run.instance == instance
        ]
        curves = {
            name: (("seed", "generation"), [each[name] for each in own])
            for name in own[0]
            if all(name in each for each in own)
        }
        done = {"done": ("seed", np.ones(len(own)))}
        coordinates = {"disorder": instance, "seed": np.arange(len(own)), "generation": recorded}
        samples.append(xr.Dataset(curves | done | reference.variables, coordinates))
    shared = [name for name in samples[0] if all(name in sample for sample in samples)]
    # Where an instance has fewer runs than another, `done` is NaN: no run, and none is missing.
    return xr.concat(
        [sample[shared] for sample in samples], "disorder", data_vars="all", join="outer"
    )


def _shared_generations(runs: Sequence[Run]) -> NDArray[np.int64]:
    firsts, lasts = np.transpose([run.rows["generation"].agg(["min", "max"]) for run in runs])
    first, last = firsts.max(), lasts.min()
    whose = f" of {runs[0].optimiser}" * bool(runs[0].optimiser)
    if first >= last:
        raise InputError(f"the runs{whose} share no generations; learn from them one by one")
    if np.ptp(firsts) or np.ptp(lasts):
        _log.warning(
            "the runs%s differ in length; all are cut to generations %d to %d", whose, first, last
        )
    recorded = recorded_generations(last)
    return recorded[recorded >= first]


def _curves(
    run: Run, reference: Reference, learning: Learning, recorded: NDArray[np.int64]
) -> dict[str, Floats]:
    """The run variables that the log determines. Across its gaps they are straight lines."""
    table = run.rows.groupby("generation")["value"].agg(["mean", "min", "var", "size"])
    logged, means, curve = table.index.to_numpy(), table["mean"].to_numpy(), reference.curve
    points = np.union1d(logged[logged < recorded[-1]], [0, *recorded])
    # The first population is random, whether it was logged or not.
    energies = np.interp(points, logged, means, np.interp(0, curve.beta, curve.energy))
    learner = Learner(curve, learning.t0, learning.rate, reference.energy_scale)
    kept = np.searchsorted(points, recorded)
    matched, gibbs_variance = matched_beta(curve, energies[kept])
    curves = {
        "energy_mean": energies[kept],
        "beta": learner.follow_line(points, energies)[kept],
        "beta_matched": matched,
        "logged": np.searchsorted(logged, recorded, side="right").astype(np.float64),
    }
    if table["size"].median() < 2:  # a row for each generation, though a few may stand twice
        return curves
    curves["energy_min"] = np.interp(recorded, logged, table["min"])
    curves["energy_min_so_far"] = np.interp(recorded, logged, table["min"].cummin())
    if reference.n:
        variances = table["var"].dropna() * reference.n
        curves["energy_variance"] = np.interp(recorded, variances.index, variances)
        curves["variance_ratio"] = curves["energy_variance"] / gibbs_variance
    return curves
