"""Filling stores: cutting what is missing into batches by cost, and saving the results."""

import bisect
import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gibbsga.aliases import Floats, Mask
from gibbsga.errors import WorkError
from gibbsga.execution import tasks
from gibbsga.execution.cluster import Workers
from gibbsga.execution.dispatch import Task, dispatch
from gibbsga.execution.placement import Progress
from gibbsga.store.chunks import Region
from gibbsga.store.interrupts import uninterrupted
from gibbsga.store.records import SharedRecords
from gibbsga.store.runs import Block, RunStore
from gibbsga.sweep.definition import Frame, RunKey
from gibbsga.sweep.record import Record
from gibbsga.sweep.resources import (
    INSTANCE_SECONDS,
    interpreted_seconds,
    run_seconds,
    setup_seconds,
    survey_seconds,
)

_SAVE_SECONDS = 10  # the most finished work that a kill can lose
# A task costs the scheduler milliseconds, so it should run for far longer than that.
_SHORTEST_BATCH, _LONGEST_BATCH = 0.05, 1.0
_SHORTEST_PER_CORE = 2e-3  # or one driver could not keep many cores busy
_BATCHES_PER_CORE = 6  # that the remaining work is cut into
_SETUP_SHARE = 0.05  # of a batch, that may go to sending and building its instance


@dataclass
class Job:
    """The runs that one store lacks."""

    store: RunStore
    missing: Mask
    equip: Callable[[tasks.Batch], tasks.Batch]  # gives a batch what its store does not hold
    _paces: dict[tuple[int, ...], float] = field(default_factory=dict)

    @property
    def interpreted(self) -> bool:
        return self.store.grid.optimiser.interpreted

    @property
    def count(self) -> int:
        return int(self.missing.sum())

    def group(self, run: RunKey) -> tuple[int, ...]:
        """Runs of one group may share a batch. What one setting of a user's code costs says
        nothing of another."""
        return (run.model, run.setting) if self.interpreted else (run.model,)

    def pace(self, run: RunKey) -> float:
        """The time that its group's runs take, over its estimate.

        A user's code may take any time, so its runs go one by one until one has come back.
        """
        return self._paces.get(self.group(run), np.inf) if self.interpreted else 1.0

    def note_pace(self, run: RunKey, pace: float) -> None:
        self._paces[self.group(run)] = pace


@dataclass(eq=False)
class _Filling:
    """A chunk of runs that are on their way."""

    job: Job
    region: Region
    awaited: dict[RunKey, int]  # each one's place in the flattened chunk
    block: Block | None = None  # read when the first of them arrives


