"""What the commands show: progress, notices and a summary that fits 80 columns."""

import contextlib
import datetime
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import rich.progress
import xarray as xr
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gibbsga.analysis import findings, tables
from gibbsga.execution.placement import Progress

_WIDTH = 80
_MOST_ROWS = 100
_LOG_SECONDS = 30  # between lines of progress when no terminal is watching
_HEADINGS = {"sigma": "σ", "population": "M"}


def say(text: str) -> None:
    """Print text as text: a model's name is never taken for markup."""
    Console(width=_WIDTH).print(Text(text))


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(min(seconds, 1e13))))


@contextlib.contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar on a terminal, and a plain line now and then in a batch log. Both go to stderr."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description:9}"),
        rich.progress.BarColumn(24),
        rich.progress.TextColumn("{task.fields[state]}"),
        console=console,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    stages: dict[str, rich.progress.TaskID] = {}
    firsts: dict[str, tuple[float, float]] = {}
    logged = time.monotonic()

    def show(what: str, finished: int, count: int, share: float) -> None:
        nonlocal logged
        now, state = time.monotonic(), f"{finished:,} of {count:,}"
        if what not in stages:
            stages[what] = bars.add_task(what, total=1, state=state)
        # The clock starts at the first result, so that queueing and compiling do not count.
        start, start_share = firsts.setdefault(what, (now, share)) if finished else (now, share)
        if share > start_share and finished < count:
            state += f", about {duration((now - start) * (1 - share) / (share - start_share))} left"
        bars.update(stages[what], completed=share, state=state)
        if not console.is_terminal and (finished == count or now - logged > _LOG_SECONDS):
            console.print(f"{what}: {state}", highlight=False)
            logged = now

    with bars if console.is_terminal else contextlib.nullcontext():
        yield show


def show_summary(summary: xr.Dataset, folder: Path, files: str) -> None:
    keys = [str(name) for name in summary["xi"].dims[1:]]
    rows = tables.xi_table(summary).merge(tables.residual_table(summary), on=["model", *keys])
    for model, part in rows.groupby("model", sort=False):
        shown = part.iloc[:: -(-len(rows) // _MOST_ROWS)]
        say(f"\n{model}")
        Console(width=_WIDTH).print(_summary_table(shown, keys))
        if len(shown) < len(part):
            say(f"and {len(part) - len(shown):,} rows between these, in the tables")
    say(f"\n{findings.cooling(summary)}")
    for warning in findings.warnings(summary):
        say(warning)
    show_files(folder, files)


def show_files(folder: Path, files: str) -> None:
    say(f"Wrote {files} in")
    Console().print(Text(f"  {folder}"), soft_wrap=True)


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
