"""The race: every optimiser and setting at equal work, on the same instances."""

import json
import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gibbsga.aliases import Floats
from gibbsga.analysis import race_statistics as statistics
from gibbsga.analysis.race_runs import NEARLY_ALL, Scores, Team, enter, per_instance, score
from gibbsga.analysis.summary import RESIDUAL_COLUMNS, XI_COLUMNS, with_bounds
from gibbsga.analysis.tables import value_text
from gibbsga.errors import InputError

ESTIMATES = ("residual_at_budget", "behind_best", "success", "evaluations_to_target")
_NUMBERS = ("budget", *with_bounds(*ESTIMATES), "evaluations_used")
COLUMNS = (*_NUMBERS, "target", "disorders", "runs", "resampled", "note")
MOST_OF = 0.8  # the budget. Only in their first generations are runs recorded further apart
_CURVES = ("work_curve", "residual_curve")
_RESERVED = {*COLUMNS, *_CURVES, "entrant", "record", "setting", *XI_COLUMNS, *RESIDUAL_COLUMNS}


class _Row(NamedTuple):
    cells: dict[str, Any]
    notes: list[str]
    samples: Floats | None = None  # (2, sample): before and after the budget; NaN if it has no run


def race(
    runs: Mapping[str, xr.Dataset],
    target: float = 0.0,
    budget: float | None = None,
    partial: bool = False,
) -> xr.Dataset:
    """Compare optimisers at equal work, from each one's runs under its name.

    The result has the columns of race.csv along `model` and `entrant`, which is an optimiser with
    one setting. `target` is the residual energy per spin that counts as solved. `budget` is in
    evaluations, and is by default the most that every run on a model reached. Runs that are not
    done are an error unless `partial` is set.
    """
    _check(runs, target, budget)
    teams = {name: enter(name, dataset, partial) for name, dataset in runs.items()}
    ground = _common_ground(teams)
    budgets = np.full(len(ground), math.nan if budget is None else float(budget))
    for team in teams.values() if budget is None else ():
        counted = np.where(team.total_work > 0, team.total_work, math.nan)
        budgets = np.fmin(budgets, np.fmin.reduce(counted.reshape(len(ground), -1), axis=1))
    scores = [score(team, ground, budgets, target) for team in teams.values()]
    rows = [
        _race_on(model, list(teams.values()), scores, budgets[model])
        for model in range(len(ground))
    ]
    cells = [[row.cells | {"target": float(target)} for row in model] for model in rows]
    variables: dict[str, Any] = {
        name: (
            ("model", "entrant"),
            np.array(
                [[row.get(name, math.nan) for row in model] for model in cells],
                object if name in ("resampled", "note") else None,
            ),
        )
        for name in COLUMNS
    }
    for name in _CURVES:
        variables[name] = ("model", "entrant", "record"), _padded(scores, name)
    first = next(iter(teams.values())).runs
    quench = np.fmin.reduce([per_instance(team.runs, "quench_energy") for team in teams.values()])
    variables["residual_quench"] = xr.DataArray(quench - ground, dims=("model", "disorder")).mean(
        "disorder"
    )
    models = {
        name: ("model", np.broadcast_to(array, len(ground)))
        for name, array in first.coords.items()
        if array.dims == ("model",) or name == "n"
    }
    entrants = _entrants(teams)
    keys = [name for name in entrants if name not in ("optimiser", "setting")]
    coordinates = models | {name: ("entrant", values) for name, values in entrants.items()}
    return xr.Dataset(variables, coordinates, {"keys": json.dumps(keys)})


def race_table(race: xr.Dataset) -> pd.DataFrame:
    """A row for each model, optimiser and setting. A key that it does not have is empty."""
    race = in_race_form(race)
    names = ["model", *race_keys(race), "optimiser", "n", *COLUMNS]
    sizes = {name: race.sizes[name] for name in ("model", "entrant")}
    table = pd.DataFrame(
        {
            name: race.variables[name].set_dims(sizes).to_numpy().ravel()
            for name in names
            if name in race.variables
        }
    )
    keys = table[race_keys(race)].select_dtypes(float)
    whole = [name for name, values in keys.items() if values.dropna().mod(1).eq(0).all()]
    return table.astype({name: "Int64" for name in whole if keys[name].abs().max() < 2**53})


