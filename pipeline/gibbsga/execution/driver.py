"""Filling a store: cutting what is missing into batches by cost, and saving the results."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.execution import tasks
from gibbsga.execution.cluster import Workers
from gibbsga.execution.dispatch import Task, dispatch
from gibbsga.execution.placement import Progress
from gibbsga.store.chunks import Region
from gibbsga.store.records import InstanceStore
from gibbsga.store.runs import Block, RunStore
from gibbsga.sweep.definition import Sweep
from gibbsga.sweep.resources import setup_seconds, survey_seconds

# Makes a batch's call from its model's sweep, its runs and their instances' records.
MakeCall = Callable[
    [Sweep, tasks.Indices, Mapping[int, tasks.Record]], Callable[..., tasks.Results]
]

_SAVE_SECONDS = 10  # the most finished work that a kill can lose
# A task costs the scheduler milliseconds, so it should run for far longer than that.
_SHORTEST_BATCH, _LONGEST_BATCH = 0.05, 1.0
_BATCHES_PER_CORE = 6  # that the remaining work is cut into
_SETUP_SHARE = 0.05  # of a batch, that may go to sending and building its instance


class Driver:
    def __init__(self, workers: Workers, instances: InstanceStore, progress: Progress) -> None:
        self._workers, self._instances, self._progress = workers, instances, progress
        self._sweep = instances.sweep
        self._unsaved: dict[tuple[int, ...], tuple[RunStore, Block]] = {}

    def survey(self, missing: NDArray[np.bool_]) -> None:
        """Find the ground states and curves of the instances marked in (model, disorder)."""
        costs = np.array([survey_seconds(model) for model in self._sweep.models.values()])
        total = float(costs @ missing.sum(axis=1))
        cut = _Cutter(self._workers, total)

        def receive(model: int, disorders: list[int], records: list[tasks.Record]) -> None:
            for disorder, record in zip(disorders, records, strict=True):
                self._instances.write((model, disorder), record)

        def batches() -> Iterator[Task]:
            for index, model in enumerate(self._sweep.models.values()):
                wanted = np.flatnonzero(missing[index])
                for part in cut(np.full(len(wanted), costs[index])):
                    disorders = wanted[part].tolist()
                    call = partial(tasks.survey_instances, model, self._sweep.root_seed, disorders)
                    seconds = costs[index] * len(disorders)
                    yield Task(call, seconds, len(disorders), partial(receive, index, disorders))

        self._complete("instances", batches(), int(missing.sum()), total)

    def fill(
        self,
        store: RunStore,
        missing: NDArray[np.bool_],
        seconds: Floats,
        make_call: MakeCall,
    ) -> None:
        """Compute the `missing` runs, which cost `seconds` for each model and setting."""
        total = float((missing.sum(axis=(-2, -1)) * seconds).sum())
        cut = _Cutter(self._workers, total)
        remaining: dict[tuple[int, ...], int] = {}

        def receive(region: Region, indices: tasks.Indices, results: tasks.Results) -> None:
            corner = tuple(part.start for part in region)
            if corner not in self._unsaved:
                self._unsaved[corner] = store, store.read_block(region)
            block, places = self._unsaved[corner][1], tuple((indices - corner).T)
            for disorder, energy, spins in results.new_bests:
                self._instances.offer((corner[0], disorder), energy, spins)
            block.values[:, *places] = results.values
            block.done[places] = True
            remaining[corner] -= len(indices)
            if not remaining[corner]:
                self._save([corner])

        def batches() -> Iterator[Task]:
            for region in store.regions():
                corner = tuple(part.start for part in region)
                indices = np.argwhere(missing[region]) + corner
                # Runs on one instance stand together, so that a batch builds it once.
                indices = indices[np.argsort(indices[:, -2], kind="stable")]
                remaining[corner], costs = len(indices), seconds[tuple(indices.T[:-2])]
                sweep = self._sweep.only(corner[0])
                for part in cut(costs, setup_seconds(sweep.model(0)) / _SETUP_SHARE):
                    runs = indices[part]
                    disorders = np.unique(runs[:, -2]).tolist()
                    records = {at: self._instances.read((corner[0], at)) for at in disorders}
                    call = make_call(sweep, runs, records)
                    yield Task(call, costs[part].sum(), len(runs), partial(receive, region, runs))

        self._complete("runs", batches(), int(missing.sum()), total)

    def _complete(self, what: str, batches: Iterable[Task], count: int, total: float) -> None:
        if not count:
            return
        finished, spent, saved_at = 0, 0.0, time.monotonic()
        try:
            with contextlib.closing(dispatch(self._workers, batches)) as events:
                for task in events:
                    if task:
                        finished, spent = finished + task.items, spent + task.seconds
                    self._progress(what, finished, count, spent / total)
                    if time.monotonic() - saved_at > _SAVE_SECONDS:
                        self._save(list(self._unsaved))
                        saved_at = time.monotonic()
        finally:
            self._save(list(self._unsaved))

    def _save(self, corners: list[tuple[int, ...]]) -> None:
        with _uninterrupted():
            self._instances.flush()  # first: a run that is done never offers its best again
            for corner in corners:
                store, block = self._unsaved.pop(corner)
                store.write_block(block)


class _Cutter:
    """Batches that shrink as the work runs out, so that all cores finish at about the same time."""

    def __init__(self, workers: Workers, total: float) -> None:
        self._workers, self._left = workers, total

    def __call__(self, costs: Floats, worthwhile: float = 0.0) -> Iterator[slice]:
        ends, start = np.cumsum(costs), 0
        while start < len(costs):
            share = self._left / (_BATCHES_PER_CORE * max(self._workers.cores, 1))
            target = max(
                min(share, max(_LONGEST_BATCH, min(worthwhile, _SAVE_SECONDS))), _SHORTEST_BATCH
            )
            stop = max(int(np.searchsorted(ends, ends[start] - costs[start] + target)), start + 1)
            self._left -= costs[start:stop].sum()
            yield slice(start, stop)
            start = stop


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back: Zarr writes in a thread of its own, which would carry on behind ours."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if caught:
        signal.raise_signal(signal.SIGINT)
