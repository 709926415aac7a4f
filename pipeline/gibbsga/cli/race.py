"""The race as the terminal shows it, in 80 columns."""

import pandas as pd
import xarray as xr
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gibbsga.analysis.race_findings import leaders, standings, verdict
from gibbsga.cli.terminal import WIDTH, say

_MOST_MODELS = 12
_FEWEST_ROWS = 3
_COLUMNS = {
    "residual": ("residual_at_budget", ".3g"),
    "behind": ("behind_best", ".2g"),
    "success": ("success", ".0%"),
    "work to target": ("evaluations_to_target", ".2g"),
}


def show_race(race: xr.Dataset) -> None:
    """For each model, the leading entrants and the best of every optimiser."""
    models = list(standings(race))
    for model, rows in models[:_MOST_MODELS]:
        say(f"\n{verdict(model, rows)}")
        if len(rows) > 1 and rows["behind_best"].notna().any():
            Console(width=WIDTH).print(_table(leaders(rows, _FEWEST_ROWS)))
    if len(models) > _MOST_MODELS:
        say(f"\nrace.csv has {len(models) - _MOST_MODELS:,} more models.")


def _table(rows: pd.DataFrame) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("entrant", overflow="fold")
    for heading in _COLUMNS:
        table.add_column(heading, no_wrap=True)
    for row in rows.to_dict("records"):
        cells = (
            "–" if pd.isna(row[name]) else format(row[name], style)
            for name, style in _COLUMNS.values()
        )
        table.add_row(Text(row["name"]), *cells)
    return table
