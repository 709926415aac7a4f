"""From one optimiser's logged runs to a Dataset like a sweep's, which `reduce` takes as it is."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga.analysis.slopes import TRANSIENT
from gibbsga.api.references import PRINTED_DIGITS, Reference, Subject, doubt_sign
from gibbsga.errors import InputError
from gibbsga.files.logs.runs import Run
from gibbsga.generations import recorded_generations

_log = logging.getLogger("gibbsga")


def as_stored(runs: Sequence[Run], subject: Subject) -> xr.Dataset:
    """Runs whose values are energies per spin, over the generations that all of them cover."""
    recorded, samples = _shared_generations(runs), []
    for instance in sorted({run.instance for run in runs}):
        reference = subject.reference(instance)
        own = [run for run in runs if run.instance == instance]
        found = [_variables(run, reference, recorded) for run in own]
        variables = {
            name: (("seed", "generation")[: 1 + np.ndim(first)], [each[name] for each in found])
            for name, first in found[0].items()
            if all(name in each for each in found)
        }
        coordinates = {"disorder": instance, "seed": np.arange(len(own)), "generation": recorded}
        samples.append(xr.Dataset(variables | _instance_variables(own, reference), coordinates))
    shared = [name for name in samples[0] if all(name in sample for sample in samples)]
    # Where an instance has fewer runs than another, `done` is NaN: no run, and none is missing.
    stored = xr.concat(
        [sample[shared] for sample in samples], "disorder", data_vars="all", join="outer"
    )
    last = float(stored["beta_matched"].isel(generation=-1).median())
    doubt_sign(runs[0].source, last, subject.coordinates["energy_scale"], reference.n)
    labels = {name: ("model", [value]) for name, value in subject.coordinates.items()}
    return stored.expand_dims(model=[subject.name]).assign_coords(
        labels | {"optimiser": runs[0].optimiser or "log"}
    )


def _instance_variables(runs: Sequence[Run], reference: Reference) -> dict[str, Any]:
    """Those of the search, unless the logs went lower by more than their printed digits."""
    variables, lowest = reference.variables, min(runs, key=lambda run: run.rows["value"].min())
    energy, ground = lowest.rows["value"].min(), variables["ground_energy"]
    slack = PRINTED_DIGITS * abs(energy)
    if "ground_limit" in variables and energy < ground:
        _log.warning(
            "%s: goes below the limit's ground energy; its residual is 0 there", lowest.source
        )
    if variables.get("ground_given") and energy < variables["best_energy"] - slack:
        return variables | {"best_energy": energy if energy > ground + slack else ground}
    return variables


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
    # Long, even steps stand in for generations, so that the unit of time does not choose the rows.
    step = np.gcd.reduce(np.concatenate([run.rows["generation"] - last for run in runs]))
    step = step if step > TRANSIENT else 1
    steps = -(-last // step)
    recorded = last - step * (steps - recorded_generations(steps))
    return recorded[recorded >= first]


def _variables(run: Run, reference: Reference, recorded: NDArray[np.int64]) -> dict[str, Any]:
    """The run variables that the log determines. Across its gaps they are straight lines."""
    table = run.rows.groupby("generation")["value"].agg(["mean", "min", "var", "size"])
    logged, thermometer = table.index.to_numpy(), reference.thermometer
    points = np.union1d(logged[logged < recorded[-1]], [0, *recorded])
    # The first population is random, whether it was logged or not.
    at_random = np.interp(0, thermometer.curve.beta, thermometer.curve.energy)
    energies = np.interp(points, logged, table["mean"], at_random)
    kept, members = np.searchsorted(points, recorded), table["size"].median()
    variables = {
        "done": 1.0,
        "beta": thermometer.learn_line(points, energies)[kept],
        "logged": np.searchsorted(logged, recorded, side="right").astype(np.float64),
    }
    if members >= 2:  # a log of means may have a few generations twice
        variables |= {
            "population": members,
            "energy_min": np.interp(recorded, logged, table["min"]),
        }
    if members >= 2 and reference.n:
        known = table["var"].dropna()
        variance = np.interp(recorded, known.index, known * reference.n)
        return variables | thermometer.match(energies[kept], variance)
    return variables | thermometer.match(energies[kept])
