"""What a user has put into a store, which must outlive its rebuilding."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from gibbsga.errors import InputError
from gibbsga.store.chunks import CHUNK_NAME, METADATA, read_attributes, read_metadata
from gibbsga.store.runs import RunStore
from gibbsga.sweep.definition import Grid

# Zarr's and our own unfinished writes.
_UNFINISHED = re.compile(r"\.?(c[.\d]*|zarr)\..*\bpartial")


def _entries(store: RunStore) -> Iterator[Path]:
    """The files and folders that gibbsga does not read, relative to the store."""
    for node in ("", *store.groups, *store.arrays):
        for name in os.listdir(store.path / node) if (store.path / node).is_dir() else ():  # noqa: PTH208
            entry = Path(node, name)
            is_chunk = node in store.arrays and CHUNK_NAME.fullmatch(name)
            is_node = entry.as_posix() in (*store.groups, *store.arrays)
            if not (is_chunk or is_node or name == METADATA):
                yield entry


def remove_unfinished(store: RunStore) -> None:
    for entry in _entries(store):
        if _UNFINISHED.fullmatch(entry.name):
            (store.path / entry).unlink()


def check_survival(store: RunStore, new: RunStore) -> None:
    """Refuse to rebuild a store if a user's array in it would lose its place or its labels."""
    before, after = _labels(store.grid), _labels(new.grid)
    moved = {name for name in before if before[name] != after.get(name)}
    for entry in _entries(store):
        documents = (store.path / entry).rglob(METADATA)
        dimensions = (read_metadata(each.parent).get("dimension_names") for each in documents)
        if entry.as_posix() in (*new.groups, *new.arrays) or any(
            moved.intersection(names or ()) for names in dimensions
        ):
            raise InputError(
                f"{store.path}: holds {entry}, which gibbsga did not write, and which would not "
                "fit the extended store; save it elsewhere and delete it here, or use another --out"
            )


def _labels(grid: Grid) -> dict[str, list[object]]:
    return {
        name: list(values) for name, values in (grid.axes | {"generation": grid.recorded}).items()
    }


def carry_over(store: RunStore, new: RunStore) -> None:
    """Copy the user's files, arrays and attributes."""
    check_survival(store, new)
    for entry in _entries(store):
        source, target = store.path / entry, new.path / entry
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        elif not _UNFINISHED.fullmatch(entry.name):
            target.unlink(missing_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
    own = {name: read_attributes(store.path / name) for name in store.metadata()}
    own[""].pop("instance_files", None)  # format 1's, which are arrays now
    new.write_metadata(added=own)
