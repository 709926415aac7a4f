"""The instances behind a set of runs."""

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.models.instance import Instance, spins_from_text
from gibbsga.store.records import RecordStore
from gibbsga.store.runs import RunStore
from gibbsga.sweep import stored
from gibbsga.sweep.models import Model


def couplings(runs: xr.Dataset, model: str, disorder: int = 0) -> sparse.csr_array:
    """The symmetric matrix J of one instance, with H = −s·J·s/2 − h·s + offset."""
    instance = _instance(runs, model, disorder)
    return instance.matrix * instance.unit


def fields(runs: xr.Dataset, model: str, disorder: int = 0) -> tuple[Floats, float]:
    """The fields h of one instance, and its constant offset."""
    instance = _instance(runs, model, disorder)
    return instance.fields.astype(np.float64) * instance.unit, instance.offset


def labels(runs: xr.Dataset, model: str, disorder: int = 0) -> list[Hashable]:
    """The user's name of each spin, in the order of `best_spins`, `couplings` and `fields`."""
    return list(_rebuilt(runs, model, disorder)[0].labels(int(disorder)))


def best_spins(runs: xr.Dataset, model: str, disorder: int = 0) -> NDArray[np.int64]:
    """The lowest configuration found for one instance, as +1 and −1."""
    instance = _instance(runs, model, disorder)
    if "best_spins" in runs.attrs:  # where runs that have no store keep them
        text = json.loads(runs.attrs["best_spins"])[model][str(int(disorder))]
    else:
        store = RecordStore(_store(runs))
        record = store.get((store.models[model], int(disorder))) if model in store.models else None
        text = record.best_spins if record else ""
    spins = spins_from_text(text)
    best = _of_instance(runs, "best_energy", model, disorder) if "best_energy" in runs else None
    if len(spins) != instance.n or best not in (
        None,
        instance.per_spin(instance.integer_energy(spins.astype(np.int8))),
    ):
        raise InputError("the store has changed since these runs were opened; reopen it")
    return spins


def _store(runs: xr.Dataset) -> RunStore:
    if "source" not in runs.encoding:
        raise InputError("this needs the runs of a sweep's store, selected with sel or isel only")
    return RunStore(Path(runs.encoding["source"]))


def _of_instance(runs: xr.Dataset, name: str, model: str, disorder: int) -> Any:
    values = runs[name]
    for key, value in (("model", model), ("disorder", disorder)):
        present = np.atleast_1d(values[key]).tolist()
        if value not in present:
            raise InputError(f"the runs have no {key} = {value!r}, only {present!r:.200}")
        values = values.sel({key: value}) if key in values.dims else values
    try:
        return values.max().to_numpy().item()
    except ValueError, RuntimeError:
        raise InputError(
            "the store has changed since these runs were opened; reopen it, or else run "
            "`gibbsga verify` on its folder"
        ) from None


def _instance(runs: xr.Dataset, model: str, disorder: int) -> Instance:
    return _rebuilt(runs, model, disorder)[1]


def _rebuilt(runs: xr.Dataset, model: str, disorder: int) -> tuple[Model, Instance]:
    if not isinstance(model, str):
        raise InputError("model is a name, as a str")
    if "checksum" not in runs or "sweep" not in runs.attrs:
        raise InputError("the runs lack their checksum or attributes; select with sel or isel only")
    checksum = _of_instance(runs, "checksum", model, disorder)
    if not checksum > 0:
        raise InputError(f"disorder {disorder} of {model!r} is not computed yet; run the sweep")
    grid = stored.from_attributes(runs.attrs)
    if grid.models[model].is_given and not grid.models[model].packed:
        grid = _store(runs).grid
    instance = grid.models[model].instance(grid.root_seed, int(disorder))
    instance.confirm(int(checksum))
    return grid.models[model], instance