def race_keys(race: xr.Dataset) -> list[str]:
    """The keys that any optimiser sweeps, in order."""
    return json.loads(race.attrs["keys"])


def in_race_form(race: xr.Dataset) -> xr.Dataset:
    """A race along `model` and `entrant`, however it was selected."""
    missing = [name for name in ("model", "entrant") if name not in race.dims]
    return race.expand_dims(missing).transpose("model", "entrant", ...)


def _check(runs: Mapping[str, xr.Dataset], target: float, budget: float | None) -> None:
    if isinstance(runs, xr.Dataset) or not isinstance(runs, Mapping) or not runs:
        raise InputError('race takes each optimiser\'s runs by name, as in race({"ga": runs})')
    if not (isinstance(target, numbers.Real) and 0 <= target < math.inf):
        raise InputError(f"target = {target!r} is not a residual energy per spin of 0 or more")
    if not (budget is None or (isinstance(budget, numbers.Real) and 0 < budget < math.inf)):
        raise InputError(f"budget = {budget!r} is not a positive number of evaluations")


def _common_ground(teams: Mapping[str, Team]) -> Floats:
    """The lowest ground energy that any optimiser has for each (model, disorder)."""
    (name, first), *others = teams.items()
    for other, team in others:
        same = all(np.array_equal(first.runs[key], team.runs[key]) for key in ("model", "disorder"))
        if same:
            ours, theirs = (per_instance(side.runs, "checksum", 0) for side in (first, team))
            same = not ((ours > 0) & (theirs > 0) & (ours != theirs)).any()
        if not same:
            raise InputError(
                f"{name} and {other} have different instances; race optimisers of one sweep, and "
                "select the same models and disorders in each"
            )
    return np.fmin.reduce([per_instance(team.runs, "ground_energy") for team in teams.values()])


def _entrants(teams: Mapping[str, Team]) -> dict[str, Any]:
    """Each entrant's optimiser, its keys, and those keys in words."""
    frames, swept = [], {key for team in teams.values() for key in team.settings}
    for name, team in teams.items():
        sizes = {key: team.runs.sizes[key] for key in team.settings}
        keys = {
            f"set_{key}" if key in _RESERVED else str(key): array.variable.set_dims(sizes)
            for key, array in team.runs.coords.items()
            if (array.dims or key in swept) and set(array.dims) <= set(sizes)
        }
        order = sorted(keys, key=lambda key: [*sizes, key].index(key))
        frame = pd.DataFrame(
            {key: keys[key].to_numpy().ravel() for key in order}, range(math.prod(sizes.values()))
        )
        varied = frame.loc[:, frame.nunique() > 1]
        words = [
            ", ".join(f"{key} = {value_text(varied[key][at])}" for key in varied)
            for at in frame.index
        ]
        frames.append(frame.assign(optimiser=name, setting=words))
    joined = pd.concat(frames, ignore_index=True)
    return {
        str(key): values.to_numpy()
        if values.dtype.kind in "iuf"
        else np.array([value_text(value) for value in values], object)
        for key, values in joined.items()
    }


def _padded(scores: list[Scores], name: str) -> Floats:
    """A curve of every entrant. It is NaN past an entrant's last record, and without work."""
    curves = [np.where(part.work_curve > 0, getattr(part, name), math.nan) for part in scores]
    longest = max(curve.shape[-1] for curve in curves)
    widths = [((0, 0), (0, 0), (0, longest - curve.shape[-1])) for curve in curves]
    return np.hstack(
        [np.pad(*pair, constant_values=math.nan) for pair in zip(curves, widths, strict=True)]
    )


