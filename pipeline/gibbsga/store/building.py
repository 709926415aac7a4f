"""Building a store for a grid, with all that an older store holds."""

import functools
import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gibbsga.store import foreign, layout
from gibbsga.store.chunks import CHUNK_NAME
from gibbsga.store.header import Header
from gibbsga.store.records import SharedRecords
from gibbsga.store.runs import Block, RunStore
from gibbsga.store.swapping import commit, replacing
from gibbsga.sweep.changes import positions
from gibbsga.sweep.definition import Grid


def next_header(grid: Grid, *older: RunStore) -> Header:
    """Its revision is above that of all `older` stores, and it continues the first's versions."""
    revision = max((store.header.revision for store in older), default=0) + 1
    versions = older[0].header.versions if older else ()
    return Header(grid, layout.run_chunks(grid), revision, versions).with_current_versions()


def build(path: Path, header: Header, replaced: RunStore | None) -> RunStore:
    """Make a store at `path`, in the place of `replaced` and with all that it holds."""
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as building:
        store = RunStore(building, header)
        for name, (_, values) in layout.constants(header).items():
            for region in store.arrays[name].regions():
                store.arrays[name].write(region, values[region])
        if replaced:
            SharedRecords([store], read_only=[replaced])
            if not replaced.is_unused():  # else it may even have other dimensions
                _copy_runs(replaced, store)
            _succeed(replaced, store)
        else:
            store.write_metadata()
        # With all of `done` written, a missing chunk of it means damage.
        for region in store.regions():
            if not store.arrays["done"].file(region).exists():
                store.arrays["done"].write(region, False)
    return RunStore(path, header)


def swap_in(longer: RunStore, replaced: RunStore, path: Path) -> RunStore:
    """Let a store of longer runs, now complete, take the place of the shorter ones."""
    _succeed(replaced, longer)
    commit(longer.path, path)
    return RunStore(path, longer.header)


def _copy_runs(old: RunStore, new: RunStore) -> None:
    @functools.lru_cache(maxsize=4)
    def read(corner: tuple[int, ...]) -> Block:
        return old.salvage(old.arrays["done"].region_of(corner)).block

    places = positions(old.grid, new.grid)
    for region in new.regions():
        block = new.blank_block(region)
        overlaps = map(_overlaps, places, old.header.chunks, region, strict=True)
        for overlap in itertools.product(*overlaps):
            corner, sources, targets = zip(*overlap, strict=True)
            source, taken, put = read(corner), np.ix_(*sources), np.ix_(*targets)
            block.done[put], block.values[:, *put] = source.done[taken], source.values[:, *taken]
        if block.done.any():
            new.write_block(block)


def _overlaps(
    places: NDArray[np.intp], step: int, part: slice
) -> list[tuple[int, NDArray[np.intp], NDArray[np.intp]]]:
    """Along one dimension, the old chunks that share entries with a new one.

    For each: where it starts, and where those entries stand in it and in the new chunk.
    """
    inside = np.flatnonzero((part.start <= places) & (places < part.stop))
    groups = {int(at) * step: inside[inside // step == at] for at in np.unique(inside // step)}
    return [(start, old - start, places[old] - part.start) for start, old in groups.items()]


def _succeed(old: RunStore, new: RunStore) -> None:
    """Prepare `new` to stand where `old` does.

    A reader that opened `old` takes a missing chunk for NaN. So each of its chunks' names gets a
    file that this reader cannot decode: a blank chunk, or an empty file where `new` has no chunk.
    """
    for name in (name for name in new.arrays if name in old.arrays and (old.path / name).is_dir()):
        array = new.arrays[name]
        regions = {array.file(region).name: region for region in array.regions()}
        array.folder.mkdir(parents=True, exist_ok=True)
        for file in old.arrays[name].folder.iterdir():
            if CHUNK_NAME.fullmatch(file.name) and not (array.folder / file.name).exists():
                if file.name in regions:
                    array.write(regions[file.name], array.blank(regions[file.name]))
                else:
                    (array.folder / file.name).touch()
    foreign.carry_over(old, new)
