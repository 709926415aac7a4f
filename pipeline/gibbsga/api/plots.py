"""Figures for a paper."""

import json
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from gibbsga.analysis.figures.canvas import COLUMN, PAGE, Look
from gibbsga.analysis.figures.curves import KINDS, draw_curves
from gibbsga.analysis.figures.dependence import default_axis, draw_dependence
from gibbsga.analysis.figures.rows import Rows, best_settings, differences, gather, select
from gibbsga.analysis.race import ESTIMATES, race
from gibbsga.analysis.race_findings import RANKING
from gibbsga.analysis.summary import reduce
from gibbsga.errors import InputError
from gibbsga.store.outputs import read_summary

type Results = str | os.PathLike[str] | xr.Dataset | Mapping[str, xr.Dataset]

_WIDTHS = {"column": COLUMN, "page": PAGE}


def plot(
    results: Results | Sequence[Results],
    kind: str = "temperature",
    *,
    x: str | None = None,
    panels: str | Sequence[str] | None = None,
    best: bool = False,
    width: str | float | None = None,
    title: str = "",
    **selection: Any,
) -> Figure:
    """A Matplotlib figure of a results folder, runs, a summary or a race, or a list of them.

    `kind` is a curve: "temperature", "local_exponent", "residual", "thermometers",
    "ensemble_variance_ratio", "variance_ratio", "diversity" or "race". Or it is "plateau",
    "first_step" or any column of the tables, against the key `x`. "bonds" takes a run on a chain,
    from `simulate(..., keep_populations=True)`.

    Other keywords select rows, as in `sigma=2, n=[250, 500]`. Each value of the keys in `panels`
    gets a panel, and what else varies gets a line. In a race, `best` keeps each optimiser's best
    setting. `width` is "column", "page" or inches.
    """
    inches = _WIDTHS.get(width, width) if isinstance(width, str) else width
    if not (inches is None or (isinstance(inches, numbers.Real) and 2 <= float(inches) <= 50)):
        raise InputError(f"width = {width!r} is not 'column', 'page' or 2 to 50 inches")
    look = Look(inches and float(inches), title, typeset=True)
    if kind == "bonds":
        return _bonds(results, look)
    racing = best or kind in ("race", *ESTIMATES)
    rows = gather(_datasets(results, racing))
    rows = select(rows, {rows.column_of(key): value for key, value in selection.items()})
    if racing and not rows.has("work_curve"):
        raise InputError(
            f"{'best' if best else repr(kind)} needs a race; pass the results folder or the runs"
        )
    if racing and not (rows.table["runs"] > 0).any():
        raise InputError(f"there is no race to draw: {rows.table['note'].iloc[0]}")
    if best:
        rows = best_settings(rows, [kind] * (kind == "evaluations_to_target") + list(RANKING))
    if panels is not None:
        panels = [*map(rows.column_of, [panels] if isinstance(panels, str) else panels)]
    curves = [name for name, curve in KINDS.items() if _has_curve(rows, curve.needs)]
    if kind in curves and x is None:
        return draw_curves(rows, KINDS[kind], look, panels)
    if kind == "first_step" and "residual" in curves:
        rows = _with_first_step(rows)
    column = "temperature_plateau" if kind == "plateau" else kind
    columns = [name for name in rows.table.select_dtypes("number") if _is_result(rows, name)]
    if column not in columns:
        named = [name for name in columns if not name.endswith(("_low", "_high"))]
        raise InputError(
            f"these results have no {kind!r}{' to draw against x' * bool(x)}. Their curves are "
            f"{', '.join(curves) or 'none'}; their columns are {', '.join(named)}"
        )
    x = rows.column_of(x) if x else default_axis(rows, column, list(differences(rows))) or "model"
    return draw_dependence(rows, column, x, look, panels)


def _datasets(results: Any, racing: bool) -> list[xr.Dataset]:
    """Summaries, or races if `racing`. Runs are reduced or raced, and a folder has both ready."""
    if isinstance(results, str | os.PathLike):
        groups = read_summary(Path(results)).values()
        if racing and not any("work_curve" in group for group in groups):
            raise InputError(f"{results}: holds no race; run `gibbsga reduce` on a sweep's folder")
        return [group for group in groups if ("work_curve" in group) == racing]
    if isinstance(results, list | tuple) and results:
        if racing and sum(map(_are_runs, results)) > 1:  # each would get its own budget
            raise InputError("runs race at equal work when they are named together, in a dict")
        return [dataset for each in results for dataset in _datasets(each, racing)]
    if isinstance(results, xr.Dataset):
        if not _are_runs(results):
            return [results]
        results = {results["optimiser"].item() if "optimiser" in results else "ga": results}
    named = dict(results) if isinstance(results, Mapping) else {}
    if not named or not all(isinstance(each, xr.Dataset) for each in named.values()):
        raise InputError("plot takes a results folder, or what run, reduce, learn or race returned")
    if racing and all(map(_are_runs, named.values())):
        sweep = json.loads(next(iter(named.values())).attrs.get("sweep", "{}"))
        return [race(named, **sweep.get("race", {}))]
    return [
        (reduce(each) if _are_runs(each) else each).assign_coords(optimiser=str(name))
        for name, each in named.items()
    ]


def _are_runs(results: Any) -> bool:
    return isinstance(results, xr.Dataset) and "energy_mean" in results


def _has_curve(rows: Rows, name: str) -> bool:
    return rows.has(name) and any({"generation", "record"} & {*part.dims} for part in rows.sources)


def _is_result(rows: Rows, name: str) -> bool:
    return name == "first_step" or any(name in source.data_vars for source in rows.sources)


def _with_first_step(rows: Rows) -> Rows:
    def fall(row: dict[str, Any]) -> float:
        residual = rows.curve(row, "residual_curve")
        recorded = rows.curve(row, "generation")[:2].tolist() == [0, 1]
        return residual[0] - residual[1] if recorded else math.nan

    falls = [fall(row) for row in rows.table.to_dict("records")]
    return replace(rows, table=rows.table.assign(first_step=falls))


def _bonds(run: Any, look: Look) -> Figure:
    from gibbsga.analysis.figures.bonds import draw_bonds  # only this figure needs the models
    from gibbsga.api.couplings import couplings

    if not (isinstance(run, xr.Dataset) and "spins" in run and run["kind"].item() == "chain"):
        raise InputError('"bonds" needs a run from simulate("chain", ..., keep_populations=True)')
    if abs(float(run.get("h", 0))) > 0:
        raise InputError('"bonds" needs h = 0, as a field changes what a Gibbs sample satisfies')
    matrix = couplings(run, run["model"].item(), run["disorder"].item())
    run = run if "generation" in run.dims else run.expand_dims("generation")
    return draw_bonds(run, matrix.diagonal(1), look)
