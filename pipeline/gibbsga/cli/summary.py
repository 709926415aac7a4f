"""The results as the terminal shows them, in 80 columns."""

import itertools
from collections.abc import Iterable
from typing import Any

import pandas as pd
import xarray as xr
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gibbsga.analysis import findings, tables
from gibbsga.analysis.summary import XI_COLUMNS
from gibbsga.cli.terminal import WIDTH, say

_MOST_ROWS = 100  # beyond this, each model and optimiser gets one line
_MOST_LINES = 30
_FEW_ROWS = 4  # optimisers with no more settings than this share their model's table
_HEADINGS = {"sigma": "σ", "population": "M"}
_DISPENSABLE = ("xi_matched", "window", "residual")  # in this order, when settings need the room
_MARKS = {"still_cooling": ("*", "still cooling"), "cools_on": ("~", "cools on after its plateau")}
_GAP = 2


def show_summary(*summaries: xr.Dataset) -> None:
    """The rows, or a digest of them if they are many, and then the findings."""
    rows = tables.joined(summaries, (*XI_COLUMNS, "residual"))
    if len(rows) > _MOST_ROWS:
        _show_digest(rows)
    else:
        keys = {
            str(name): tables.setting_keys(summary)
            for summary in summaries
            for name in tables.table(summary, ["runs"])["optimiser"]  # a log may hold several
        }
        for model, part in rows.groupby("model", sort=False):
            _show_model(str(model), part, keys)
        if rows["still_cooling"].any() or rows["cools_on"].any():
            marks = (f"{mark} {text}" for name, (mark, text) in _MARKS.items() if rows[name].any())
            say("; ".join(marks))
    say(f"\n{findings.cooling(*summaries)}")
    for warning in findings.warnings(*summaries):
        say(warning)


def _show_model(model: str, rows: pd.DataFrame, keys: dict[str, list[str]]) -> None:
    """`keys` are the axes of each optimiser."""
    few = rows.groupby("optimiser")["runs"].transform("size") <= _FEW_ROWS
    if rows["optimiser"][few].nunique() > 1:
        varying = {
            name: [key for key in keys[str(name)] if part[key].nunique() > 1]
            for name, part in rows[few].groupby("optimiser")
        }
        labels = [_label(row, varying[row["optimiser"]]) for row in _records(rows[few])]
        _show(model, pd.DataFrame({"optimiser": labels}), map(_results, _records(rows[few])))
        rows = rows[~few]
    for name, part in rows.groupby("optimiser", sort=False):
        settings = part[keys[str(name)]].map(tables.value_text).rename(columns=_HEADINGS)
        title = model if list(keys) == ["ga"] else f"{model}, {name}"
        _show(title, settings, map(_results, _records(part)))


def _show_digest(rows: pd.DataFrame) -> None:
    groups = rows.groupby(["model", "optimiser"], sort=False)
    shown = dict(itertools.islice(groups, _MOST_LINES))
    labels = pd.DataFrame(list(shown), columns=["model", "optimiser"])
    _show(
        f"{len(rows):,} settings, each with a row in xi.csv", labels, map(_digest, shown.values())
    )
    if len(groups) > len(shown):
        say(f"and {len(groups) - len(shown):,} more")


def _digest(rows: pd.DataFrame) -> dict[str, str]:
    return {
        "settings": f"{len(rows):,}",
        "power-law": f"{(rows['verdict'] == 'power-law').sum():,}",
        "xi": tables.slope_range({"xi_min": rows["xi"].min(), "xi_max": rows["xi"].max()}),
        "slopes": tables.slope_range(
            {"xi_min": rows["xi_min"].min(), "xi_max": rows["xi_max"].max()}
        ),
        "least residual": tables.with_margin({"least": rows["residual"].min()}, "least", ".3g"),
    }


def _records(rows: pd.DataFrame) -> list[Any]:
    return rows.to_dict("records")


def _label(row: dict[str, Any], keys: list[str]) -> str:
    setting = ", ".join(
        f"{_HEADINGS.get(key, key)} = {tables.value_text(row[key])}" for key in keys
    )
    return f"{row['optimiser']} ({setting})" if setting else str(row["optimiser"])


def _results(row: dict[str, Any]) -> dict[str, str]:
    return {
        "xi ± 95%": tables.with_margin(row, "xi"),
        "slopes": tables.slope_range(row),
        "xi_matched": tables.with_margin({"xi": row["xi_matched"]}, "xi"),
        "window": tables.window(row),
        "verdict": row["verdict"]
        + "".join(mark for name, (mark, _) in _MARKS.items() if row[name]),
        "residual": tables.with_margin({"residual": row["residual"]}, "residual", ".3g"),
    }


def _show(title: str, settings: pd.DataFrame, cells: Iterable[dict[str, str]]) -> None:
    settings, results = settings.reset_index(drop=True), pd.DataFrame(cells)
    for heading in _DISPENSABLE:
        if heading in results and _width(settings) + _width(results) - _GAP > WIDTH:
            del results[heading]
    gap = _GAP if _width(settings) + _width(results) - _GAP <= WIDTH else 1
    table = Table(box=None, pad_edge=False, padding=(0, gap, 0, 0))
    for heading in settings:
        table.add_column(Text(heading), overflow="fold")
    for heading in results:
        table.add_column(heading, no_wrap=True)
    for line in pd.concat([settings, results], axis=1).to_numpy():
        table.add_row(*map(Text, line))
    say(f"\n{title}")
    Console(width=WIDTH).print(table)


def _width(cells: pd.DataFrame) -> int:
    return sum(max(map(cell_len, [heading, *column])) + _GAP for heading, column in cells.items())
