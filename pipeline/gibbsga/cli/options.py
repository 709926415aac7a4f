"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gibbsga.errors import InputError

PATH = click.Path(path_type=Path, readable=False)

sweep_file = click.argument("sweep_file", metavar="SWEEP", type=PATH)
folder = click.argument("folder", metavar="DIR", type=PATH)
window = click.option(
    "--window",
    type=(float, float),
    metavar="T_MIN T_MAX",
    help="Fit ξ over these generations, ends included, and not where the rule would.",
)
partial = click.option(
    "--partial", is_flag=True, help="Use the finished runs of an unfinished sweep."
)


def out(default: str) -> Callable[[Any], Any]:
    return click.option(
        "--out", type=PATH, metavar="DIR", help=f"Results folder.  [default: {default}]"
    )


def placement(command: Callable[..., None]) -> Callable[..., None]:
    """The three ways to say where to compute, which reach the command as `placement`."""

    @click.option(
        "--workers",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="Cores to use here.  [default: all]",
    )
    @click.option(
        "--cluster", type=PATH, metavar="FILE", help="Submit batch jobs, as this cluster file says."
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Use the Dask cluster at this address.")
    @functools.wraps(command)
    def choose(
        workers: int | None, cluster: Path | None, scheduler: str | None, **others: Any
    ) -> None:
        from gibbsga.execution.placement import Placement

        if sum(choice is not None for choice in (workers, cluster, scheduler)) > 1:
            raise InputError("--workers, --cluster and --scheduler exclude each other; give one")
        command(placement=Placement(workers, cluster, scheduler), **others)

    return choose
