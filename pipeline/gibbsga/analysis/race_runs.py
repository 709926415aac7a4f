"""One optimiser's runs, read a block at a time and cut down to a few numbers for each run."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.analysis.ensembles import SAMPLE_DIMENSIONS, finished_runs, in_standard_form, load
from gibbsga.errors import InputError, WorkError

# A run that ends with this share of the budget has spent it. Else optimisers could not all end
# within one budget, and an annealer would be scored before the cold end of its schedule.
NEARLY_ALL = 0.95
_RUNS_AT_ONCE = 2**14
_ROUNDING = 16 * np.finfo(float).eps


class Scores(NamedTuple):
    """Each is (model, entrant, disorder, seed), but the curves are (model, entrant, generation)."""

    before: Floats  # the residual at the last record within the budget; NaN if there is none
    after: Floats  # at the first record that has spent the budget, or else at the last
    spent: Floats  # the work behind `before`
    hit: NDArray[np.int64]  # the first record at the target; the number of records if none is
    solved_before: NDArray[np.bool_]
    solved_after: NDArray[np.bool_]
    work_curve: Floats
    residual_curve: Floats


@dataclass(frozen=True)
class Team:
    """An optimiser's runs. Each of its settings is an entrant."""

    runs: xr.Dataset
    done: NDArray[np.bool_]  # this and the next are (model, *settings, disorder, seed)
    total_work: Floats  # 0 where none was counted; NaN where none was recorded, or not done

    @property
    def settings(self) -> list[str]:
        return [str(name) for name in self.runs["done"].dims[1:-2]]

    def by_entrant(self, values: NDArray[Any]) -> NDArray[Any]:
        """The dimensions of the settings as one."""
        return values.reshape(len(values), -1, *values.shape[1 + len(self.settings) :])


def enter(name: str, runs: xr.Dataset, partial: bool) -> Team:
    runs = in_standard_form(runs, ("done", "ground_energy", "model"))
    if "model" not in runs.dims:
        runs = runs.expand_dims("model")
    if "generation" in runs["done"].dims:  # put there by a scalar selection, or by `where`
        runs = runs.assign(done=runs["done"].isel(generation=-1, drop=True))
    settings = [key for key in runs["done"].dims if key not in ("model", *SAMPLE_DIMENSIONS)]
    runs = runs.transpose("model", *settings, ..., *SAMPLE_DIMENSIONS)
    try:
        done = finished_runs(runs, partial)[1]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    total = np.full(done.shape, math.nan)
    if "evaluations" in runs and "energy_min_so_far" in runs:
        for block in _blocks(runs["evaluations"]):
            total[block] = _read(runs["evaluations"][block])[..., -1]
    return Team(runs, done, np.where(done, total, math.nan))


def per_instance(runs: xr.Dataset, name: str, default: float = math.nan) -> Floats:
    """A variable as (model, disorder), whatever dimensions a selection has given it."""
    variable = load(runs.variables.get(name, xr.Variable((), default)))
    sizes = {key: runs.sizes[key] for key in ("model", "disorder")}
    if others := [key for key in variable.dims if key not in sizes]:
        variable = variable.reduce(np.fmin.reduce, others)
    return variable.set_dims(sizes).to_numpy()


def score(team: Team, ground: Floats, budgets: Floats, target: float) -> Scores:
    """`ground` is (model, disorder), and `budgets` has a value for each model."""
    usable, records = team.total_work > 0, team.runs.sizes["generation"]
    before, after, spent = np.full((3, *usable.shape), math.nan)
    hit = np.full(usable.shape, records)
    solved_before, solved_after = np.zeros((2, *usable.shape), bool)
    work_curve, residual_curve = np.zeros((2, *usable.shape[:-2], records))
    # Every instance weighs the same, however many of its seeds there are.
    weights = usable / np.maximum(usable.sum(axis=-1, keepdims=True), 1)
    weights /= np.maximum(weights.sum(axis=(-2, -1), keepdims=True), 1)

    def per_run(values: Floats) -> Floats:
        spread = values.reshape(len(values), *[1] * len(team.settings), -1, 1, 1)
        return np.broadcast_to(spread, (*usable.shape, 1))

    scale = np.fmax(np.abs(ground), per_instance(team.runs, "energy_scale"))
    floor, goal = per_run(ground), per_run(target + _ROUNDING * (scale + target))
    for block in _blocks(team.runs["evaluations"]) if usable.any() else ():
        counts = usable[block][..., None]
        work = np.where(counts, _read(team.runs["evaluations"][block]), 0)
        best = _read(team.runs["energy_min_so_far"][block])
        residual = np.where(counts, np.maximum(best - floor[block], 0), 0)
        if np.isnan(residual).any():
            raise WorkError(
                "energy_min_so_far or ground_energy is NaN in a run that counted its work; run "
                "`gibbsga verify` on its folder, then the sweep again"
            )
        budget = per_run(budgets)[block]
        last, first = (work <= budget).sum(axis=-1) - 1, (work < budget).sum(axis=-1)
        first = np.maximum(first, last)  # several records may have the same work
        first = np.minimum(first, records - 1)
        before[block], spent[block] = _at(residual, last), _at(work, last)
        after[block] = _at(residual, first)
        hit[block] = (residual > goal[block]).sum(axis=-1)  # the best so far never rises
        solved_before[block], solved_after[block] = hit[block] <= last, hit[block] <= first
        for curve, values in ((work_curve, work), (residual_curve, residual)):
            curve[block[:-2]] += (values * weights[block][..., None]).sum(axis=(-3, -2))
    found = before, after, spent, hit, solved_before, solved_after, work_curve, residual_curve
    return Scores(*map(team.by_entrant, found))


def _at(curves: Floats, places: NDArray[np.int64]) -> Floats:
    """Each curve's value at its place; NaN beyond either end."""
    inside = np.clip(places, 0, curves.shape[-1] - 1)
    values = np.take_along_axis(curves, inside[..., None], axis=-1)[..., 0]
    return np.where(inside == places, values, math.nan)


def _blocks(curves: xr.DataArray) -> Iterator[tuple[slice, ...]]:
    """Boxes of runs that are made of the store's whole chunks, where those are small enough."""
    chunks = curves.encoding.get("preferred_chunks", {})
    lengths = curves.shape[:-1]
    steps = [min(chunks.get(name, 1), curves.sizes[name]) for name in curves.dims[:-1]]
    for axis in reversed(range(len(steps))):
        growth = max(_RUNS_AT_ONCE // math.prod(steps), 1)
        steps[axis] = min(steps[axis] * growth, lengths[axis])
    return itertools.product(
        *(
            [slice(start, start + step) for start in range(0, length, step)]
            for length, step in zip(lengths, steps, strict=True)
        )
    )


def _read(array: xr.DataArray) -> NDArray[Any]:
    return load(array.variable).to_numpy()
