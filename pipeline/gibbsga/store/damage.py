"""Finding chunks that are truncated, altered or missing, and marking their work for a rerun."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gibbsga.schema import SOMETIMES_UNDEFINED
from gibbsga.store import layout
from gibbsga.store.chunks import Region
from gibbsga.store.records import InstanceStore
from gibbsga.store.runs import RunStore


class Fault(NamedTuple):
    file: Path
    repair: Callable[[], None]  # safe to interrupt: what is left is found again


def find_faults(store: RunStore) -> list[Fault]:
    """Read every chunk that finished work depends on."""
    faults = list(_coordinate_faults(store))
    used = np.zeros((len(store.sweep.models), store.sweep.disorders), bool)
    for region in store.regions():
        done = store.done.read_intact(region)
        if done is None:
            faults.append(Fault(store.done.file(region), partial(store.clear_block, region)))
        elif done.any():
            used[region[0], region[-2]] |= done.any(axis=(*range(1, done.ndim - 2), -1))
            for name, chunks in store.variables.items():
                values = chunks.read_intact(region)
                # NaN under `done` is a chunk older than the flag, as after a power cut.
                if values is None or (name != SOMETIMES_UNDEFINED and np.isnan(values[done]).any()):
                    faults.append(Fault(chunks.file(region), partial(store.clear_block, region)))
    if "schedule" not in store.attributes:
        faults += _instance_faults(store, used)
    return faults


def repair(store: RunStore) -> list[Path]:
    """Mark all damaged work for a rerun, and return the files at fault."""
    faults = find_faults(store)
    for fault in faults:
        fault.repair()
    return [fault.file for fault in faults]


def _coordinate_faults(store: RunStore) -> Iterator[Fault]:
    for name, (_, expected) in layout.coordinates(store.sweep).items():
        chunks = store.chunks(name)
        for region in chunks.regions():
            values = chunks.read_intact(region)
            if values is None or values.tolist() != expected[region].tolist():
                yield Fault(chunks.file(region), partial(chunks.replace, region, expected[region]))


def _instance_faults(store: RunStore, used: np.ndarray) -> Iterator[Fault]:
    instances = InstanceStore(store)
    for region in instances.regions():
        model = store.sweep.model(region[0].start)
        checksums = instances.variables["checksum"]
        # An exact ground state owes nothing to the runs, so it is simply worked out again.
        needed = checksums.file(region).exists() or (used[region].any() and model.size.is_searched)
        curves = instances.curves if model.stores_curve else {}
        for chunks in (curves | instances.variables).values():
            if (needed or chunks.file(region).exists()) and chunks.read_intact(region) is None:
                yield Fault(chunks.file(region), partial(_forget, store, instances, region))


def _forget(store: RunStore, instances: InstanceStore, lost: Region) -> None:
    """Runs may have lowered a searched ground energy, so they are redone along with it."""
    if store.sweep.model(lost[0].start).size.is_searched:
        for region in store.regions():
            if (region[0], region[-2]) == lost:
                store.clear_block(region)
    instances.clear(lost)
