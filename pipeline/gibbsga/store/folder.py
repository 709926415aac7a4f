"""The results folder: the stores in it, whose it is, and who may write in it."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gibbsga.errors import InputError
from gibbsga.store.lock import LOCK, locked
from gibbsga.store.outputs import Outputs
from gibbsga.store.runs import RunStore
from gibbsga.store.swapping import committed, settle
from gibbsga.store.updates import Update, find_store
from gibbsga.sweep.changes import conflict, merge
from gibbsga.sweep.definition import GA, Grid, Sweep

RUNS = "runs.zarr"
OPTIMISERS = "optimisers"

_HARMLESS = {LOCK, ".DS_Store", ".gitkeep", "Thumbs.db"}


def store_path(folder: Path, optimiser: str) -> Path:
    return folder / RUNS if optimiser == GA else folder / OPTIMISERS / f"{optimiser}.zarr"


def _store_paths(folder: Path) -> dict[str, Path]:
    """By optimiser. A store whose swap was interrupted counts under its own name."""
    others = (path.name.lstrip(".") for path in (folder / OPTIMISERS).glob("*.zarr*"))
    names = dict.fromkeys([GA, *sorted(name.partition(".zarr")[0] for name in others)])
    paths = {name: store_path(folder, name) for name in names}
    for path in (folder / OPTIMISERS, *paths.values()):
        if path.is_symlink() and not committed(path).exists():  # as on a disk that is not mounted
            raise InputError(
                f"{path}: is a link to {path.readlink()}, which is missing; restore that, or "
                "delete the link to redo its runs"
            )
    return {name: path for name, path in paths.items() if committed(path).exists()}


def find_stores(folder: Path) -> dict[str, RunStore]:
    stores = {name: RunStore(committed(path)) for name, path in _store_paths(folder).items()}
    for name, store in stores.items():
        if store.grid.name != name:
            raise InputError(
                f"{store.path}: holds the runs of {store.grid.name!r}; give it its name back, or "
                "move it out of the folder"
            )
    return stores


def open_stores(folder: Path) -> dict[str, RunStore]:
    if not (stores := find_stores(folder)):
        raise InputError(f"{folder}: holds no {RUNS}; name a folder that `gibbsga run` wrote")
    return stores


def annealing_paths(folder: Path) -> list[Path]:
    paths = [*folder.glob("anneal.zarr"), *sorted(folder.glob("anneal-beta*-xi*.zarr"))]
    return [path for path in paths if "-kept-" not in path.name]


def find_annealings(folder: Path) -> dict[str, RunStore]:
    """The stores of `gibbsga anneal` that can be read, by their stem."""
    found = {}
    for path in annealing_paths(folder):
        with contextlib.suppress(InputError):
            found[path.stem] = find_store(path)
    return {stem: store for stem, store in found.items() if store}


def updates(folder: Path, asked: Sweep, source: str) -> list[Update]:
    """What a sweep asks of each store. Raises if the folder cannot take it, and changes nothing.

    An optimiser that was given up before it finished a run has no say.
    """
    stores = {
        name: store
        for name, store in find_stores(folder).items()
        if name in asked.optimisers or not store.is_unused()
    }
    grids = {name: _binding_grid(store, asked) for name, store in stores.items()}
    targets = merge(grids, asked, source)
    found = [
        Update(store_path(folder, name), stores.get(name), target, asked.grids.get(name))
        for name, target in targets.items()
    ]
    for update in found:
        update.check()
    return found


def _binding_grid(store: RunStore, asked: Sweep) -> Grid:
    """What a store holds a sweep to. An optimiser that never finished a run may be corrected."""
    grid = store.grid
    corrected = replace(grid, optimiser=asked.optimisers.get(grid.name, grid.optimiser))
    return corrected if conflict(grid, corrected) and store.is_unused() else grid


def check_ownership(folder: Path, purpose: str) -> None:
    """Refuse a folder that holds files, unless they come from an earlier `purpose` command."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: a file is in the way; use another --out")
    if purpose == "run" and find_stores(folder):
        return
    if folder.exists() and not _marker(folder, purpose).exists():
        others = sorted(path.name for path in folder.iterdir() if path.name not in _HARMLESS)
        if others:
            raise InputError(
                f"{folder}: holds files that `gibbsga {purpose}` did not write, such as "
                f"{others[0]!r}; use an empty folder as --out"
            )


def _marker(folder: Path, purpose: str) -> Path:
    return folder / f".gibbsga-{purpose}"


@contextlib.contextmanager
def claimed(folder: Path, purpose: str = "run") -> Iterator[Outputs]:
    """Be the folder's only writer."""
    check_ownership(folder, purpose)
    with locked(folder):
        _marker(folder, purpose).touch()
        for path in _store_paths(folder).values():
            settle(path)
        yield Outputs(_marker(folder, purpose))
