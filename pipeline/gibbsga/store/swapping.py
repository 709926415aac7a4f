"""Replacing a Zarr store in one step: it is built aside, and one rename commits it."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from gibbsga.store.chunks import METADATA
from gibbsga.store.durable import sync, together
from gibbsga.store.interrupts import uninterrupted
from gibbsga.store.lock import is_writable


def aside(path: Path, stage: str) -> Path:
    """A hidden place beside the store, or beside its target if the store is a link."""
    real = path.resolve()
    return real.with_name(f".{real.name}.{stage}")


def committed(path: Path) -> Path:
    """Where the current version of a store is, even if its last swap was interrupted."""
    return aside(path, "ready") if aside(path, "ready").exists() else path


def settle(path: Path) -> None:
    """Finish a swap that was committed, and remove what an interrupted writer left behind."""
    path = path.resolve()
    with uninterrupted():
        if aside(path, "ready").exists():
            if path.exists():
                path.rename(aside(path, "old"))
            aside(path, "ready").rename(path)
            sync(path.parent)
    for stage in ("old", "building"):
        if aside(path, stage).exists():
            _remove(aside(path, stage))


def _remove(tree: Path) -> None:
    """Also if it has read-only folders, which would else be in the way of every later swap."""
    for folder, _, _ in os.walk(tree):
        if not is_writable(Path(folder)):
            Path(folder).chmod(stat.S_IRWXU)
    shutil.rmtree(tree)


def commit(built: Path, path: Path) -> None:
    with together():
        for folder, _, names in os.walk(built):
            for name in (*(name for name in names if name == METADATA), "."):
                sync(Path(folder, name))
    built.rename(aside(path, "ready"))
    settle(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a place to build in, which takes that of `path` if all goes well."""
    settle(path)
    building = aside(path, "building")
    try:
        with together():
            yield building
        commit(building, path)
    finally:
        settle(path)
