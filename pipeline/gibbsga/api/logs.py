"""The thermometer, applied to another optimiser's log."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from gibbsga.analysis import tables
from gibbsga.analysis.cooling import Window
from gibbsga.analysis.summary import CURVES, reduce
from gibbsga.api import results
from gibbsga.api.histories import as_stored
from gibbsga.api.references import as_energies, instances_subject, limit_subject
from gibbsga.errors import InputError
from gibbsga.files.logs.columns import Columns, Role
from gibbsga.files.logs.runs import read_runs
from gibbsga.files.logs.sources import Layout
from gibbsga.files.toml import check
from gibbsga.store import folder as folders
from gibbsga.sweep.definition import Learning

type Log = str | os.PathLike[str] | pd.DataFrame | ArrayLike

type Names = str | Sequence[str] | None

QUANTITIES = ("energy", "fitness", "cut", "minus-cut")


def learn(
    log: Log | Sequence[Log],
    *,
    quantity: str,
    per_spin: bool,
    column: str | None = None,
    generation_column: str | None = None,
    run_column: Names = None,
    optimiser_column: Names = None,
    instance_column: str | None = None,
    member_column: Names = None,
    generations: ArrayLike | None = None,
    dims: Sequence[str] | None = None,
    counted_from: int | None = None,
    decimal: str = ".",
    instance: Any = None,
    limit: str | None = None,
    t0: float = 10.0,
    rate: float = 1.0,
    window: Window | None = None,
    **model: Any,
) -> xr.Dataset:
    """Learned and matched temperature, residual energy and ξ from a log, as `reduce` gives them.

    `log` is a file, a DataFrame or an array, or a list of them. A Series or DataArray carries
    its generations; a plain array is taken at `generations`, or at 0, 1, 2, … `dims` names its
    axes, as in `("generation", "member")`; without it, each row of values is a run.
    `quantity` is "energy", "fitness" (−energy), "cut" or "minus-cut".
    `counted_from` is the number that the log gives the random first population.

    Name the problem by `instance`: a file, a problem in memory, or a pattern or list of them,
    with `format` and the other keys of a sweep's model. Or name it by `limit`, "chain" or "sk",
    with `j0`, `j` and, for totals, `n`.

    If the logs hold several optimisers, the result has a dimension `optimiser`, and a curve is
    NaN at the generations that only the others recorded.
    """
    if quantity not in QUANTITIES:
        raise InputError(f"quantity = {quantity!r} is not known; use {', '.join(QUANTITIES)}")
    if (instance is None) == (limit is None):
        raise InputError("name the problem with one of instance and limit")
    learning = check(Learning, {"t0": t0, "rate": rate}, "learn")
    given: dict[Role, Names] = {
        "optimiser": optimiser_column,
        "instance": instance_column,
        "run": run_column,
        "member": member_column,
    }
    labels = {role: [it] if isinstance(it, str) else it or [] for role, it in given.items()}
    layout = Layout(
        Columns(column, generation_column, labels), generations, dims, counted_from, decimal
    )
    subject = (
        instances_subject(instance, model, learning)
        if limit is None
        else limit_subject(limit, model, learning)
    )
    runs = [
        as_energies(run, quantity, per_spin, subject.reference(run.instance))
        for run in read_runs(log, layout, subject.instances)
    ]
    summaries = [
        reduce(as_stored([run for run in runs if run.optimiser == name], subject), window)
        for name in dict.fromkeys(run.optimiser for run in runs)
    ]
    if len(summaries) == 1:
        return summaries[0]
    return xr.concat(summaries, "optimiser", data_vars="all", join="outer").transpose("model", ...)


def learn_into(folder: Path, logs: Sequence[Path], choices: Mapping[str, Any]) -> xr.Dataset:
    """`learn`, with its tables and figures written to a folder."""
    from gibbsga.analysis.figures.overview import overview

    folders.check_ownership(folder, "learn")
    summary = learn(logs, **choices)
    with folders.claimed(folder, "learn") as outputs:
        results.write_tables(outputs, [summary])
        measured = [name for name in CURVES if summary[name].notnull().any()]
        outputs.write({"curves.csv": tables.as_csv(tables.table(summary, measured))})
        results.write_figures(outputs, overview([summary]))
    return summary
