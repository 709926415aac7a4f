"""Single runs in this process."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.errors import InputError
from gibbsga.execution import tasks
from gibbsga.optimisers.ga.keys import Ga
from gibbsga.optimisers.keys import Sample
from gibbsga.sweep import stored
from gibbsga.sweep.definition import GA, Grid, Learning
from gibbsga.sweep.model_tables import MODEL_KEYS
from gibbsga.sweep.reading import check_sweep

_MOST_KEPT_BYTES = 2 * 10**9
_GA_KEYS = Ga.model_fields.keys() - {"kind", "generations"}

# Remembered, as a search for the ground state takes far longer than a run.
prepare_once = functools.lru_cache(maxsize=4)(tasks.prepare)


def simulate(
    kind: str,
    *,
    generations: int,
    optimiser: Mapping[str, Any] | None = None,
    disorder: int = 0,
    seed: int = 0,
    root_seed: int = 0,
    record: Sequence[int] | None = None,
    keep_populations: bool = False,
    **keys: Any,
) -> xr.Dataset:
    """One run, with no cluster and no files: the very run that a sweep makes with these values.

    `keys` are those of a sweep file's `[ga]`, `[learning]` and model tables, as in
    `simulate("chain", n=2000, generations=1000, sigma=2, p_c=0.1, p_m=0.001)`. In the GA's place,
    `optimiser` takes what stands under `[optimisers.NAME]`. `record` lists the generations to keep
    in place of the logarithmic grid. `keep_populations` adds their `spins` (as int8, so widen them
    before a product) and total `energies`, member by member.
    """
    if not isinstance(kind, str):
        raise InputError(
            "simulate takes a model's kind first; give your own problem as "
            'simulate("data", data=…) or simulate("file", path=…)'
        )
    known = {*MODEL_KEYS, *Learning.model_fields, *(() if optimiser else _GA_KEYS)}
    for key in keys.keys() - known:
        raise InputError(f"simulate: unknown key {key!r}; use {', '.join(sorted(known))}")
    ga = {key: keys.pop(key) for key in _GA_KEYS if key in keys}
    table = {
        "generations": generations,
        "root_seed": root_seed,
        "learning": {key: keys.pop(key) for key in Learning.model_fields if key in keys},
        "models": {kind: {"kind": kind, **keys}},
        "optimisers": {str(optimiser.get("kind", GA)): optimiser} if optimiser else {},
    }
    [grid] = check_sweep(table | ({} if optimiser else {GA: ga}), "simulate").grids.values()
    if grid.key_shape.model * grid.key_shape.setting > 1:
        raise InputError("simulate makes one run, so it takes no lists; use gibbsga.run for those")
    if not all(isinstance(index, int | np.integer) and index >= 0 for index in (disorder, seed)):
        raise InputError(
            f"disorder = {disorder!r} and seed = {seed!r} must be whole numbers from 0"
        )
    if disorder >= (samples := grid.model(0).samples(int(disorder) + 1)):
        raise InputError(f"disorder = {disorder}, but the model has {samples} instance(s)")
    recorded = grid.recorded if record is None else np.unique(record)
    if not (
        len(recorded)
        and recorded.dtype.kind in "iu"
        and 0 <= recorded[0] <= recorded[-1] <= grid.optimiser.generations
    ):
        raise InputError(f"record must list whole generations from 0 to {generations}")
    kept = len(recorded) * grid.optimiser.most_members * max(grid.model(0).size.n, 64)
    if keep_populations and kept > _MOST_KEPT_BYTES:
        raise InputError("the populations would take over 2 GB; record fewer generations")
    return _simulate(grid, int(disorder), int(seed), recorded.astype(np.int64), keep_populations)


def _simulate(
    grid: Grid, disorder: int, seed: int, recorded: NDArray[np.int64], keep_populations: bool
) -> xr.Dataset:
    model, [setting] = grid.model(0), grid.settings
    prepared = prepare_once(model, grid.root_seed, disorder)
    instance, measurement = prepared.instance, tasks.Measurement(prepared, grid.learning, recorded)
    engine = grid.optimiser.engine(instance, setting, recorded, keep_populations)
    sample = Sample(instance.checksum, grid.root_seed, disorder, seed)
    measurement.add(engine, grid.optimiser.seed(setting, instance.n, sample))

    variables: dict[str, Any] = {
        name: ("generation", values[0], {"long_name": variable.description})
        for (name, variable), values in zip(
            schema.RUN_VARIABLES.items(), measurement.variables(), strict=True
        )
    }
    variables |= measurement.record.variables(model, disorder) | {"done": True}
    if keep_populations:
        variables["spins"] = ("generation", "member", "spin"), engine.populations()
        variables["energies"] = ("generation", "member"), instance.total(engine.records.energies)
    coordinates = {name: values.flat[0] for name, (_, values) in grid.coordinates().items()}
    del coordinates["samples"]
    coordinates |= {"generation": recorded, "disorder": disorder, "seed": seed}
    spins = {grid.axes["model"][0]: {disorder: measurement.record.best_spins}}
    attributes = stored.as_attributes(grid) | {"best_spins": json.dumps(spins)}
    return xr.Dataset(variables, coordinates, attributes)
