"""The results as the terminal shows them, in 80 columns."""

from typing import Any

import pandas as pd
import xarray as xr
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gibbsga.analysis import findings, tables
from gibbsga.cli.terminal import WIDTH, say

_MOST_ROWS = 100
_HEADINGS = {"sigma": "σ", "population": "M"}
_DISPENSABLE = ("xi_matched", "window", "residual")  # in this order, when settings need the room
_GAP = 2


def show_summary(*summaries: xr.Dataset) -> None:
    """A table for each optimiser and model, and then the findings for all of them."""
    step = -(-sum(summary["xi"].size for summary in summaries) // _MOST_ROWS)
    for summary in summaries:
        keys = tables.setting_keys(summary)
        rows = tables.xi_table(summary).assign(residual=tables.residual_table(summary)["residual"])
        for (model, optimiser), part in rows.groupby(["model", "optimiser"], sort=False):
            shown = part.iloc[::step]
            alone = len(summaries) == 1 and optimiser == "ga"
            say(f"\n{model}" if alone else f"\n{model}, {optimiser}")
            Console(width=WIDTH).print(_summary_table(shown, keys))
            if shown["still_cooling"].any():
                say("* still cooling")
            if len(shown) < len(part):
                say(f"and {len(part) - len(shown):,} rows between these, in the tables")
    say(f"\n{findings.cooling(*summaries)}")
    for warning in findings.warnings(*summaries):
        say(warning)


def _results(row: dict[str, Any]) -> dict[str, str]:
    return {
        "xi ± 95%": tables.with_margin(row, "xi"),
        "slopes": tables.slope_range(row),
        "xi_matched": tables.with_margin({"xi": row["xi_matched"]}, "xi"),
        "window": tables.window(row),
        "verdict": row["verdict"] + "*" * row["still_cooling"],
        "residual": tables.with_margin({"residual": row["residual"]}, "residual", ".3g"),
    }


def _summary_table(rows: pd.DataFrame, keys: list[str]) -> Table:
    settings = rows[keys].map(
        lambda value: f"{value:g}" if isinstance(value, float) else str(value)
    )
    settings = settings.rename(columns=_HEADINGS).reset_index(drop=True)
    results = pd.DataFrame(map(_results, rows.to_dict("records")))
    for heading in _DISPENSABLE:
        if _width(settings) + _width(results) - _GAP > WIDTH:
            del results[heading]
    gap = _GAP if _width(settings) + _width(results) - _GAP <= WIDTH else 1
    table = Table(box=None, pad_edge=False, padding=(0, gap, 0, 0))
    for heading in settings:
        table.add_column(Text(heading), overflow="fold")
    for heading in results:
        table.add_column(heading, no_wrap=True)
    for cells in pd.concat([settings, results], axis=1).to_numpy():
        table.add_row(*map(Text, cells))
    return table


def _width(cells: pd.DataFrame) -> int:
    return sum(max(map(cell_len, [heading, *column])) + _GAP for heading, column in cells.items())
