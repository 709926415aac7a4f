"""The commands that look at a sweep without computing it: plan, status and verify."""

import math
from pathlib import Path

import click
import numpy as np

from gibbsga.api.sweeps import target_sweep
from gibbsga.cli.terminal import duration, say
from gibbsga.errors import WorkError
from gibbsga.execution.placement import Placement
from gibbsga.store import folder as folders
from gibbsga.store.damage import repair
from gibbsga.store.records import InstanceStore
from gibbsga.sweep import resources
from gibbsga.sweep.changes import covered, positions
from gibbsga.sweep.definition import Sweep


def show_plan(asked: Sweep, source: str, folder: Path, placement: Placement) -> None:
    folders.check_ownership(folder, "run")
    stored = folders.find_runs(folder)
    sweep = target_sweep(stored, asked, source)
    missing = covered(asked, sweep)
    surveyed = 0
    if stored:
        missing[np.ix_(*positions(stored.sweep, sweep))] &= ~stored.done.read()
        surveyed = int(InstanceStore(stored).surveyed().sum())
    runs = (missing.sum(axis=(-2, -1)) * resources.run_seconds(sweep)).sum()
    instances = len(sweep.models) * sweep.disorders
    surveys = np.mean([resources.survey_seconds(model) for model in sweep.models.values()])
    grid = " × ".join(
        f"{size} {name}" for name, size in zip(asked.dimensions, asked.shape, strict=True)
    )
    memory = (
        resources.in_bytes(resources.driver_bytes(sweep)),
        resources.in_bytes(resources.task_bytes(sweep)),
    )
    say(f"grid      {grid}")
    surveys *= instances - surveyed
    say(f"runs      {math.prod(asked.shape):,}, of which {missing.sum():,} to do")
    say(f"CPU time  roughly {duration(runs)} for runs, and {duration(surveys)} for instances")
    say(f"memory    about {memory[0]} for the driver, and {memory[1]} for each core")
    say(f"disk      about {resources.in_bytes(resources.disk_bytes(sweep))}")
    if placement.cluster_file:
        from gibbsga.execution.job_scripts import JobTemplate

        template = JobTemplate(placement.cluster_file, folder)
        click.echo(f"\nEach of {template.file.jobs} jobs runs this script:\n\n{template.script()}")
    resources.check_room(asked, placement.local_cores, folder, source)


def show_status(folder: Path) -> None:
    store = folders.open_runs(folder)
    try:
        done, surveyed = store.done.read(), InstanceStore(store).surveyed()
    except (ValueError, RuntimeError):
        raise WorkError(f"{store.path} is damaged; run `gibbsga verify {folder}`") from None
    for name, runs, instances in zip(store.sweep.models, done, surveyed, strict=True):
        say(
            f"{name}: {runs.sum():,} of {runs.size:,} runs, "
            f"{instances.sum():,} of {instances.size:,} instances"
        )
    say(
        f"{done.sum():,} of {done.size:,} runs are done"
        + ("." if done.all() else "; `gibbsga run` does the rest.")
    )


def verify(folder: Path) -> None:
    folders.open_runs(folder)
    with folders.claimed(folder):
        store = folders.open_runs(folder)
        annealings = (
            folders.find_annealing(path, store) for path in folders.annealing_paths(folder)
        )
        damaged = [file for each in (store, *annealings) if each for file in repair(each)]
        done = store.done.read()
    for file in damaged:
        click.echo(f"damaged: {file}")
    if damaged:
        raise WorkError(
            f"{len(damaged)} damaged file(s), now marked for a rerun; run the sweep again "
            f"({done.sum():,} of {done.size:,} runs stand)"
        )
    say(f"No damage. {done.sum():,} of {done.size:,} runs are done.")
