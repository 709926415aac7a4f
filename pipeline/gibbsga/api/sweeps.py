"""Running a sweep: all that is missing from its folder, and nothing else."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from gibbsga.api import results
from gibbsga.errors import InputError
from gibbsga.execution.placement import Placement, Progress
from gibbsga.schema import BEST_SPINS
from gibbsga.store import folder as folders
from gibbsga.store.building import build_runs
from gibbsga.store.damage import repair
from gibbsga.store.records import InstanceStore
from gibbsga.store.runs import RunStore
from gibbsga.sweep import resources
from gibbsga.sweep.changes import covered, merge
from gibbsga.sweep.definition import Sweep
from gibbsga.sweep.reading import Source, read_sweep, source_name
from gibbsga.version import STREAM_VERSION

if TYPE_CHECKING:
    import distributed

_log = logging.getLogger("gibbsga")


def run(
    sweep: Source,
    out: str | os.PathLike[str] | None = None,
    client: "distributed.Client | None" = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Run a sweep, given as the path of a TOML file or as a dict, and return its runs.

    With `out`, this is `gibbsga run`: it resumes or extends that folder, writes the tables and the
    report, and returns the store, opened lazily. Without it, the runs come back in memory and
    nothing stays on disk. Tasks go to `client`, or else to `workers` cores here (all by default).
    """
    if workers is not None and (client is not None or workers < 1):
        raise InputError("workers is a number of local cores; give 1 or more, and no client")
    if isinstance(client, str):
        raise InputError("client is a distributed.Client; make one from the address")
    checked, placement = read_sweep(sweep), Placement(workers, existing=client)
    source, folder = source_name(sweep), None if out is None else Path(out)
    resources.check_room(checked, placement.local_cores, folder, source)
    if folder:
        run_in_folder(checked, source, folder, placement, _silence)
        return folders.open_runs(folder).dataset()
    with (
        tempfile.TemporaryDirectory(prefix="gibbsga-") as scratch,
        _completed(checked, source, Path(scratch), placement, _silence) as store,
    ):
        runs = store.dataset().load(scheduler="synchronous").drop_encoding()
        runs.encoding["best_spins"] = store.chunks(BEST_SPINS).read()
        return runs


def _silence(*_: object) -> None:
    pass


def run_in_folder(
    asked: Sweep, source: str, folder: Path, placement: Placement, progress: Progress
) -> xr.Dataset:
    """Run what is missing, write the tables and the report, and return the summary."""
    with _completed(asked, source, folder, placement, progress) as store:
        # Runs may still be missing that an earlier, larger sweep asked for.
        summary = results.write_tables(folder, store, partial=True)
        results.write_report(folder, store, summary)
    return summary


def target_sweep(stored: RunStore | None, asked: Sweep, source: str) -> Sweep:
    """What the store must hold after this sweep. Raises if the two cannot share a store."""
    if stored is None:
        return asked
    if stored.attributes["gibbsga_stream"] != STREAM_VERSION:
        raise InputError(
            f"{stored.path}: the GA's random stream is version {STREAM_VERSION}, but the stored "
            f"runs have {stored.attributes['gibbsga_stream']}; use another --out, or the gibbsga "
            "that made them"
        )
    return merge(stored.sweep, asked, source)


@contextlib.contextmanager
def _completed(
    asked: Sweep, source: str, folder: Path, placement: Placement, progress: Progress
) -> Iterator[RunStore]:
    """The folder's store with every run of `asked` in it, locked until the context ends."""
    cluster = placement.prepare(folder)
    with folders.claimed(folder):
        store = _prepare_store(asked, source, folder)
        instances, done, wanted = (
            InstanceStore(store),
            store.done.read(),
            covered(asked, store.sweep),
        )
        in_use = (done | wanted).any(axis=(*range(1, done.ndim - 2), -1))
        unsurveyed, missing = in_use & ~instances.surveyed(), wanted & ~done
        if unsurveyed.any() or missing.any():
            from gibbsga.execution import driver, tasks  # Numba is slow to import

            store.record_versions()
            seconds = resources.run_seconds(store.sweep)
            with cluster as workers:
                work = driver.Driver(workers, instances, progress)
                work.survey(unsurveyed)
                work.fill(store, missing, seconds, lambda *batch: partial(tasks.run_batch, *batch))
        yield store


def _prepare_store(asked: Sweep, source: str, folder: Path) -> RunStore:
    store = folders.find_runs(folder)
    sweep = target_sweep(store, asked, source)
    if store and (faults := repair(store)):
        _log.warning("%d damaged file(s), such as %s; redoing their work", len(faults), faults[0])
    if store is None or sweep.to_attributes() != store.sweep.to_attributes():
        resources.check_disk(resources.disk_bytes(sweep), folder, source)
        return build_runs(folder / folders.RUNS, sweep, store)
    return store
