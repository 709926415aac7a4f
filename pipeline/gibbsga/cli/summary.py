"""The results as the terminal shows them, in 80 columns."""

import pandas as pd
import xarray as xr
from rich.console import Console
from rich.table import Table

from gibbsga.analysis import findings, tables
from gibbsga.cli.terminal import WIDTH, say

_MOST_ROWS = 100
_HEADINGS = {"sigma": "σ", "population": "M"}


def show_summary(*summaries: xr.Dataset) -> None:
    total = sum(summary["xi"].size for summary in summaries)
    for summary in summaries:
        keys = tables.setting_keys(summary)
        rows = tables.xi_table(summary).assign(residual=tables.residual_table(summary)["residual"])
        for (model, optimiser), part in rows.groupby(["model", "optimiser"], sort=False):
            shown = part.iloc[:: -(-total // _MOST_ROWS)]
            say(
                f"\n{model}"
                if len(summaries) == 1 and optimiser == "ga"
                else f"\n{model}, {optimiser}"
            )
            Console(width=WIDTH).print(_summary_table(shown, keys))
            if len(shown) < len(part):
                say(f"and {len(part) - len(shown):,} rows between these, in the tables")
    say(f"\n{findings.cooling(*summaries)}")
    for warning in findings.warnings(*summaries):
        say(warning)


def _summary_table(rows: pd.DataFrame, keys: list[str]) -> Table:
    # Further dimensions take the room of the window.
    roomy = len(keys) <= 3
    headings = ["xi ± 95%", "xi_matched", *["window"] * roomy, "verdict", "residual"]
    table = Table(
        box=None, pad_edge=False, padding=(0, 1 if roomy else 0, 0, 1), collapse_padding=not roomy
    )
    for key in keys:
        table.add_column(_HEADINGS.get(key, key), overflow="fold")
    for heading in headings:
        table.add_column(heading, no_wrap=True)
    for row in rows.to_dict("records"):
        table.add_row(
            *(row[key] if isinstance(row[key], str) else f"{row[key]:g}" for key in keys),
            tables.with_margin(row, "xi"),
            tables.with_margin({"xi": row["xi_matched"]}, "xi"),
            *[tables.window(row)] * roomy,
            row["verdict"],
            tables.with_margin({"residual": row["residual"]}, "residual", ".3g"),
        )
    return table
