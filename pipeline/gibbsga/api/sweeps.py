"""Running a sweep."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from gibbsga.api import results
from gibbsga.api.computing import compute
from gibbsga.errors import InputError
from gibbsga.execution import stalls
from gibbsga.execution.placement import Placement, Progress
from gibbsga.store import folder as folders
from gibbsga.store.outputs import Outputs
from gibbsga.store.reading import dataset
from gibbsga.store.records import RecordStore
from gibbsga.store.runs import RunStore
from gibbsga.sweep import resources, stored
from gibbsga.sweep.changes import same_instances
from gibbsga.sweep.definition import Sweep
from gibbsga.sweep.reading import Source, read_sweep, source_name

if TYPE_CHECKING:
    import distributed


@stalls.watching()
def run(
    sweep: Source,
    out: str | os.PathLike[str] | None = None,
    client: "distributed.Client | None" = None,  # noqa: UP037 (`inspect.signature` evaluates it)
    workers: int | None = None,
) -> Any:
    """Run a sweep, given as the path of a TOML file or as a dict, and return its runs.

    They come as a Dataset, or, if the sweep has several optimisers, as a dict of them by name.

    With `out`, this is `gibbsga run`: it resumes or extends that folder, writes the tables and the
    report, and returns the stores, opened lazily. Without it, the runs come back in memory and
    nothing stays on disk. Tasks go to `client`, or else to `workers` cores here (all by default).
    """
    if workers is not None and (client is not None or workers < 1):
        raise InputError("workers is a number of local cores; give 1 or more, and no client")
    if isinstance(client, str):
        raise InputError("client is a distributed.Client; make one from the address")
    asked, placement, source = (
        read_sweep(sweep),
        Placement(workers, existing=client),
        source_name(sweep),
    )
    if out is not None:
        run_in_folder(asked, source, Path(out), placement, _silence)
        runs = {name: results.open(out, name) for name in asked.optimisers}
    else:
        with (
            tempfile.TemporaryDirectory(prefix="gibbsga-") as scratch,
            _completed(asked, source, Path(scratch), placement, _silence, True) as (stores, _),
        ):
            runs = {name: _in_memory(store) for name, store in stores.items()}
    return runs if len(runs) > 1 else runs.popitem()[1]


def _silence(*_: object) -> None:
    pass


def _in_memory(store: RunStore) -> xr.Dataset:
    """The runs, with all that would else be looked up in their store among their attributes."""
    spins: dict[str, dict[int, str]] = {name: {} for name in store.grid.models}
    for (model, disorder), record in RecordStore(store):
        spins[store.grid.axes["model"][model]][disorder] = record.best_spins
    runs = dataset(store, with_dask=False).load().drop_encoding()
    runs.attrs = {key: runs.attrs[key] for key in ("gibbsga_format", "gibbsga_stream", "versions")}
    return runs.assign_attrs(stored.as_attributes(store.grid), best_spins=json.dumps(spins))


def run_in_folder(
    asked: Sweep, source: str, folder: Path, placement: Placement, progress: Progress
) -> results.Results:
    """Run what is missing, and write the tables and the report."""
    with _completed(asked, source, folder, placement, progress, False) as (stores, outputs):
        # Runs may still be missing that an earlier, larger sweep asked for.
        found = results.analyse(folder, stores, partial=True)
        results.write_outputs(outputs, found)
    return found


def check_room(asked: Sweep, source: str, folder: Path, placement: Placement, loaded: bool) -> None:
    """Refuse a sweep that cannot fit the disk or the memory."""
    if building := [
        each.target for each in folders.updates(folder, asked, source) if each.rebuilds
    ]:
        resources.check_disk(building, folder, source)
    cores, memory = placement.local_cores, placement.local_memory
    resources.check_memory(asked.grids.values(), cores, memory, loaded, source)


@contextlib.contextmanager
def _completed(
    asked: Sweep, source: str, folder: Path, placement: Placement, progress: Progress, loaded: bool
) -> Iterator[tuple[dict[str, RunStore], Outputs]]:
    """The folder's stores with every run of `asked` in them, locked until the context ends."""
    folders.check_ownership(folder, "run")
    check_room(asked, source, folder, placement, loaded)
    cluster = placement.prepare(folder)
    with folders.claimed(folder) as outputs:
        updates = folders.updates(folder, asked, source)
        annealings = folders.find_annealings(folder).values()
        bystanders = [store for store in annealings if same_instances(store.grid, asked)]
        stores = compute(updates, cluster, progress, bystanders)
        yield {store.grid.name: store for store in stores}, outputs
