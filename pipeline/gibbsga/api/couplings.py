"""The instances behind a set of runs."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.models.instance import Instance, spins_from_text
from gibbsga.sweep.definition import Sweep


def couplings(runs: xr.Dataset, model: str, disorder: int = 0) -> sparse.csr_array:
    """The symmetric matrix J of one instance, with H = −s·J·s/2 − h·s + offset."""
    instance = _instance(runs, model, disorder)
    return instance.matrix * instance.unit


def fields(runs: xr.Dataset, model: str, disorder: int = 0) -> tuple[Floats, float]:
    """The fields h of one instance, and its constant offset. Only files have either."""
    instance = _instance(runs, model, disorder)
    return instance.fields.astype(np.float64) * instance.unit, instance.offset


def best_spins(runs: xr.Dataset, model: str, disorder: int = 0) -> NDArray[np.int64]:
    """The lowest configuration found for one instance, as +1 and −1."""
    _instance(runs, model, disorder)
    place = list(Sweep.from_attributes(runs.attrs).models).index(model), int(disorder)
    if "best_spins" in runs.encoding:  # where `run` leaves them when it keeps no store
        return spins_from_text(runs.encoding["best_spins"][place])
    if "source" not in runs.encoding:
        raise InputError("best_spins needs the runs of a sweep, selected with sel or isel only")
    store = xr.open_zarr(runs.encoding["source"], group="instances")
    return spins_from_text(store["best_spins"][place].to_numpy().item())


def _instance(runs: xr.Dataset, model: str, disorder: int) -> Instance:
    if not isinstance(model, str):
        raise InputError("model is a name, as a str")
    if "checksum" not in runs or "sweep" not in runs.attrs:
        raise InputError("the runs lack their checksum or attributes; select with sel or isel only")
    checksum = runs["checksum"]
    for key, value in (("model", model), ("disorder", disorder)):
        present = np.atleast_1d(checksum[key]).tolist()
        if value not in present:
            raise InputError(f"the runs have no {key} = {value!r}, only {present!r:.200}")
        checksum = checksum.sel({key: value}) if key in checksum.dims else checksum
    if not checksum.max() > 0:
        raise InputError(f"disorder {disorder} of {model!r} is not computed yet; run the sweep")
    sweep = Sweep.from_attributes(runs.attrs)
    instance = sweep.models[model].instance(sweep.root_seed, int(disorder))
    instance.confirm(int(checksum.max()))
    return instance
