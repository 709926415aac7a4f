"""The report's tables, as cells of text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from gibbsga.analysis import race_findings, tables
from gibbsga.analysis.figures.canvas import short_number
from gibbsga.analysis.race import race_keys
from gibbsga.analysis.summary import XI_COLUMNS
from gibbsga.analysis.tables import value_text

_MOST_ROWS = 300
_CURVES = {"limit": "that of infinite size", "instance": "each instance's own"}

type Cells = dict[str, str]
type Row = Mapping[Any, Any]


class Table(NamedTuple):
    rows: list[Cells]
    total: int


def summary_tables(summaries: Sequence[xr.Dataset]) -> dict[str, Table]:
    keys = tables.setting_keys(*summaries)
    xi = _labelled(tables.joined(summaries, (*XI_COLUMNS, "parted")), keys)
    return {
        "models": _models(summaries[0]),
        "optimisers": Table(list(map(_optimiser_row, _some(summaries))), len(summaries)),
        "xi": _table(xi, _xi_row),
        "plateau": _table(xi, _plateau_row),
        "gibbs": _table(xi, _gibbs_row),
        "residual": _table(_labelled(tables.residual_table(*summaries), keys), _residual_row),
    }


def race_table(race: xr.Dataset, total: int) -> Table:
    """Each model's leaders, of `total` rows in all."""
    count = _MOST_ROWS // race.sizes["model"]
    leaders = [race_findings.leaders(rows, count) for _, rows in race_findings.standings(race)]
    return _table(_labelled(pd.concat(leaders), race_keys(race)), _race_row)._replace(total=total)


class _Labelled(NamedTuple):
    rows: list[tuple[Cells, Row]]
    total: int


def _some(rows: Any) -> Any:
    """An odd step is less likely to keep meeting the same value of the last key."""
    return rows[:: -(-len(rows) // _MOST_ROWS) | 1]


def _labelled(frame: pd.DataFrame, keys: list[str]) -> _Labelled:
    """One optimiser has a column for each key. Several would leave most of those empty."""
    varies = frame.groupby("optimiser")[keys].nunique() > 1

    def label(row: Row) -> Cells:
        if len(varies) == 1:
            return {key: value_text(row[key]) for key in ("model", *keys)}
        name = row["optimiser"]
        words = [f"{key} = {value_text(row[key])}" for key in keys if varies.loc[name, key]]
        return {"model": row["model"], "optimiser": race_findings.entrant(name, ", ".join(words))}

    return _Labelled([(label(row), row) for row in _some(frame).to_dict("records")], len(frame))


def _table(labelled: _Labelled, cells: Callable[[Row], Cells]) -> Table:
    """A column that is empty throughout is left out."""
    rows = [label | cells(row) for label, row in labelled.rows]
    used = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table([{name: row[name] for name in used} for row in rows], labelled.total)


def _models(summary: xr.Dataset) -> Table:
    models = summary["disorders"].max(set(summary["disorders"].dims) - {"model"})
    rows = [
        {
            "model": row["model"],
            "spins, n": value_text(row.get("n")),
            "instances": str(row["disorders"]),
            "Gibbs curve used": _CURVES.get(row.get("gibbs", ""), "–"),
        }
        for row in _some(models.to_dataframe().reset_index()).to_dict("records")
    ]
    return Table(rows, models.size)


def _optimiser_row(summary: xr.Dataset) -> Cells:
    def values(name: str, default: str) -> str:
        found = summary[name].to_numpy().ravel().tolist() if name in summary.coords else [default]
        return ", ".join(map(value_text, found))

    return {
        "optimiser": values("optimiser", "ga"),
        "population": values("population", "–"),
        "generations": f"{int(summary['generation'][-1]):,}",
        "settings": f"{summary['runs'].size // summary.sizes['model']:,}",
        "runs": f"{int(summary['runs'].sum()):,}",
    }


def _span(row: Row, name: str, style: str) -> str:
    """A value with an interval that may be lopsided."""

    def text(value: float) -> str:
        written = format(value, style).replace("inf", "∞")
        return short_number(float(written)) if "e" in written else written

    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if pd.isna(row[name]):
        return "–"
    return text(row[name]) + ("" if pd.isna(low) else f" ({text(low)} to {text(high)})")


def _xi_row(row: Row) -> Cells:
    return {
        "ξ": tables.with_margin(row, "xi"),
        "slope's range": tables.slope_range(row),
        "window": tables.window(row),
        "verdict": row["verdict"],
        "ξ matched": tables.with_margin(row, "xi_matched"),
        "note": row["note"],
    }


def _plateau_row(row: Row) -> Cells:
    start = "still cooling" if row["still_cooling"] else _span(row, "t_plateau", ",.0f")
    return {
        "plateau from generation": start + ", but cools on" * row["cools_on"],
        "its T": _span(row, "temperature_plateau", ".3g"),
        "T at the window's end": _span(row, "temperature_window_end", ".3g"),
        "final T": _span(row, "temperature_final", ".3g"),
    }


def _gibbs_row(row: Row) -> Cells:
    if row["parted"]:
        agreement = _span(row, "t_gibbs", ",.0f") if row["t_gibbs"] > 0 else "never"
    else:
        agreement = "–" if pd.isna(row["t_gibbs"]) else f"{row['t_gibbs_low']:,.0f} at least"
    return {
        "thermometers agree up to generation": agreement,
        "variance there, over a Gibbs sample's": _span(row, "gibbs_variance_ratio", ".2f"),
    }


def _residual_row(row: Row) -> Cells:
    return {
        "residual": tables.with_margin(row, "residual", ".3g"),
        "best member": tables.with_margin(row, "residual_best", ".3g"),
        "one quench": tables.with_margin(row, "residual_quench", ".3g"),
        "exponent": tables.with_margin(row, "residual_exponent"),
        "window": tables.window(row, "residual_"),
        "ground": row["ground"],
        "note": row["note"],
    }


def _race_row(row: Row) -> Cells:
    return {
        "residual at the budget": tables.with_margin(row, "residual_at_budget", ".3g"),
        "behind the best": _span(row, "behind_best", ".2g"),
        "success": _span(row, "success", ".0%"),
        "evaluations to the target": _span(row, "evaluations_to_target", ".2g"),
        "note": row["note"],
    }
