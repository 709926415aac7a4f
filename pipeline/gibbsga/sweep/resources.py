"""Estimates of the CPU time, memory and disk that a sweep needs, and refusal of what cannot fit."""

import math
import shutil
from pathlib import Path

import numpy as np
import psutil

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.generations import recorded_generations
from gibbsga.optimisers.ga.costs import generation_cycles
from gibbsga.optimisers.ga.setting import Setting
from gibbsga.schema import RUN_VARIABLES
from gibbsga.sweep.definition import Sweep
from gibbsga.sweep.models import Model
from gibbsga.thermometer import costs

_CYCLES_PER_SECOND = 3.5e9
_RUN_OVERHEAD = 1e-4  # seconds of Python
_DRIVER_BASE = 400e6  # bytes: the libraries and the chunks in hand
_CURVE_BYTES = 24_600


def run_seconds(sweep: Sweep, annealing: bool = False) -> Floats:
    """The CPU time of one run, for each model and setting."""

    def cycles(model: Model, setting: Setting) -> float:
        if annealing:
            return setting.population * (30 + 2 * model.size.words * model.size.is_dense)
        return generation_cycles(model.size, setting)

    settings = [sweep.setting(position) for position in np.ndindex(sweep.shape[1:-2])]
    table = [[cycles(model, setting) for setting in settings] for model in sweep.models.values()]
    seconds = np.reshape(table, sweep.shape[:-2]) * sweep.generations / _CYCLES_PER_SECOND
    return seconds + _RUN_OVERHEAD


def setup_seconds(model: Model) -> float:
    """The CPU time of building one instance, and a chain's curve."""
    return 2e-4 + model.size.edges * (4e-6 if model.size.is_chain else 2e-7)


def survey_seconds(model: Model) -> float:
    return costs.survey_seconds(model.size, model.stores_curve, model.effort)


def task_bytes(sweep: Sweep) -> float:
    """The most memory that one core uses."""

    def need(model: Model) -> float:
        size = model.size
        instance = 100 * size.edges + 8 * size.n**2 * size.is_dense
        population = sweep.ga.population[-1] * (16 * size.words + 200) + 100 * size.n
        return instance + max(population, costs.survey_bytes(size))

    return 50e6 + max(map(need, sweep.models.values()))


def driver_bytes(sweep: Sweep) -> float:
    spins = sweep.disorders * sum(model.size.n + 500 for model in sweep.models.values())
    return _DRIVER_BASE + 5 * math.prod(sweep.shape) + 2 * spins + _summary_bytes(sweep)


def disk_bytes(sweep: Sweep) -> float:
    """The results folder before compression, which saves little."""
    values = math.prod(sweep.shape) * len(recorded_generations(sweep.generations))
    curves = sweep.disorders * sum(model.stores_curve for model in sweep.models.values())
    return 8 * values * len(RUN_VARIABLES) + _CURVE_BYTES * curves + _summary_bytes(sweep) + 5e6


def _summary_bytes(sweep: Sweep) -> float:
    return 160 * math.prod(sweep.shape[:-2]) * len(recorded_generations(sweep.generations))


def check_room(sweep: Sweep, local_cores: int, folder: Path | None, source: str) -> None:
    """Refuse a sweep that cannot fit. Without a folder, its runs must fit memory too."""
    if folder and not folder.exists():
        check_disk(disk_bytes(sweep), folder, source)
    need = (
        driver_bytes(sweep) + local_cores * task_bytes(sweep) + (0 if folder else disk_bytes(sweep))
    )
    have = psutil.virtual_memory().total
    if need > have:
        raise InputError(
            f"{source}: needs about {in_bytes(need)} of memory, and this machine has "
            f"{in_bytes(have)}; lower n, population or disorders, or use fewer --workers"
        )


def check_disk(need: float, folder: Path, source: str) -> None:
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
