"""Figures for a paper."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from gibbsga.analysis.figures.canvas import COLUMN, PAGE, Look
from gibbsga.analysis.figures.curves import KINDS, draw_curves
from gibbsga.analysis.figures.dependence import default_axis, draw_dependence
from gibbsga.analysis.figures.rows import Rows, best_settings, differences, gather, select
from gibbsga.analysis.race_findings import RANKING
from gibbsga.errors import InputError

_WIDTHS = {"column": COLUMN, "page": PAGE}


def plot(
    results: xr.Dataset | Sequence[xr.Dataset] | Mapping[str, xr.Dataset],
    kind: str = "temperature",
    *,
    x: str | None = None,
    panels: str | Sequence[str] | None = None,
    best: bool = False,
    width: str | float | None = None,
    title: str = "",
    **selection: Any,
) -> Figure:
    """A Matplotlib figure of a summary, of several in a list or by name, or of a race.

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
    rows = select(gather(_datasets(results)), selection)
    if best:
        if not rows.has("work_curve"):
            raise InputError("best needs a race, from gibbsga.race")
        rows = best_settings(rows, [kind] * (kind == "evaluations_to_target") + list(RANKING))
    panels = [panels] if isinstance(panels, str) else panels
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
    x = x or default_axis(rows, column, list(differences(rows))) or "model"
    return draw_dependence(rows, column, x, look, panels)


def _datasets(results: Any) -> list[xr.Dataset]:
    named = isinstance(results, Mapping) and not isinstance(results, xr.Dataset)
    listed = results if isinstance(results, list | tuple) else [results]
    datasets = list(results.values() if named else listed)
    if not datasets or not all(isinstance(dataset, xr.Dataset) for dataset in datasets):
        raise InputError("plot takes a Dataset from gibbsga.reduce, learn or race, or several")
    if any("done" in dataset for dataset in datasets):
        raise InputError("these are runs; plot gibbsga.reduce(runs), or gibbsga.race(...)")
    if named:
        return [dataset.assign_coords(optimiser=str(name)) for name, dataset in results.items()]
    return datasets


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
