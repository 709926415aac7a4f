"""`gibbsga anneal`: one more optimiser on a finished sweep's grid, in a store beside its runs."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import xarray as xr

from gibbsga.api import results
from gibbsga.api.computing import compute
from gibbsga.errors import InputError
from gibbsga.execution.placement import Placement, Progress
from gibbsga.execution.tasks import Batch
from gibbsga.store import format_1
from gibbsga.store.outputs import set_aside
from gibbsga.store.reading import dataset
from gibbsga.store.runs import RunStore
from gibbsga.store.swapping import settle
from gibbsga.store.updates import Update, find_store
from gibbsga.sweep import resources
from gibbsga.sweep.changes import conflict, surplus
from gibbsga.sweep.definition import GA, Grid

_log = logging.getLogger("gibbsga")


def anneal_folder(
    folder: Path, beta0: float | None, xi: float | None, placement: Placement, progress: Progress
) -> tuple[str, results.Results]:
    """Do the annealing that is missing, under β = beta0 · t^xi or the learned schedules.

    Returns the stem of its store and table, and the folder's results.
    """
    cluster = placement.prepare(folder)
    with results.reading(folder) as (stores, outputs):
        if outputs is None:
            raise InputError(f"{folder}: you may not write here; anneal a copy of it")
        if GA not in stores:
            raise InputError(f"{folder}: has no [ga], whose runs the annealer would shadow")
        ga = stores[GA].grid
        if stores[GA].done().sum() < ga.run_count:
            raise InputError(f"{folder}: the sweep is unfinished; run it to the end first")
        stem = "anneal" if beta0 is None or xi is None else _power_stem(beta0, xi, ga)
        update = _update(folder / f"{stem}.zarr", results.shadow_grid(ga, beta0, xi))
        # The sweep's own stores have nothing to do, but must be able to take a lower energy.
        idle = [Update(store.path, store, store.grid, None) for store in stores.values()]
        for each in (update, *idle):
            each.check()
        if update.rebuilds:
            resources.check_disk([update.target], folder, str(folder))
        ga_runs = cache(partial(_opened, stores[GA].path))  # once it is of today's format
        _, *current = compute([update, *idle], cluster, progress, equip=partial(_equip, ga_runs))
        stores = {store.grid.name: store for store in current}
        found = results.analyse(folder, stores, results.tables_window(folder), partial=True)
        results.write_outputs(outputs, found)
    return stem, found


def _power_stem(beta0: float, xi: float, ga: Grid) -> str:
    decades = abs(xi) * math.log10(ga.optimiser.generations + 1)
    if not (beta0 > 0 and abs(math.log10(beta0)) + decades < 200):
        raise InputError(f"--beta0 {beta0} and --xi {xi} do not give a positive, finite β")
    return f"anneal-beta{beta0}-xi{xi}"


def _update(path: Path, wanted: Grid) -> Update:
    """Annealing that belongs to other runs, or followed another schedule, is set aside whole."""
    settle(path)
    try:
        stored = find_store(path)
    except InputError:
        stored = None
    if stored and not (
        conflict(stored.grid, wanted)
        or surplus(stored.grid, wanted)
        or format_1.follows_mean_schedule(path)
    ):
        order = wanted.models if surplus(wanted, stored.grid) else stored.grid.models
        return Update(
            path,
            stored,
            replace(wanted, models={name: wanted.models[name] for name in order}),
            wanted,
        )
    if path.exists():
        _log.warning(
            "%s does not fit these runs and schedules; it is kept as %s", path, set_aside(path).name
        )
    return Update(path, None, wanted, wanted)


def _opened(path: Path) -> tuple[RunStore, xr.Dataset]:
    store = RunStore(path)
    return store, dataset(store, with_dask=False)


def _equip(
    ga_runs: Callable[[], tuple[RunStore, xr.Dataset]], _: Update, store: RunStore, batch: Batch
) -> Batch:
    """Give each run of the annealer the β that the GA's run in its place has learned."""
    (ga, runs), name = ga_runs(), store.grid.axes["model"][batch.runs[0].model]
    model = ga.grid.axes["model"].index(name)
    places = ga.grid.places([run._replace(model=model) for run in batch.runs])
    box = tuple(map(slice, places.min(axis=0), places.max(axis=0) + 1, strict=True))
    betas = runs["beta"].variable[box].to_numpy()[tuple((places - places.min(axis=0)).T)]
    learned = {batch.seed(run): beta for run, beta in zip(batch.runs, betas, strict=True)}
    return batch._replace(optimiser=batch.optimiser.model_copy(update={"learned": learned}))
