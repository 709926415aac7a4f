"""The results folder: whose it is, and who may write in it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gibbsga.errors import InputError
from gibbsga.schema import ANNEAL_VARIABLES, RUN_VARIABLES
from gibbsga.store.building import committed, settle
from gibbsga.store.lock import LOCK, locked
from gibbsga.store.runs import RunStore, read_attributes
from gibbsga.sweep.changes import same_runs

RUNS = "runs.zarr"
SUMMARY = "summary.zarr"

_HARMLESS = {LOCK, ".DS_Store", ".gitkeep", "Thumbs.db"}


def find_runs(folder: Path) -> RunStore | None:
    path = committed(folder / RUNS)
    return RunStore(path, RUN_VARIABLES) if path.exists() else None


def open_runs(folder: Path) -> RunStore:
    store = find_runs(folder)
    if store is None:
        raise InputError(f"{folder}: holds no {RUNS}; name a folder that `gibbsga run` wrote")
    return store


def annealing_paths(folder: Path) -> list[Path]:
    return [*folder.glob("anneal.zarr"), *sorted(folder.glob("anneal-beta*-xi*.zarr"))]


def find_annealing(path: Path, runs: RunStore) -> RunStore | None:
    """The store at `path`, if it can be read and belongs to the runs as they are now."""
    try:
        store = RunStore(path, ANNEAL_VARIABLES)
    except InputError:
        return None
    return store if same_runs(store.sweep, runs.sweep) else None


def check_ownership(folder: Path, purpose: str) -> None:
    """Refuse a folder that holds files, unless they come from an earlier `purpose` command."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: a file is in the way; use another --out")
    if purpose == "run" and committed(folder / RUNS).exists():
        read_attributes(committed(folder / RUNS))
    elif folder.exists() and not _marker(folder, purpose).exists():
        others = sorted(path.name for path in folder.iterdir() if path.name not in _HARMLESS)
        if others:
            raise InputError(
                f"{folder}: holds files that `gibbsga {purpose}` did not write, such as "
                f"{others[0]!r}; use an empty folder as --out"
            )


def _marker(folder: Path, purpose: str) -> Path:
    return folder / f".gibbsga-{purpose}"


@contextlib.contextmanager
def claimed(folder: Path, purpose: str = "run") -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock when its holder dies."""
    check_ownership(folder, purpose)
    with locked(folder):
        _marker(folder, purpose).touch()
        settle(folder / RUNS)
        yield
