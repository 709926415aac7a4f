"""From a folder's stores to its tables, figures and report."""

import contextlib
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from gibbsga.analysis import comparison, tables
from gibbsga.analysis.cooling import Window
from gibbsga.analysis.summary import reduce
from gibbsga.errors import WorkError
from gibbsga.store import folder as folders
from gibbsga.store.building import write_summary
from gibbsga.store.damage import find_faults
from gibbsga.store.durable import write_text
from gibbsga.store.runs import RunStore

if TYPE_CHECKING:
    from gibbsga.analysis.figures.canvas import Drawing


_log = logging.getLogger("gibbsga")


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[RunStore]:
    """A folder's runs, checked for damage and locked until the context ends."""
    folders.open_runs(folder)  # a wrong folder is refused before it gets a lock file
    with folders.claimed(folder):
        store = folders.open_runs(folder)
        if faults := find_faults(store):
            raise WorkError(
                f"{faults[0].file} is damaged; run the sweep again, which redoes what was lost"
            )
        yield store


def write_tables(
    folder: Path, store: RunStore, window: Window | None = None, partial: bool = False
) -> xr.Dataset:
    summary = reduce(store.plain_dataset(), window, partial)
    write_summary_files(folder, summary)
    return summary


def write_summary_files(folder: Path, summary: xr.Dataset) -> None:
    write_summary(folder / folders.SUMMARY, summary)
    write_text(folder / "xi.csv", tables.as_csv(tables.xi_table(summary)))
    write_text(folder / "residual.csv", tables.as_csv(tables.residual_table(summary)))


def tables_window(folder: Path) -> Window | None:
    """The window that the folder's tables were made with, if the user chose one."""
    try:
        return json.loads(xr.open_zarr(folder / folders.SUMMARY).attrs["window"])
    except (OSError, ValueError):  # the summary is missing or damaged, and about to be redone
        return None


def write_report(folder: Path, store: RunStore, summary: xr.Dataset) -> dict[str, xr.Dataset]:
    """Write the report and its figures. Returns the comparisons with annealing that it shows."""
    from gibbsga.analysis import report  # Matplotlib and Numba are slow to import
    from gibbsga.api.single import bond_satisfaction

    annealings = {}
    for path in folders.annealing_paths(folder):
        annealed = folders.find_annealing(path, store)
        if (
            annealed
            and not find_faults(annealed)
            and (annealed.done.read() & store.done.read()).all()
        ):
            annealings[path.stem] = comparison.compare(store.dataset(), annealed.dataset())
            table = tables.table(annealings[path.stem], comparison.COLUMNS)
            write_text(path.with_suffix(".csv"), tables.as_csv(table))
        else:
            _log.warning(
                "%s is unfinished, damaged or older than the runs, so the report leaves it out and "
                "its table is not renewed; run `gibbsga anneal` again",
                path,
            )
    sections = report.sections(summary, bond_satisfaction(store.sweep), annealings)
    write_figures(folder / "figures", (drawing for part in sections for drawing in part.drawings))
    write_text(folder / "report.html", report.render(folder.resolve().name, summary, sections))
    return annealings


def write_figures(folder: Path, drawings: Iterable["Drawing"]) -> None:
    folder.mkdir(exist_ok=True)
    for drawing in drawings:
        write_text(folder / f"{drawing.name}.svg", drawing.svg)


def write_theory(folder: Path) -> list[str]:
    """Draw the theory figures, and return their file names."""
    from gibbsga.analysis.figures.canvas import house_style
    from gibbsga.analysis.figures.theory import draw_theory

    with folders.claimed(folder, "theory"), house_style():
        drawings = list(draw_theory())
        write_figures(folder, drawings)
    return [f"{drawing.name}.svg" for drawing in drawings]