def _race_on(model: int, teams: list[Team], scores: list[Scores], budget: float) -> list[_Row]:
    works = [team.by_entrant(team.total_work)[model] for team in teams]
    instances = np.any([(work > 0).any(axis=(0, 2)) for work in works], axis=0)
    paired = bool(instances.sum() > 1)
    rows = [
        _row(Scores(*(part[model, at] for part in found)), work[at], done, paired, budget)
        for team, found, work in zip(teams, scores, works, strict=True)
        for at, done in enumerate(team.by_entrant(team.done)[model])
    ]
    racing = [row for row in rows if row.samples is not None]
    samples = [row.samples for row in rows if row.samples is not None]
    if paired and racing:
        shared = np.isfinite(samples).all(axis=(0, 1))
        samples = [values[:, shared] for values in samples]
        for row in racing:
            if row.cells["disorders"] > shared.sum():
                row.notes.append(f"behind_best has the {shared.sum()} instances that all rows have")
    if racing and samples[0].size:
        before, after = ([values[side] for values in samples] for side in (0, 1))
        for row, cells in zip(racing, statistics.behind_best(before, after, paired), strict=True):
            row.cells.update(zip(with_bounds("behind_best"), cells, strict=True))
            if math.isnan(cells[1]) and row.cells["resampled"] != "none":
                row.notes.append("behind_best has no interval: a rival has one sample")
    for row in rows:
        row.cells.update(budget=budget, note="; ".join(row.notes))
    return rows


def _row(scores: Scores, total: Floats, done: Any, paired: bool, budget: float) -> _Row:
    """One entrant on one model, from arrays of (disorder, seed)."""
    usable = total > 0
    present, runs = usable.any(axis=1), int(usable.sum())
    count = int(present.sum()) if paired else runs
    resampled = "" if not runs else "none" if count < 2 else "disorders" if paired else "seeds"
    cells: dict[str, Any] = {"disorders": int(present.sum()), "runs": runs, "resampled": resampled}
    notes = [
        f"{number} runs are left out: {reason}"
        for number, reason in (
            ((done & np.isnan(total)).sum(), "they were stored before work was recorded"),
            ((total == 0).sum(), "they counted no work; call problem.energy"),
        )
        if number
    ]
    if not runs:
        return _Row(cells, notes or ["no run is done"])
    notes += {
        "seeds": ["one instance: intervals hold for it alone"],
        "none": ["one sample: no intervals"],
    }.get(resampled, [])

    needed = statistics.work_to_target(scores.hit[present], usable[present], scores.work_curve)
    if math.isinf(needed[0]):
        solved = (usable & (scores.hit < len(scores.work_curve))).any(axis=1).sum()
        notes.append(f"the target was reached on {solved} of {present.sum()} instances")
    else:
        cells |= zip(with_bounds("evaluations_to_target"), needed, strict=True)
        if math.isnan(needed[1]) and count > 1:
            notes.append(f"a median's interval needs {statistics.FEWEST_FOR_MEDIAN} instances")
    if np.isnan(scores.before[usable]).any():
        return _Row(cells, [*notes, "its first generation costs more than the budget"])
    if (shortest := total[usable].min()) < NEARLY_ALL * budget:
        return _Row(
            cells, [*notes, f"a run ends at {shortest:,.0f} evaluations; raise generations"]
        )

    def per_sample(values: Any) -> Floats:
        if not paired:
            return values[usable].astype(float)
        return np.where(usable, values, 0)[present].sum(axis=1) / usable[present].sum(axis=1)

    samples = np.array([per_sample(scores.before), per_sample(scores.after)])
    solved_shares = per_sample(scores.solved_before), per_sample(scores.solved_after)
    estimates = statistics.mean_residual(*samples) + statistics.success_rate(*solved_shares, runs)
    cells |= zip(with_bounds("residual_at_budget", "success"), estimates, strict=True)
    cells["evaluations_used"] = used = per_sample(scores.spent).mean()
    if used < MOST_OF * budget:
        notes.append(f"scored at {used:,.0f} evaluations, as its next record is past the budget")
    if paired:
        placed = np.full((2, len(total)), math.nan)
        placed[:, present] = samples
        samples = placed
    return _Row(cells, notes, samples)