class Driver:
    def __init__(self, workers: Workers, records: SharedRecords, progress: Progress) -> None:
        self._workers, self._records, self._progress = workers, records, progress
        self._unsaved: set[_Filling] = set()
        self._failures: list[str] = []

    def survey(self, frame: Frame, missing: Mapping[str, Sequence[int]]) -> None:
        """Find the ground states and curves of some disorder samples of each model."""
        costs = {name: survey_seconds(frame.models[name]) for name in missing}
        total = sum(costs[name] * len(missing[name]) for name in missing)
        count = sum(map(len, missing.values()))

        def receive(name: str, disorders: Sequence[int], records: list[Record]) -> None:
            for disorder, record in zip(disorders, records, strict=True):
                self._records.put(name, disorder, record)

        def batches() -> Iterator[Task]:
            stage = _Stage(self._workers, total, count * INSTANCE_SECONDS)
            for name, wanted in missing.items():
                for part in stage.cut([costs[name]] * len(wanted)):
                    disorders, model = wanted[part], frame.models[name].only(wanted[part])
                    call = partial(tasks.survey_instances, model, frame.root_seed, disorders)
                    seconds = costs[name] * len(disorders)
                    yield Task(call, seconds, len(disorders), partial(receive, name, disorders))

        self._complete("instances", batches(), count, total)

    def fill(self, jobs: Sequence[Job]) -> None:
        """Compute the missing runs. One that fails by itself does not stop the others."""
        # Users' code has a stage of its own, as it needs processes however little it is guessed
        # to cost. The first stage's last tasks run beside the second's first.
        stages: dict[bool, list[tuple[Job, Floats]]] = {False: [], True: []}
        for job in jobs:
            stages[job.interpreted].append((job, run_seconds(job.store.grid)))
        totals = {
            interpreted: sum(
                float((job.store.grid.per_setting(job.missing) * seconds).sum())
                for job, seconds in members
            )
            for interpreted, members in stages.items()
        }

        def batches() -> Iterator[Task]:
            for interpreted, members in stages.items():
                total = totals[interpreted]
                held = sum(job.count * interpreted_seconds(job.store.grid) for job, _ in members)
                stage = _Stage(self._workers, total, total if interpreted else held)
                for job, seconds in members:
                    yield from self._batches(stage, job, seconds)

        self._complete("runs", batches(), sum(job.count for job in jobs), sum(totals.values()))
        if self._failures:
            raise WorkError(f"{len(self._failures):,} run(s) failed, such as {self._failures[0]}")

    def _batches(self, stage: _Stage, job: Job, seconds: Floats) -> Iterator[Task]:
        grid = job.store.grid
        for region in job.store.regions():
            missing = job.missing[region]
            keys = grid.keys(np.argwhere(missing) + [part.start for part in region])
            places = dict(zip(keys, np.flatnonzero(missing).tolist(), strict=True))
            filling = _Filling(job, region, places)
            # Runs on one instance stand together, so that a batch builds it once.
            keys.sort(key=lambda run: (job.group(run), run.disorder))
            for (index, *_), group in itertools.groupby(keys, job.group):
                alike, model, name = list(group), grid.model(index), grid.axes["model"][index]
                costs = seconds[index, [run.setting for run in alike]].tolist()
                worthwhile = setup_seconds(model) / _SETUP_SHARE
                for part in stage.cut(costs, worthwhile, partial(job.pace, alike[0])):
                    runs = alike[part]
                    disorders = sorted({run.disorder for run in runs})
                    batch = tasks.Batch(
                        grid.optimiser,
                        model.only(disorders),
                        grid.root_seed,
                        grid.learning,
                        {run.setting: grid.settings[run.setting] for run in runs},
                        {disorder: self._records[name, disorder] for disorder in disorders},
                        runs,
                    )
                    estimate = sum(costs[part])
                    receive = partial(self._receive, filling, runs, estimate)
                    yield Task(
                        partial(tasks.run_batch, job.equip(batch)), estimate, len(runs), receive
                    )

    def _receive(
        self,
        filling: _Filling,
        runs: Sequence[RunKey],
        estimate: float,
        results: tasks.Results,
    ) -> None:
        job, grid = filling.job, filling.job.store.grid
        for disorder, record in results.new_bests.items():
            self._records.put(grid.axes["model"][runs[0].model], disorder, record)
        self._failures += [f"{grid.describe(run)}: {why}" for run, why in results.failures.items()]
        job.note_pace(runs[0], results.seconds / estimate)

        block = filling.block = filling.block or job.store.salvage(filling.region).block
        self._unsaved.add(filling)
        places = {run: filling.awaited.pop(run) for run in runs}
        block.put([places[run] for run in runs if run not in results.failures], results.values)
        if not filling.awaited:
            self._save([filling])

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

    def _save(self, fillings: Sequence[_Filling]) -> None:
        with uninterrupted():
            self._records.flush()  # first: a run that is done never offers its best again
            for filling in fillings:
                self._unsaved.remove(filling)
                assert filling.block
                filling.job.store.write_block(filling.block)


class _Stage:
    """Batches that shrink as the work runs out, so that all cores finish at about the same time.

    Making one announces it to the workers, so its tasks must be the next that they get.
    """

    def __init__(self, workers: Workers, total: float, interpreted: float) -> None:
        self._workers, self._total, self._left = workers, total, total
        workers.expect(total, interpreted)

    def cut(
        self, costs: list[float], worthwhile: float = 0.0, pace: Callable[[], float] = lambda: 1.0
    ) -> Iterator[slice]:
        ends, start = list(itertools.accumulate(costs)), 0
        longest = max(_LONGEST_BATCH, min(worthwhile, _SAVE_SECONDS))
        while start < len(costs):
            cores = max(self._workers.cores, 1)
            share = self._left / (_BATCHES_PER_CORE * cores)
            for_the_driver = min(_SHORTEST_PER_CORE * cores / pace(), self._total / cores)
            target = max(min(share, longest / pace()), _SHORTEST_BATCH / pace(), for_the_driver)
            stop = max(bisect.bisect_left(ends, ends[start] - costs[start] + target), start + 1)
            self._left -= sum(costs[start:stop])
            yield slice(start, stop)
            start = stop
