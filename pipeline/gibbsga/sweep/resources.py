"""Estimates of the CPU time, memory and disk that a sweep needs, and refusal of what cannot fit."""

import shutil
from collections.abc import Collection
from pathlib import Path

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.schema import CURVE_NODES, CURVE_VARIABLES, RUN_VARIABLES
from gibbsga.sweep.definition import Grid
from gibbsga.sweep.models import Model
from gibbsga.thermometer import costs

INSTANCE_SECONDS = 5e-4  # of Python in building an instance of any size
PROCESS_BYTES = 250e6  # of a worker process's libraries

_CYCLES_PER_SECOND = 3.5e9
_RUN_SECONDS = 1e-4  # of Python around each run of a compiled optimiser
_ENGINE_SECONDS = 3e-4  # of Python in setting one up, for all the seeds of one setting and instance
_LEARNER_CYCLES = 60  # a generation
_DRIVER_BASE = 400e6  # bytes: the libraries and the chunks in hand
_CURVE_BYTES = 2 * 8 * CURVE_NODES * len(CURVE_VARIABLES)  # with its backup


def interpreted_seconds(grid: Grid) -> float:
    """The part of `run_seconds` that holds the GIL, even if the optimiser is compiled."""
    return _RUN_SECONDS + _ENGINE_SECONDS / grid.seeds


def run_seconds(grid: Grid) -> Floats:
    """The CPU time of one run, of shape (model, setting)."""
    optimiser, sizes = grid.optimiser, [model.size for model in grid.models.values()]
    cycles = {
        size: [optimiser.cycles(size, setting) for setting in grid.settings] for size in set(sizes)
    }
    per_generation = np.array([cycles[size] for size in sizes]) + _LEARNER_CYCLES
    fixed = len(grid.recorded) * 5e-6 + interpreted_seconds(grid)
    return per_generation * optimiser.generations / _CYCLES_PER_SECOND + fixed


def setup_seconds(model: Model) -> float:
    """The CPU time of building one instance, and a chain's curve."""
    exact_curve = model.size.is_chain and model.gibbs == "instance"
    return INSTANCE_SECONDS + model.size.edges * (4e-6 if exact_curve else 1e-7)


def survey_seconds(model: Model) -> float:
    return INSTANCE_SECONDS + costs.survey_seconds(model.size, model.stores_curve, model.effort)


def report_seconds(grids: Collection[Grid]) -> float:
    """The CPU time of starting up, and of the tables and the report."""
    rows = sum(grid.key_shape.model * grid.key_shape.setting for grid in grids)
    values = sum(grid.run_count * len(grid.recorded) for grid in grids)
    return 3 + 0.5 * len(grids) + 5e-3 * rows + 5e-7 * values


def task_bytes(grids: Collection[Grid]) -> float:
    """The most memory that one core uses."""

    def need(grid: Grid, model: Model) -> float:
        size = model.size
        instance = 100 * size.edges + 8 * size.n**2 * size.is_dense
        return instance + max(
            grid.optimiser.memory(size) + 100 * size.n,
            costs.survey_bytes(size, model.stores_curve, model.effort),
        )

    return 50e6 + max(need(grid, model) for grid in grids for model in grid.models.values())


def driver_bytes(grids: Collection[Grid]) -> float:
    reading = max(model.reading_bytes for grid in grids for model in grid.models.values())
    held = sum(5 * grid.run_count + _summary_bytes(grid) for grid in grids)
    first_child = PROCESS_BYTES * any(grid.optimiser.interpreted for grid in grids)
    return _DRIVER_BASE + first_child + max(reading, held)


def disk_bytes(grids: Collection[Grid]) -> float:
    """The results folder. Compression saves about a third."""

    def store(grid: Grid) -> float:
        runs = 5.5 * grid.run_count * len(grid.recorded) * len(RUN_VARIABLES)
        return runs + sum(
            grid.samples[name] * (_CURVE_BYTES * model.stores_curve + model.size.n / 2 + 100)
            + 2 * len(model.packed)
            for name, model in grid.models.items()
        )

    return 3e5 + sum(2.5e5 + store(grid) + _summary_bytes(grid) for grid in grids)


def _summary_bytes(grid: Grid) -> float:
    return 200 * grid.key_shape.model * grid.key_shape.setting * len(grid.recorded)


def check_memory(
    grids: Collection[Grid], cores: int, have: float, loaded: bool, source: str
) -> None:
    """Refuse a sweep that cannot fit, with `cores` at work here and perhaps all runs `loaded`."""
    need = driver_bytes(grids) + cores * task_bytes(grids) + 1.5 * disk_bytes(grids) * loaded
    if need > have:
        raise InputError(
            f"{source}: needs about {in_bytes(need)} of memory, and this process may use "
            f"{in_bytes(have)}; lower n, population or disorders, or use fewer --workers"
        )


def check_disk(grids: Collection[Grid], folder: Path, source: str) -> None:
    need = disk_bytes(grids)
    existing = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    free = shutil.disk_usage(existing).free
    if need > free:
        raise InputError(
            f"{source}: needs about {in_bytes(need)} of disk, and {existing} has {in_bytes(free)} "
            "free; use fewer seeds or disorders, or an --out with more room"
        )


def in_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
