"""Bringing a folder's stores up to date: all that is missing from them, and nothing else."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gibbsga.aliases import Mask
from gibbsga.execution.placement import Progress
from gibbsga.store.records import SharedRecords
from gibbsga.store.runs import RunStore
from gibbsga.store.updates import Update, mend
from gibbsga.version import FORMAT_VERSION

if TYPE_CHECKING:
    from gibbsga.execution.cluster import Workers
    from gibbsga.execution.tasks import Batch

type Equip = Callable[[Update, RunStore, Batch], Batch]


def _with_asked_optimiser(update: Update, _: RunStore, batch: Batch) -> Batch:
    """A store never holds a user's code, so that comes from the sweep that was asked for."""
    assert update.asked
    return batch._replace(optimiser=update.asked.optimiser)


def compute(
    updates: Sequence[Update],
    cluster: contextlib.AbstractContextManager[Workers],
    progress: Progress,
    bystanders: Sequence[RunStore] = (),
    equip: Equip = _with_asked_optimiser,
) -> list[RunStore]:
    """Make the updates, and return their stores. `bystanders` only share in lower energies."""
    writing = any(update.rebuilds or update.missing().any() for update in updates)
    applied = [update.apply(writing) for update in updates]
    filling = [stores[0] for stores in applied]
    sharing = [*filling, *(store for stores in applied for store in stores[1:]), *bystanders]
    current = [store for store in sharing if store.header.format == FORMAT_VERSION]
    records = SharedRecords(current, [store for store in sharing if store not in current])

    missing = [update.missing(store) for update, store in zip(updates, filling, strict=True)]
    unsurveyed, orphans = _unsurveyed(filling, missing, records)
    if unsurveyed or any(runs.any() for runs in missing):
        from gibbsga.execution.driver import Driver, Job  # Numba is slow to import

        with cluster as workers:
            driver = Driver(workers, records, progress)
            driver.survey(filling[0].grid, unsurveyed)
            jobs = []
            for update, store, runs in zip(updates, filling, missing, strict=True):
                if orphans:  # runs that had beaten the search have to find those spins again
                    runs = update.missing(mend(store)[0])
                jobs.append(Job(store, runs, partial(equip, update, store)))
            driver.fill(jobs)
    return [update.finish(*stores) for update, stores in zip(updates, applied, strict=True)]


def _unsurveyed(
    stores: Sequence[RunStore], missing: Sequence[Mask], records: SharedRecords
) -> tuple[Mapping[str, list[int]], bool]:
    """The instances with runs but no record, by model; and whether any of those runs is done."""
    wanted: dict[str, set[int]] = {}
    orphans = False
    for store, runs in zip(stores, missing, strict=True):
        if store.header.format < FORMAT_VERSION:
            continue
        names, done = store.grid.axes["model"], store.grid.instances_of(store.done())
        for model, disorder in np.argwhere(done | store.grid.instances_of(runs)).tolist():
            if not records.get(names[model], disorder):
                wanted.setdefault(names[model], set()).add(disorder)
                orphans |= done[model, disorder]
    return {name: sorted(disorders) for name, disorders in wanted.items()}, bool(orphans)
