"""The commands. Each imports what it needs, so that help and mistakes are answered at once."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gibbsga.cli import options
from gibbsga.cli.learn import learn
from gibbsga.cli.shell import Commands
from gibbsga.errors import InputError
from gibbsga.version import __version__

if TYPE_CHECKING:
    from gibbsga.execution.placement import Placement
    from gibbsga.sweep.definition import Sweep

_BUNDLED = Path(__file__).parent.parent / "bundled"
_ALL_FILES = "xi.csv, residual.csv, summary.zarr, report.html and figures/"


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gibbsga")
def main() -> None:
    """A thermometer for genetic algorithms on spin glasses.

    To begin: `gibbsga init quick`, then `gibbsga run quick.toml`.

    Exit status: 0 finished, 2 bad input, 1 work left undone, 130 interrupted.
    """


@main.command()
@click.argument(
    "name",
    default="quick",
    type=click.Choice(sorted(path.stem for path in _BUNDLED.glob("*.toml"))),
    metavar="[NAME]",
)
def init(name: str) -> None:
    """Write a bundled sweep or cluster file into this folder.

    Sweeps: quick (the default), paper, scaling, lattices, boltzmann, findings. Cluster files:
    slurm, pbs, sge, lsf, htcondor.
    """
    target = Path(f"{name}.toml")
    if target.exists():
        raise InputError(f"{target} exists already; move it away first")
    target.write_bytes((_BUNDLED / target).read_bytes())
    click.echo(f"Wrote {target}.")


def _read(sweep_file: Path, out: Path | None) -> tuple["Sweep", Path]:
    from gibbsga.sweep.reading import read_sweep

    return read_sweep(sweep_file), out or Path("results", sweep_file.stem)


@main.command()
@options.sweep_file
@options.out("results/<SWEEP's stem>")
@options.placement
def plan(sweep_file: Path, out: Path | None, placement: "Placement") -> None:
    """Count a sweep's runs, and estimate time, memory and disk.

    Writes nothing. With --cluster, also shows the job script.
    """
    sweep, folder = _read(sweep_file, out)
    from gibbsga.cli import inspection

    inspection.show_plan(sweep, str(sweep_file), folder, placement)


@main.command()
@options.sweep_file
@options.out("results/<SWEEP's stem>")
@options.placement
def run(sweep_file: Path, out: Path | None, placement: "Placement") -> None:
    """Run a sweep, then write its tables and report.

    Only missing runs are computed, so the same command resumes an interrupted sweep, and extends
    one whose file has gained seeds, disorders, models or values.
    """
    sweep, folder = _read(sweep_file, out)
    from gibbsga.sweep.resources import check_room

    check_room(sweep, placement.local_cores, folder, str(sweep_file))
    from gibbsga.api.sweeps import run_in_folder
    from gibbsga.cli import terminal
    from gibbsga.cli.summary import show_summary

    with terminal.progress_display() as progress:
        summary = run_in_folder(sweep, str(sweep_file), folder, placement, progress)
    show_summary(summary)
    terminal.show_files(folder, f"runs.zarr, {_ALL_FILES}")


@main.command()
@options.folder
def status(folder: Path) -> None:
    """Show how many runs are done. Safe while the sweep runs."""
    from gibbsga.cli import inspection

    inspection.show_status(folder)


@main.command()
@options.folder
def verify(folder: Path) -> None:
    """Check every stored chunk, and mark damaged work for a rerun.

    Exits with 1 if it found damage.
    """
    from gibbsga.cli import inspection

    inspection.verify(folder)


@main.command()
@options.folder
@options.window
@options.partial
def reduce(folder: Path, window: tuple[float, float] | None, partial: bool) -> None:
    """Redo the tables from the stored runs.

    Follow it with `gibbsga report` to bring the report into line.
    """
    from gibbsga.api import results
    from gibbsga.cli import terminal
    from gibbsga.cli.summary import show_summary

    with results.reading(folder) as store:
        summary = results.write_tables(folder, store, window, partial)
    show_summary(summary)
    terminal.show_files(folder, "xi.csv, residual.csv and summary.zarr")


@main.command()
@options.folder
@options.partial
def report(folder: Path, partial: bool) -> None:
    """Redo the report and its figures, with the tables' window."""
    from gibbsga.api import results
    from gibbsga.cli import terminal

    with results.reading(folder) as store:
        summary = results.write_tables(folder, store, results.tables_window(folder), partial)
        results.write_report(folder, store, summary)
    terminal.show_files(folder, _ALL_FILES)


@main.command()
@options.folder
@click.option("--beta0", type=float, help="With --xi, anneal under β = BETA0 · t^XI.")
@click.option("--xi", type=float, help="See --beta0.")
@options.placement
def anneal(folder: Path, beta0: float | None, xi: float | None, placement: "Placement") -> None:
    """Compare the GA with simulated annealing on its instances.

    For each run, one Metropolis chain makes as many proposals a generation as the GA has members,
    under the mean schedule that was learned for that setting.
    """
    if (beta0 is None) != (xi is None):
        raise InputError(
            "--beta0 and --xi go together; give both, or neither for the learned schedules"
        )
    from gibbsga.analysis import findings
    from gibbsga.api.annealing import anneal_folder
    from gibbsga.cli import terminal

    with terminal.progress_display() as progress:
        power_law = None if beta0 is None or xi is None else (beta0, xi)
        table, comparison = anneal_folder(folder, power_law, placement, progress)
    terminal.say(findings.annealing(comparison))
    terminal.show_files(folder, f"{table.name}, report.html and figures/")


main.add_command(learn)


@main.command()
@options.out("results/theory")
def theory(out: Path | None) -> None:
    """Draw the paper's theory figures, as printed and corrected."""
    from gibbsga.api import results
    from gibbsga.cli import terminal

    folder = out or Path("results", "theory")
    terminal.show_files(folder, ", ".join(results.write_theory(folder)))
