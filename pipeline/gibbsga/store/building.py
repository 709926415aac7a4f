"""Creating and extending a store. Each is built aside, and one rename commits it."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gibbsga import schema
from gibbsga.store import layout
from gibbsga.store.durable import sync
from gibbsga.store.records import InstanceStore
from gibbsga.store.runs import RunStore
from gibbsga.sweep.changes import positions
from gibbsga.sweep.definition import Sweep


def _aside(path: Path, stage: str) -> Path:
    return path.with_name(f".{path.name}.{stage}")


def committed(path: Path) -> Path:
    """Where the current version of a store is, even if its last swap was interrupted."""
    return _aside(path, "ready") if _aside(path, "ready").exists() else path


def settle(path: Path) -> None:
    """Finish a swap that was committed, and remove what an interrupted writer left behind."""
    if _aside(path, "ready").exists():
        if path.exists():
            path.rename(_aside(path, "old"))
        _aside(path, "ready").rename(path)
        sync(path.parent)
    for stage in ("old", "building"):
        if _aside(path, stage).exists():
            shutil.rmtree(_aside(path, stage))
    for unfinished in path.rglob("*.partial"):
        unfinished.unlink()


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    settle(path)
    building = _aside(path, "building")
    try:
        yield building
        for folder, _, names in os.walk(building):
            for name in (*(name for name in names if name == "zarr.json"), "."):
                sync(Path(folder, name))
        building.rename(_aside(path, "ready"))
    finally:
        settle(path)


def build_runs(path: Path, sweep: Sweep, stored: RunStore | None = None) -> RunStore:
    """A store for `sweep` that holds all that `stored` does."""
    with _replacing(path) as building:
        attributes = layout.provenance(sweep)
        if stored:
            attributes["versions"] = stored.attributes["versions"]
        root = layout.create_runs(building, sweep, schema.RUN_VARIABLES, attributes)
        layout.create_instances(root, sweep)
        layout.consolidate(building)
        store = RunStore(building, schema.RUN_VARIABLES)
        store.initialise()
        if stored:
            _copy_instances(stored, store)
            _copy_runs(stored, store)
    return RunStore(path, schema.RUN_VARIABLES)


def build_annealing(path: Path, sweep: Sweep, schedule: dict[str, Any]) -> RunStore:
    with _replacing(path) as building:
        attributes = layout.provenance(sweep) | schedule
        layout.create_runs(building, sweep, schema.ANNEAL_VARIABLES, attributes)
        layout.consolidate(building)
        RunStore(building, schema.ANNEAL_VARIABLES).initialise()
    return RunStore(path, schema.ANNEAL_VARIABLES)


def write_summary(path: Path, summary: xr.Dataset) -> None:
    # Zarr 3 has no specification for strings of fixed width, and warns of them.
    texts = {
        name: array.astype(object)
        for name, array in summary.variables.items()
        if array.dtype.kind in "UT"
    }
    with _replacing(path) as building:
        summary.assign(texts).drop_encoding().to_zarr(building, consolidated=False, zarr_format=3)
        layout.consolidate(building)


def _copy_instances(old: RunStore, new: RunStore) -> None:
    source, target = InstanceStore(old), InstanceStore(new)
    models, surveyed = positions(old.sweep, new.sweep)[0], source.surveyed()
    for region in source.regions():
        model = region[0].start
        for disorder in np.flatnonzero(surveyed[region]) + region[1].start:
            target.write((int(models[model]), disorder), source.read((model, disorder)))
        source.flush()
        target.flush()


def _copy_runs(old: RunStore, new: RunStore) -> None:
    places, done = positions(old.sweep, new.sweep), old.done.read()
    for region in new.regions():
        sources = [
            np.flatnonzero((part.start <= place) & (place < part.stop))
            for place, part in zip(places, region, strict=True)
        ]
        if not done[np.ix_(*sources)].any():
            continue
        # Axes stay sorted, so the old runs of one new chunk form a box.
        box = tuple(slice(source[0], source[-1] + 1) for source in sources)
        targets = np.ix_(
            *(place[at] - part.start for place, at, part in zip(places, box, region, strict=True))
        )
        block = new.blank_block(region)
        block.done[targets] = done[box]
        for values, chunks in zip(block.values, old.variables.values(), strict=True):
            values[targets] = np.where(done[box][..., None], chunks.read(box), np.nan)
        new.write_block(block)
