"""From a folder's stores to its summaries, tables, figures and report."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from gibbsga.analysis import comparison, tables
from gibbsga.analysis.cooling import Window
from gibbsga.analysis.race import race, race_table
from gibbsga.analysis.summary import reduce
from gibbsga.errors import InputError, WorkError
from gibbsga.optimisers.kinds import optimiser_type
from gibbsga.store import folder as folders
from gibbsga.store import format_1
from gibbsga.store.damage import find_faults
from gibbsga.store.lock import is_writable
from gibbsga.store.outputs import REPORT, Outputs, summary_attributes
from gibbsga.store.reading import dataset
from gibbsga.store.runs import RunStore
from gibbsga.store.updates import find_store, mend
from gibbsga.sweep.changes import conflict, same_instances, surplus
from gibbsga.sweep.definition import GA, Grid
from gibbsga.version import FORMAT_VERSION

_log = logging.getLogger("gibbsga")


class Results(NamedTuple):
    title: str
    summaries: Sequence[xr.Dataset]  # one for each optimiser
    race: xr.Dataset
    annealings: Mapping[str, xr.Dataset]  # comparisons with the GA, by the stem of their store
    stores: Mapping[str, RunStore]


def open(folder: str | os.PathLike[str], optimiser: str | None = None) -> xr.Dataset:
    """One optimiser's runs in a results folder, read lazily, in the form that `reduce` takes.

    By default they are those of `[ga]`, or of the only optimiser. "anneal" gives the runs of
    `gibbsga anneal`. Once the sweep has been extended, reading raises an error; then open it again.
    """
    stores = folders.open_stores(Path(folder))
    name = optimiser or (GA if len(stores) > 1 else next(iter(stores)))
    annealing = Path(folder, f"{name}.zarr") if name.startswith("anneal") else None
    store = stores.get(name) or (annealing and find_store(annealing))
    if not store:
        raise InputError(f"{folder}: has no optimiser {name!r}; name one of {', '.join(stores)}")
    try:
        return dataset(store)
    except (ValueError, RuntimeError, KeyError, TypeError, FileNotFoundError) as error:
        raise WorkError(
            f"{store.path} is damaged ({error}); run `gibbsga verify {folder}`"
        ) from None


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[tuple[dict[str, RunStore], Outputs | None]]:
    """A folder's stores, checked for damage. If it can be written, it is locked meanwhile."""
    folders.open_stores(folder)  # a wrong folder is refused before it gets a lock file
    writable = is_writable(folder)
    with folders.claimed(folder) if writable else contextlib.nullcontext() as outputs:
        stores = folders.open_stores(folder)
        for store in stores.values():
            faults = find_faults(store)
            restorable = writable and store.header.format == FORMAT_VERSION
            if grave := [fault for fault in faults if fault.loses_runs or not restorable]:
                raise WorkError(
                    f"{grave[0].file} is damaged; run the sweep again"
                    f"{'' if writable else ' on a copy of the folder'}, which redoes what was lost"
                )
            if faults:
                mend(store)
                _log.warning("%s was damaged, and is restored from the other files", faults[0].file)
        yield stores, outputs


def tables_window(folder: Path) -> Window | None:
    """The window that the folder's tables were made with, if the user chose one."""
    return json.loads(summary_attributes(folder).get("window", "null"))


def analyse(
    folder: Path,
    stores: Mapping[str, RunStore],
    window: Window | None = None,
    partial: bool = False,
) -> Results:
    stores = _begun(stores, partial)
    # In one order, whether a sweep file or the folder listed them.
    stores = {name: stores[name] for name in sorted(stores, key=lambda name: (name != GA, name))}
    frame = next(iter(stores.values())).grid
    for store in stores.values():
        if not _same_frame(frame, store.grid):
            raise InputError(
                f"{store.path}: has other models, disorders or seeds than the other optimisers; "
                "finish the sweep that last extended the folder"
            )
    runs = {name: _dataset_like(frame, store) for name, store in stores.items()}
    # The window of a user who has several optimisers may lie beyond the end of some.
    windows = {
        name: window
        if window and (len(runs) == 1 or window[0] < store.grid.optimiser.generations)
        else None
        for name, store in stores.items()
    }
    if window and not any(windows.values()):
        raise InputError(f"window = {tuple(window)} lies beyond the last generation")
    summaries = [reduce(runs[name], windows[name], partial) for name in runs]
    raced = race(runs, frame.race.target, frame.race.budget, partial)
    annealings = dict(_annealings(folder, stores.get(GA)))
    return Results(folder.resolve().name, summaries, raced, annealings, stores)


def _begun(stores: Mapping[str, RunStore], partial: bool) -> Mapping[str, RunStore]:
    """An optimiser that has failed, or still awaits its turn, must not hold up the others."""
    if not (begun := {name: store for name, store in stores.items() if store.done().any()}):
        return stores
    for path in (store.path for name, store in stores.items() if name not in begun):
        if not partial:
            raise InputError(
                f"{path}: has no finished run; finish the sweep, move that store out of the "
                "folder, or use --partial"
            )
        _log.warning("%s has no finished run, so it is left out", path)
    return begun


def _same_frame(first: Grid, second: Grid) -> bool:
    alike = (first.samples, first.seeds) == (second.samples, second.seeds)
    return alike and same_instances(first, second)


