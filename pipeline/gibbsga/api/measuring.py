"""The temperature of any samples."""

import logging
import math
from typing import Any

import numpy as np
import xarray as xr

from gibbsga.analysis.averages import as_temperature
from gibbsga.analysis.uncertainty import Estimate
from gibbsga.api.references import doubt_sign, given_model
from gibbsga.api.single import prepare_once
from gibbsga.errors import InputError
from gibbsga.files.samples import read_spins
from gibbsga.sweep.definition import Learning
from gibbsga.thermometer.samples import read_samples

_log = logging.getLogger("gibbsga")


def measure(spins: Any, problem: Any, **keys: Any) -> xr.Dataset:
    """Both temperatures of independent samples, and their variance ratio, with 95% intervals.

    `spins` is an array with a row for each sample, of ±1 or of 0 and 1. A dimod SampleSet or a
    DataFrame is matched with the problem by label. `problem` is an instance file, a matrix, a
    dimod model or a networkx graph, and `keys` are those of a sweep's model, such as `format`.
    """
    model = given_model(problem, keys, "measure")
    if (count := len(model.problems)) > 1:
        raise InputError(f"measure: takes one problem, and was given {count}; measure each in turn")
    rows, counts = read_spins(spins, model.labels(0))
    prepared = prepare_once(model, 0, 0)
    record, thermometer = prepared.record, prepared.thermometer(Learning())
    found = read_samples(prepared.instance, thermometer, record.curve_error, rows, counts)
    if found.energy_min < record.best_energy:
        _log.warning("a sample beats the search, whose Gibbs curve may be too high; raise effort")

    matched = _supported(Estimate(*found.beta_matched), record.curve_beta_max)
    doubt_sign("spins", matched.value, model.energy_scale, model.size.n)
    variables: dict[str, Any] = {}
    for name, beta in (("matched", matched), ("local", Estimate(*found.beta_local))):
        with np.errstate(divide="ignore"):
            variables |= beta.named(f"beta_{name}") | as_temperature(beta).named(
                f"temperature_{name}"
            )
    ratio = Estimate() if math.isnan(matched.value) else Estimate(*found.variance_ratio)
    ground = model.ground(0, min(found.energy_min, record.best_energy), record.ground_exact)
    return xr.Dataset(
        variables
        | ratio.named("variance_ratio")
        | {
            "energy_mean": found.energy_mean,
            "energy_min": found.energy_min,
            "ground_energy": ground["ground_energy"],
            "curve_beta_max": record.curve_beta_max,
            "samples": int(counts.sum()),
            "effective_samples": found.effective_samples,
        }
    )


def _supported(beta: Estimate, limit: float) -> Estimate:
    """All that a curve can say of a β beyond its limit is that it lies there."""
    return Estimate(
        beta.value if beta.value <= limit else math.nan,
        min(beta.low, limit),
        beta.high if beta.high <= limit else math.inf,
    )
