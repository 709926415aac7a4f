"""Finding files that are truncated, altered, missing or out of step, and mending the store."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.store import format_1, layout
from gibbsga.store.chunks import METADATA, Region, read_metadata, same_values
from gibbsga.store.records import RecordStore
from gibbsga.store.runs import VARIABLES, RunStore, Salvage

# What a reader of an array depends on.
_ESSENTIAL = (
    *("zarr_format", "node_type", "shape", "data_type", "fill_value", "dimension_names"),
    *("chunk_grid", "chunk_key_encoding", "codecs"),
)


class Fault(NamedTuple):
    file: Path
    repair: Callable[[], None]  # safe to interrupt: what is left is found again
    loses_runs: bool = False  # if not, the file is restored from the others


def find_faults(store: RunStore) -> list[Fault]:
    """Read every file of the store."""
    records = RecordStore(store)
    faults = [*_metadata_faults(store), *_constant_faults(store)]
    for region in records.regions():
        for file, (name, values) in records.faults(region).items():
            faults.append(Fault(file, partial(store.arrays[name].write, region, values)))
    best = np.full(store.grid.instances.shape, np.nan)
    for place, record in records:
        best[place] = record.best_energy
    for region in store.regions():
        _, damaged, lost = _sound_runs(store, region, best)
        # With every file intact, one is older than the flags, or was written over.
        for file in damaged or [store.arrays["done"].file(region)] * bool(lost.any()):
            faults.append(Fault(file, partial(_rewrite, store, region, best), bool(lost.any())))
    return faults


def _sound_runs(store: RunStore, region: Region, best: Floats) -> Salvage:
    """A run that went below its instance's record must be redone: only it knows those spins."""
    block, damaged, lost = store.salvage(region)
    models, *settings, disorders, _ = region
    reached = block.values[VARIABLES.index("energy_min_so_far"), ..., -1]
    unrecorded = reached < np.expand_dims(
        best[models, disorders], (*range(1, len(settings) + 1), -1)
    )
    block.done &= ~unrecorded
    block.values[:, unrecorded] = np.nan
    return Salvage(block, damaged, lost | unrecorded)


def _rewrite(store: RunStore, region: Region, best: Floats) -> None:
    store.write_block(_sound_runs(store, region, best).block)


def _metadata_faults(store: RunStore) -> Iterator[Fault]:
    expected = store.metadata()
    found = {name: read_metadata(store.path / name) for name in expected}
    if store.header.format == 1:
        if any(found[name].get("shape", shape) != shape for name, shape in _shapes(expected)):
            raise format_1.mixture(store.path)
        expected = {name: document | {"attributes": {}} for name, document in expected.items()}
    wrong = [name for name in expected if not _says(found[name], expected[name])]
    gathered = found[""].get("consolidated_metadata")
    copies = gathered.get("metadata") if isinstance(gathered, dict) else None
    if not wrong and not (
        isinstance(copies, dict)
        and all(_says(copies.get(name), expected[name]) for name in expected if name)
    ):
        wrong = [""]
    for name in wrong:
        yield Fault(store.path / name / METADATA, partial(store.write_metadata, wrong))


def _shapes(documents: Mapping[str, Any]) -> list[tuple[str, list[int]]]:
    return [(name, each["shape"]) for name, each in documents.items() if "shape" in each]


def _says(found: Any, expected: Mapping[str, Any]) -> bool:
    """Users and their libraries may add attributes."""
    return (
        isinstance(found, dict)
        and all(found.get(key) == expected.get(key) for key in _ESSENTIAL)
        and isinstance(attributes := found.get("attributes", {}), dict)
        and attributes.items() >= expected["attributes"].items()
        and found.keys() <= {*expected, "consolidated_metadata"}
    )


def _constant_faults(store: RunStore) -> Iterator[Fault]:
    for name, (_, expected) in layout.constants(store.header).items():
        array = store.arrays[name]
        for region in array.regions():
            values = array.read_intact(region)
            if values is not None and same_values(values, expected[region]):
                continue
            # In format 1 nothing else tells which of two intact files is right.
            if values is not None and store.header.format == 1:
                raise format_1.mixture(store.path)
            yield Fault(array.file(region), partial(array.write, region, expected[region]))
