"""What the commands show: progress and notices."""

import contextlib
import datetime
import time
from collections.abc import Iterator
from pathlib import Path

import rich.progress
from rich.console import Console
from rich.text import Text

from gibbsga.execution.placement import Progress

WIDTH = 80
_LOG_SECONDS = 30  # between lines of progress when no terminal is watching


def say(text: str) -> None:
    """Print text as text: a model's name is never taken for markup."""
    Console(width=WIDTH).print(Text(text))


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


def show_files(folder: Path, files: str) -> None:
    say(f"Wrote {files} in")
    Console().print(Text(f"  {folder}"), soft_wrap=True)
