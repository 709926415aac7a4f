"""The commands. Each imports what it needs, so that help and mistakes are answered at once."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gibbsga.cli import options
from gibbsga.cli.learn import learn
from gibbsga.cli.shell import Commands
from gibbsga.errors import InputError
from gibbsga.execution import stalls
from gibbsga.version import __version__

if TYPE_CHECKING:
    from gibbsga.execution.placement import Placement
    from gibbsga.sweep.definition import Sweep

_PACKAGE = Path(__file__).parents[1]
# A wheel carries a copy of the checkout's sweeps/.
_BUNDLED = _PACKAGE / "sweeps" if (_PACKAGE / "sweeps").is_dir() else _PACKAGE.parents[1] / "sweeps"
_TABLES = "xi.csv, residual.csv, race.csv, summary.zarr"
_REPORT = "report.html and figures/"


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

    Sweeps: quick (the default), paper, race, scaling, lattices, boltzmann, plateaus, schedules,
    sizes, findings. Cluster files: slurm, pbs, torque, sge, lsf, htcondor.
    """
    target = Path(f"{name}.toml")
    if target.exists():
        raise InputError(f"{target} exists already; move it away first")
    target.write_bytes((_BUNDLED / target).read_bytes())
    click.echo(f"Wrote {target}.")


def _read(sweep_file: Path, out: Path | None) -> tuple[Sweep, Path]:
    from gibbsga.sweep.reading import read_sweep

    return read_sweep(sweep_file), out or Path("results", sweep_file.stem)


@main.command()
@options.sweep_file
@options.out("results/<SWEEP's stem>")
@options.placement
def plan(sweep_file: Path, out: Path | None, placement: Placement) -> None:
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
@stalls.watching(fatal=True)
def run(sweep_file: Path, out: Path | None, placement: Placement) -> None:
    """Run a sweep, then write its tables and report.

    Only missing runs are computed, so the same command resumes an interrupted sweep, and extends
    one whose file has gained seeds, disorders, generations, models, optimisers or values.
    """
    sweep, folder = _read(sweep_file, out)
    from gibbsga.api.sweeps import run_in_folder
    from gibbsga.cli import results, terminal

    results.show_models(sweep)
    with terminal.progress_display() as progress:
        found = run_in_folder(sweep, str(sweep_file), folder, placement, progress)
    results.show(found)
    terminal.show_files(folder, f"the runs, {_TABLES}, {_REPORT}")


@main.command()
@options.folder
def status(folder: Path) -> None:
    """Show how many runs are done. Safe while the sweep runs."""
    from gibbsga.cli import inspection

    inspection.show_status(folder)


@main.command()
@options.folder
def verify(folder: Path) -> None:
    """Check every stored file. Restore what can be, and mark the rest for a rerun.

    Exits with 1 if it found damage.
    """
    from gibbsga.cli import inspection

    inspection.verify(folder)


@main.command()
@options.folder
@options.window
@options.partial
@options.out("DIR")
def reduce(
    folder: Path, window: tuple[float, float] | None, partial: bool, out: Path | None
) -> None:
    """Redo the tables from the stored runs.

    If that changes them, the report follows.
    """
    from gibbsga.api.results import redo
    from gibbsga.cli import results, terminal

    found, written = redo(folder, out, window, partial, with_report=False)
    results.show(found)
    if written is None:
        terminal.say("The folder is read-only, so nothing was written; --out names another.")
    else:
        terminal.show_files(out or folder, _TABLES + f", {_REPORT}" * written)


@main.command()
@options.folder
@options.partial
@options.out("DIR")
def report(folder: Path, partial: bool, out: Path | None) -> None:
    """Redo the report and its figures, with the tables' window."""
    from gibbsga.api.results import redo, tables_window
    from gibbsga.cli import terminal

    redo(folder, out, tables_window(out if out and out.exists() else folder), partial, True)
    terminal.show_files(out or folder, f"{_TABLES}, {_REPORT}")


@main.command()
@options.folder
@click.option("--beta0", type=float, help="With --xi, anneal under β = BETA0 · t^XI.")
@click.option("--xi", type=float, help="See --beta0.")
@options.placement
@stalls.watching(fatal=True)
def anneal(folder: Path, beta0: float | None, xi: float | None, placement: Placement) -> None:
    """Compare the GA with simulated annealing on its instances.

    For each run, one Metropolis chain makes as many proposals a generation as the GA has members,
    under the schedule that was learned from that run.
    """
    if (beta0 is None) != (xi is None):
        raise InputError(
            "--beta0 and --xi go together; give both, or neither for the learned schedules"
        )
    from gibbsga.analysis import findings
    from gibbsga.api.annealing import anneal_folder
    from gibbsga.cli import terminal

    with terminal.progress_display() as progress:
        stem, found = anneal_folder(folder, beta0, xi, placement, progress)
    terminal.say(findings.annealing(found.annealings[stem]))
    terminal.show_files(folder, f"{stem}.csv, {_REPORT}")


main.add_command(learn)


@main.command()
@options.out("results/theory")
def theory(out: Path | None) -> None:
    """Draw the paper's theory figures, as printed and corrected."""
    from gibbsga.api import results
    from gibbsga.cli import terminal

    folder = out or Path("results", "theory")
    terminal.show_files(folder, ", ".join(results.write_theory(folder)))