def _dataset_like(frame: Grid, store: RunStore) -> xr.Dataset:
    runs, models = dataset(store, with_dask=False), frame.axes["model"]
    return runs if store.grid.axes["model"] == models else runs.sel(model=list(models))


def _annealings(folder: Path, runs: RunStore | None) -> Iterator[tuple[str, xr.Dataset]]:
    found = folders.find_annealings(folder)
    for path in folders.annealing_paths(folder):
        store = found.get(path.stem)
        if runs and store and _is_complete_shadow(store, runs):
            sides = (_dataset_like(runs.grid, side) for side in (runs, store))
            yield path.stem, comparison.compare(*sides).assign_attrs(schedule=_schedule(store))
        else:
            _log.warning(
                "%s is unfinished, damaged or older than the runs, so it has no table and is not "
                "in the report; run `gibbsga anneal` again",
                path,
            )


def shadow_grid(ga: Grid, beta0: float | None, xi: float | None) -> Grid:
    """The grid of `gibbsga anneal`, which has a run for each of the GA's."""
    table = ga.optimiser.table() | {"kind": "shadow", "beta0": beta0, "xi": xi}
    return ga.grid("anneal", optimiser_type("shadow").model_validate(table))


def _is_complete_shadow(store: RunStore, runs: RunStore) -> bool:
    keys = store.grid.optimiser.table()
    wanted = shadow_grid(runs.grid, keys.get("beta0"), keys.get("xi"))
    return (
        not (
            conflict(store.grid, wanted)
            or surplus(wanted, store.grid)
            or surplus(store.grid, wanted)
        )
        and store.done().sum() == runs.done().sum() == wanted.run_count
        and not find_faults(store)
    )


def _schedule(store: RunStore) -> str:
    keys = store.grid.optimiser.table()
    if "beta0" in keys:
        return f"β = {keys['beta0']} t^{keys['xi']}"
    return "each run's learned schedule" if store.header.format > 1 else format_1.MEAN_SCHEDULE


def _group(optimiser: str) -> str:
    return "" if optimiser == GA else f"{folders.OPTIMISERS}/{optimiser}"


def write_tables(
    outputs: Outputs,
    summaries: Sequence[xr.Dataset],
    revisions: Mapping[str, int] | None = None,
    **others: xr.Dataset,
) -> bool:
    """Write summary.zarr, with `others` as further groups, and its two tables.

    Returns whether the tables have changed.
    """
    window = next(
        (each.attrs["window"] for each in summaries if each.attrs["window"] != "null"), "null"
    )
    groups = {"": xr.Dataset(attrs={"window": window})} | others
    for summary in summaries:
        name = summary["optimiser"].item() if "optimiser_kind" in summary.coords else GA
        groups[_group(name)] = summary
    outputs.write_summary(groups, revisions)
    return outputs.write(
        {
            "xi.csv": tables.as_csv(tables.xi_table(*summaries)),
            "residual.csv": tables.as_csv(tables.residual_table(*summaries)),
        }
    )


def write_figures(outputs: Outputs, figures: Mapping[str, str]) -> None:
    outputs.write(
        {f"figures/{name}": svg for name, svg in figures.items()}, in_place_of="figures/[^/]*"
    )


def write_outputs(outputs: Outputs, results: Results, with_report: bool = True) -> bool:
    """Write the tables, and the report if it is wanted or would else be out of date.

    Returns whether the report was written.
    """
    texts = {"race.csv": tables.as_csv(race_table(results.race))}
    for stem, compared in results.annealings.items():
        texts[f"{stem}.csv"] = tables.as_csv(tables.table(compared, comparison.COLUMNS))
    revisions = {_group(name): store.header.revision for name, store in results.stores.items()}
    revisions["race"] = sum(revisions.values())
    changed = write_tables(outputs, results.summaries, revisions, race=results.race)
    changed |= outputs.write(texts, in_place_of=r"anneal[^/]*\.csv")
    if not (with_report or (changed and (outputs.folder / REPORT).exists())):
        return False
    from gibbsga.analysis.report import compose  # Matplotlib is slow to import

    report = compose(results.title, results.summaries, results.race, results.annealings)
    write_figures(outputs, report.figures)
    outputs.write({REPORT: report.html})
    return True


def redo(
    folder: Path, out: Path | None, window: Window | None, partial: bool, with_report: bool
) -> tuple[Results, bool | None]:
    """Analyse a folder's runs again, and write the outputs there or to `out`.

    Also returns whether the report was written, or None if a read-only folder took nothing.
    """
    with contextlib.ExitStack() as stack:
        stores, outputs = stack.enter_context(reading(folder))
        elsewhere = out if out and out.resolve() != folder.resolve() else None
        if elsewhere:
            folders.check_ownership(elsewhere, "reduce")
        elif with_report and not outputs:
            raise InputError(f"{folder}: you may not write here; name another folder with --out")
        found = analyse(folder, stores, window, partial)
        if elsewhere:
            outputs = stack.enter_context(folders.claimed(elsewhere, "reduce"))
        return found, write_outputs(outputs, found, with_report) if outputs else None


def write_theory(folder: Path) -> list[str]:
    """Draw the theory figures, and return their file names."""
    from gibbsga.analysis.figures.theory import theory_figures

    with folders.claimed(folder, "theory") as outputs:
        figures = theory_figures()
        outputs.write(figures)
    return list(figures)
