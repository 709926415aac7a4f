"""Annealing a finished sweep's instances, in a store beside its runs."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import xarray as xr

from gibbsga.analysis.summary import reduce
from gibbsga.api import results
from gibbsga.errors import InputError
from gibbsga.execution import tasks
from gibbsga.execution.driver import Driver
from gibbsga.execution.placement import Placement, Progress
from gibbsga.optimisers.annealing import LearnedSchedule, PowerSchedule, Schedule
from gibbsga.store import folder as folders
from gibbsga.store.building import build_annealing, settle
from gibbsga.store.damage import repair
from gibbsga.store.records import InstanceStore
from gibbsga.store.runs import RunStore
from gibbsga.sweep import resources
from gibbsga.sweep.definition import Sweep


def anneal_folder(
    folder: Path, power: tuple[float, float] | None, placement: Placement, progress: Progress
) -> tuple[Path, xr.Dataset]:
    """Do the annealing that is missing. Returns the table's path and the comparison with the GA."""
    cluster, power_law = placement.prepare(folder), PowerSchedule(*power) if power else None
    with results.reading(folder) as runs:
        if not runs.done.read().all():
            raise InputError(f"{folder}: the sweep is unfinished; run it to the end first")
        summary = reduce(runs.dataset(), results.tables_window(folder))
        store = _open_store(folder, runs, power_law)
        later = summary["beta"].isel(generation=slice(1, None))
        generations, learned = later["generation"].to_numpy(), later.to_numpy()

        def make_call(
            sweep: Sweep, indices: tasks.Indices, records: Mapping[int, tasks.Record]
        ) -> partial[tasks.Results]:
            schedules: dict[tuple[int, ...], Schedule] = {
                setting: power_law or LearnedSchedule(generations, learned[setting])
                for setting in map(tuple, indices[:, :-2].tolist())
            }
            return partial(tasks.anneal_batch, sweep, indices, records, schedules)

        if (missing := ~store.done.read()).any():
            with cluster as workers:
                seconds = resources.run_seconds(runs.sweep, annealing=True)
                Driver(workers, InstanceStore(runs), progress).fill(
                    store, missing, seconds, make_call
                )
        return store.path.with_suffix(".csv"), results.write_report(folder, runs, summary)[
            store.path.stem
        ]


def _open_store(folder: Path, runs: RunStore, power_law: PowerSchedule | None) -> RunStore:
    """Each schedule has a store of its own. It starts anew once the sweep has been extended."""
    stem, schedule = "anneal", "each setting's learned schedule"
    if power_law:
        beta0, xi = power_law
        if not (
            beta0 > 0
            and abs(math.log10(beta0)) + abs(xi) * math.log10(runs.sweep.generations + 1) < 200
        ):
            raise InputError(f"--beta0 {beta0} and --xi {xi} do not give a positive, finite β")
        stem, schedule = f"anneal-beta{beta0}-xi{xi}", f"β = {beta0} t^{xi}"
    path = folder / f"{stem}.zarr"
    settle(path)
    if store := folders.find_annealing(path, runs):
        repair(store)
        return store
    resources.check_disk(resources.disk_bytes(runs.sweep) / 2, folder, str(folder))
    return build_annealing(path, runs.sweep, {"schedule": schedule})
