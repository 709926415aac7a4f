"""The commands that look at a sweep without computing it: plan, status and verify."""

import contextlib
from pathlib import Path

import click

from gibbsga.api.planning import estimate
from gibbsga.api.sweeps import check_room
from gibbsga.cli.results import show_models
from gibbsga.cli.terminal import duration, say
from gibbsga.errors import WorkError
from gibbsga.execution.placement import Placement
from gibbsga.store import folder as folders
from gibbsga.store.damage import find_faults
from gibbsga.store.lock import is_writable
from gibbsga.store.records import RecordStore
from gibbsga.store.runs import RunStore
from gibbsga.store.updates import find_store, longer_path, mend
from gibbsga.sweep.definition import Sweep
from gibbsga.sweep.resources import in_bytes


def show_plan(asked: Sweep, source: str, folder: Path, placement: Placement) -> None:
    plan = estimate(asked, source, folder)
    show_models(asked)
    for name, grid in asked.grids.items():
        sizes = " × ".join(f"{len(values)} {key}" for key, values in grid.axes.items())
        say(f"grid      {f'{name}: ' * (len(asked.grids) > 1)}{sizes}")
    say(f"runs      {plan.runs:,}, of which {plan.missing:,} to do")
    say(f"CPU time  roughly {duration(plan.seconds)}: {duration(plan.run_seconds)} for runs,")
    say(
        f"          {duration(plan.instance_seconds)} for instances, and "
        f"{duration(plan.report_seconds)} to start and report"
    )
    if any(optimiser.interpreted for optimiser in asked.optimisers.values()):
        say("          The time of your own optimiser is a guess, as plan does not run it.")
    driver, core = in_bytes(plan.driver_bytes), in_bytes(plan.core_bytes)
    say(f"memory    about {driver} for the driver, and {core} for each core")
    say(f"disk      about {in_bytes(plan.disk_bytes)}")
    if placement.cluster_file:
        from gibbsga.execution.job_scripts import JobTemplate

        template = JobTemplate(placement.cluster_file, folder)
        click.echo(f"\nEach of {template.file.jobs} jobs runs this script:\n\n{template.script()}")
    check_room(asked, source, folder, placement, loaded=False)


def _with_longer(folder: Path) -> dict[str, RunStore]:
    """The sweep's stores under labels, with those in which longer runs are gathering."""
    found = {}
    for name, store in folders.open_stores(folder).items():
        found[name] = store
        if longer := find_store(longer_path(folders.store_path(folder, name))):
            found[f"{name} to generation {longer.grid.optimiser.generations:,}"] = longer
    return found


def show_status(folder: Path) -> None:
    stores, finished, total = _with_longer(folder), 0, 0
    for label, store in stores.items():
        grid, surveyed = store.grid, RecordStore(store).surveyed().sum(axis=1)
        done = grid.per_setting(store.done()).sum(axis=1)
        for (name, samples), runs, instances in zip(
            grid.samples.items(), done, surveyed, strict=True
        ):
            say(
                f"{f'{label} on ' * (len(stores) > 1)}{name}: "
                f"{runs:,} of {samples * grid.key_shape.setting * grid.seeds:,} runs, "
                f"{instances:,} of {samples:,} instances"
            )
        finished, total = finished + int(done.sum()), total + grid.run_count
    rest = "." if finished == total else "; `gibbsga run` does the rest."
    say(f"{finished:,} of {total:,} runs are done{rest}")


def verify(folder: Path) -> None:
    folders.open_stores(folder)
    writable, faults, finished, total = is_writable(folder), [], 0, 0
    with folders.claimed(folder) if writable else contextlib.nullcontext():
        for store in (*_with_longer(folder).values(), *folders.find_annealings(folder).values()):
            store, found = mend(store) if writable else (store, find_faults(store))
            faults += found
            if store.grid.optimiser.kind != "shadow":
                finished += int(store.done().sum())
                total += store.grid.run_count
    for fault in faults:
        click.echo(f"damaged: {fault.file}")
    if not faults:
        say(f"No damage. {finished:,} of {total:,} runs are done.")
    elif not writable:
        raise WorkError(f"{len(faults)} damaged file(s) in a read-only folder; verify a copy of it")
    elif any(fault.loses_runs for fault in faults):
        raise WorkError(
            f"{len(faults)} damaged file(s), now marked for a rerun; run the sweep again "
            f"({finished:,} of {total:,} runs stand)"
        )
    else:
        raise WorkError(f"{len(faults)} damaged file(s), now restored from the others")
