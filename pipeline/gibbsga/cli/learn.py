"""The command that reads another optimiser's log."""

from pathlib import Path
from typing import Any, get_args

import click

from gibbsga.cli import options
from gibbsga.errors import InputError
from gibbsga.files.formats import Format, Layout


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--column", metavar="NAME", help="The mean or per-member values, unless there is one column."
)
@click.option(
    "--quantity",
    required=True,
    type=click.Choice(["energy", "fitness", "cut", "minus-cut"], case_sensitive=False),
    help="What it holds; a fitness is minus the energy.",
)
@click.option("--per-spin/--total", default=None, help="Whether it is divided by n.  [required]")
@click.option(
    "--generation-column",
    metavar="NAME",
    help="[default: generation, gen, n_gen, iteration, iter, step or evaluations]",
)
@click.option(
    "--run-column", metavar="NAME", multiple=True, help="Tells apart runs, which are averaged."
)
@click.option(
    "--optimiser-column", metavar="NAME", multiple=True, help="Tells apart rows of the result."
)
@click.option("--instance-column", metavar="NAME", help="Says which instance a row is about.")
@click.option(
    "--member-column", metavar="NAME", multiple=True, help="Tells apart a population's members."
)
@click.option(
    "--counted-from",
    type=click.IntRange(0),
    metavar="N",
    help="The log's number for the random first population.  "
    "[default: 1 for n_gen and evaluations, else 0]",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: .]")
@click.option(
    "--instance",
    metavar="FILE",
    multiple=True,
    help="The problem, as an instance file. For several, repeat it or give a quoted pattern.",
)
@click.option(
    "--format",
    type=click.Choice(get_args(Format), case_sensitive=False),
    help="What its numbers mean, unless the file says.",
)
@click.option("--maximise", is_flag=True, default=None, help="Its objective is to be maximised.")
@click.option(
    "--layout",
    type=click.Choice(get_args(Layout), case_sensitive=False),
    help="What it holds, if that is ambiguous.",
)
@click.option(
    "--ground-energy",
    type=float,
    multiple=True,
    help="Its total ground energy, if known; one for each instance.",
)
@click.option("--energy-scale", type=float, help="Its energy scale E.")
@click.option("--effort", type=float, help="The cap on its tempering.  [default: 1]")
@click.option(
    "--limit",
    type=click.Choice(["chain", "sk"], case_sensitive=False),
    help="The problem, as a limit curve.",
)
@click.option("--n", type=int, help="Its number of spins, for totals.")
@click.option("--j0", type=float, help="Its couplings' mean.  [default: 0]")
@click.option("--j", type=float, help="Their deviation.  [default: 1]")
@click.option("--t0", type=float, help="The learner's first temperature, over E.  [default: 10]")
@click.option("--rate", type=float, help="The learner's rate.  [default: 1]")
@options.window
@options.out("results/<LOG's stem>-learned")
def learn(logs: tuple[Path, ...], out: Path | None, **choices: Any) -> None:
    """Measure temperature and ξ in another optimiser's log.

    A LOG is a table with a row for each generation, or for each member. Several logs are several
    runs. Columns with usual names, such as algorithm, instance, seed and individual, need no
    option. Name the problem with --instance and --format, or with --limit.
    """
    if choices["per_spin"] is None:
        raise InputError("say whether the column is --per-spin or --total")
    from gibbsga.api import logs as api
    from gibbsga.cli import terminal
    from gibbsga.cli.summary import show_summary

    folder = out or Path("results", f"{logs[0].stem}-learned")
    given = {key: value for key, value in choices.items() if value not in (None, ())}
    summary = api.learn_into(folder, logs, given)
    if summary["generation"][0] == 1 and choices["counted_from"] is None:
        terminal.say("The log starts at 1. If that is its random population, add --counted-from 1.")
    show_summary(summary)
    terminal.show_files(folder, "xi.csv, residual.csv, curves.csv, summary.zarr and figures/")
