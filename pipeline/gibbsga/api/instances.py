"""The instances behind a set of runs."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse

from gibbsga.errors import InputError
from gibbsga.physics.instance import Instance, spins_from_text
from gibbsga.sweep.definition import Sweep


def couplings(runs: xr.Dataset, model: str, disorder: int = 0) -> sparse.csr_array:
    """The symmetric matrix J of one instance, with H = −s·J·s/2 − h·s + offset."""
    instance = _instance(runs, model, disorder)
    return instance.matrix * instance.unit


def fields(runs: xr.Dataset, model: str, disorder: int = 0) -> tuple[NDArray[np.float64], float]:
    """The fields h of one instance, and its constant offset. Only files have either."""
    instance = _instance(runs, model, disorder)
    return instance.fields * instance.unit, instance.offset


def best_spins(runs: xr.Dataset, model: str, disorder: int = 0) -> NDArray[np.int8]:
    """The lowest configuration found for one instance, as +1 and −1."""
    return spins_from_text(_stored(runs, "best_spins", model, disorder))


def _stored(runs: xr.Dataset, name: str, model: str, disorder: int) -> str:
    if name not in runs or "sweep" not in runs.attrs:
        raise InputError(f"the runs lack {name} or their attributes; select with sel or isel")
    array = runs[name]
    for key, value in (("model", model), ("disorder", disorder)):
        present = np.atleast_1d(array[key]).tolist()
        if value not in present:
            raise InputError(f"the runs have no {key} = {value!r}, only {present!r:.200}")
        array = array.sel({key: value}) if key in array.dims else array
    if not (text := array.to_numpy().item()):
        raise InputError(f"disorder {disorder} of {model!r} is not computed yet; run the sweep")
    return text


def _instance(runs: xr.Dataset, model: str, disorder: int) -> Instance:
    checksum, sweep = _stored(runs, "checksum", model, disorder), Sweep.from_attributes(runs.attrs)
    instance = sweep.models[model].instance(sweep.root_seed, int(disorder))
    instance.confirm(checksum)
    return instance
