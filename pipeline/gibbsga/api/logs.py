"""The thermometer, applied to another optimiser's log."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from gibbsga.aliases import Floats
from gibbsga.analysis import tables
from gibbsga.analysis.cooling import Window
from gibbsga.analysis.slopes import FEWEST_POINTS
from gibbsga.analysis.summary import CURVES, reduce
from gibbsga.api import results
from gibbsga.api.references import Reference, as_energies, instance_reference, limit_reference
from gibbsga.errors import InputError
from gibbsga.files.logs import Columns, tables_in, tidy_log
from gibbsga.files.toml import check
from gibbsga.generations import recorded_generations
from gibbsga.store import folder as folders
from gibbsga.store.durable import write_text
from gibbsga.sweep.definition import Learning
from gibbsga.thermometer.curve import matched_beta
from gibbsga.thermometer.learner import Learner

_log = logging.getLogger("gibbsga")

Run: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrayLike

_BLOCK = 2**16


def learn(
    log: Run | Sequence[Run],
    *,
    quantity: str,
    per_spin: bool,
    column: str = "value",
    generation_column: str | None = None,
    run_column: str | None = None,
    generations: ArrayLike | None = None,
    counted_from: int = 0,
    decimal: str = ".",
    instance: str | os.PathLike[str] | None = None,
    limit: str | None = None,
    t0: float = 10.0,
    rate: float = 1.0,
    window: Window | None = None,
    **model: Any,
) -> xr.Dataset:
    """Learned and matched temperature, residual energy and ξ from a log, as `reduce` gives them.

    `log` is one run or a list of runs, each a file, a DataFrame or an array of mean values. A
    Series or DataArray carries its generations; a plain array is taken at `generations`, or at
    0, 1, 2, … In a table, the rows of one generation are averaged.
    `quantity` is "energy", "fitness" (−energy) or "cut".
    `counted_from` is the number that the log gives the random first population.

    Name the problem by `instance`, a file, with `format` and if wanted `ground_energy`,
    `energy_scale` and `effort`. Or name it by `limit`, "chain" or "sk", with `j0`, `j` and, for
    totals, `n`.
    """
    if quantity not in ("energy", "fitness", "cut"):
        raise InputError(f"quantity = {quantity!r} is not known; use 'energy', 'fitness' or 'cut'")
    if (instance is None) == (limit is None):
        raise InputError("name the problem with one of instance and limit")
    learning = check(Learning, {"t0": t0, "rate": rate}, "learn")
    columns = Columns(column, generation_column, run_column)
    logs = [
        (source, tidy_log(table, columns, source))
        for source, table in tables_in(log, columns, generations, decimal)
    ]
    reference = limit_reference(limit, model) if limit else instance_reference(instance, model)
    histories = [
        history
        for source, tidy in logs
        for history in _histories(
            as_energies(tidy, source, quantity, per_spin, reference), counted_from, source
        )
    ]
    name = limit or Path(str(instance)).name
    summary = reduce(_as_runs(histories, reference, learning).expand_dims(model=[name]), window)
    _discard_interpolated_fits(summary, histories)
    return summary.assign(ground=("model", ["limit"])) if limit else summary


def _discard_interpolated_fits(summary: xr.Dataset, histories: list[pd.Series]) -> None:
    """Between logged generations, a fit would measure nothing but our own straight lines."""
    for name, prefix, note in (
        ("xi", "", "xi_note"),
        ("residual_exponent", "residual_", "residual_note"),
    ):
        first, last = (summary[f"{prefix}t_{end}"].item() for end in ("min", "max"))
        logged = min(((first <= run.index) & (run.index <= last)).sum() for run in histories)
        if summary[name].notnull().item() and logged < FEWEST_POINTS:
            for column in summary:
                if str(column).startswith(name) and summary[column].dtype.kind == "f":
                    summary[column][:] = np.nan
            reason = f"no {name}: under {FEWEST_POINTS} generations are logged in its window"
            summary[note][:] = "; ".join(filter(None, [reason, summary[note].item()]))
            if name == "xi":
                summary["verdict"][:] = "short"
                _log.warning("%s; log more often", reason)


def learn_into(folder: Path, logs: Sequence[Path], choices: Mapping[str, Any]) -> xr.Dataset:
    """`learn`, with its tables and figures written to a folder."""
    from gibbsga.analysis.figures import canvas, curves

    folders.check_ownership(folder, "learn")
    summary = learn(logs, **choices)
    with folders.claimed(folder, "learn"), canvas.house_style():
        results.write_summary_files(folder, summary)
        measured = [name for name in CURVES if summary[name].notnull().any()]
        write_text(folder / "curves.csv", tables.as_csv(tables.table(summary, measured)))
        for kind in (curves.TEMPERATURE, curves.LOCAL_EXPONENT, curves.RESIDUAL):
            results.write_figures(folder / "figures", curves.draw_curves(summary, kind))
    return summary


def _histories(log: pd.DataFrame, counted_from: int, source: str) -> Iterator[pd.Series]:
    """Each run's mean energy, indexed by generation."""
    for _, rows in log.groupby("run"):
        history = rows.groupby(rows["generation"] - counted_from)["value"].mean()
        if history.index[0] < 0 or len(history) < 2:
            raise InputError(
                f"{source}: a run needs two generations or more, from {counted_from} on"
            )
        yield history


def _as_runs(histories: list[pd.Series], reference: Reference, learning: Learning) -> xr.Dataset:
    """Runs as a sweep stores them, over the generations that all the logs cover."""
    first, last = max(run.index[0] for run in histories), min(run.index[-1] for run in histories)
    if first > last:
        raise InputError("the runs have no generation in common; learn from them one by one")
    if any(run.index[-1] > last for run in histories):
        _log.warning("the runs differ in length; all are cut at generation %d", last)
    recorded = recorded_generations(last)
    recorded = recorded[recorded >= first]
    learner = Learner(reference.curve, learning.t0, learning.rate, reference.energy_scale)
    random_energy = np.interp(0, reference.curve.beta, reference.curve.energy)

    def follow(history: pd.Series) -> tuple[Floats, Floats]:
        if history.index[0] > 0:  # the first population is random, whether it was logged or not
            history = pd.concat([pd.Series([random_energy]), history])
        known = history.index.to_numpy(np.float64), history.to_numpy()
        blocks = (
            np.arange(start, min(start + _BLOCK, last + 1)) for start in range(0, last + 1, _BLOCK)
        )
        beta = learner.follow((np.interp(block, *known) for block in blocks), recorded)
        return np.interp(recorded, *known), beta

    energy, beta = np.swapaxes([follow(history) for history in histories], 0, 1)
    curves = {
        "energy_mean": energy,
        "beta": beta,
        "beta_matched": matched_beta(reference.curve, energy)[0],
    }
    variables = {name: (("seed", "generation"), values) for name, values in curves.items()}
    return xr.Dataset(variables | reference.variables, {"generation": recorded})
