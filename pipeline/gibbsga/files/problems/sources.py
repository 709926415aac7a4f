"""From whatever a user names to problems: paths, patterns, objects, and lists of those."""

import contextlib
import dataclasses
import functools
import glob
import numbers
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

from gibbsga.errors import InputError
from gibbsga.files.formats import CHOICES, Format, Layout
from gibbsga.files.problems.contents import readings
from gibbsga.files.problems.entries import AmbiguityError, Entries
from gibbsga.files.problems.meaning import Problem, interpret
from gibbsga.files.problems.objects import object_entries
from gibbsga.files.text import naming, read_bytes

MOST_MEGABYTES = 200


def read_problems(
    source: Any,
    format: str | None = None,
    *,
    maximise: bool = False,
    energy_scale: float | None = None,
    layout: Layout | None = None,
) -> list[Problem]:
    """The problems of a path, a pattern, a matrix, a dimod model, a networkx graph or a list.

    A list keeps its order, and a pattern's files come in natural order. A file may hold several
    problems. `format` may be left out where the source declares its own.
    """
    return list(each_problem(source, format, maximise, energy_scale, layout))


def each_problem(
    source: Any,
    format: str | None,
    maximise: bool,
    energy_scale: float | None,
    layout: Layout | None,
) -> Iterator[Problem]:
    """The same, with each file read only when its turn comes."""
    if format is not None and format not in get_args(Format):
        raise InputError(f'format = {format!r:.60} is not known; use "coo" (dimod), {CHOICES}')
    if layout is not None and layout not in get_args(Layout):
        raise InputError(f"layout = {layout!r:.60} is not known; use one of {get_args(Layout)}")
    if maximise and format == "maxcut":
        raise InputError('"maxcut" already seeks the largest cut; leave out maximise')
    mean = functools.partial(
        interpret, format=format, layout=layout, maximise=maximise, energy_scale=energy_scale
    )
    for name, item in _items(source):
        if isinstance(item, str | os.PathLike):
            for path in matching_paths(os.fspath(item)):
                yield from _file_problems(path, layout, mean)
        else:
            with naming(name):
                problem = mean(object_entries(item), name)
            yield problem


def matching_paths(written: str, folder: Path = Path()) -> list[Path]:
    """The file of that name in the folder, or else those that match it as a pattern."""
    pattern = Path(os.path.expanduser(written))  # noqa: PTH111 (Path's raises on an unknown user)
    if os.path.lexists(folder / pattern) or not re.search(r"[*?[]", str(pattern)):
        return [folder / pattern]
    names = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (absolute too)
    paths = [folder / name for name in names if (folder / name).is_file()]
    if not paths:
        raise InputError(f"{folder / pattern}: matches no file; check the pattern")
    return sorted(paths, key=natural_order)


def natural_order(path: Path) -> tuple[list[Any], str]:
    """A key that puts g2 before g10."""
    parts = re.split("([0-9]+)", str(path).casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], str(path)


def _items(source: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(source, list | tuple) or _is_rows(source):
        yield "data", source
    elif not source:
        raise InputError("the list of problems is empty; give at least one")
    else:
        yield from ((f"data[{at}]", item) for at, item in enumerate(source))


def _is_rows(source: Any) -> bool:
    """Whether a list is one matrix, row by row."""
    with contextlib.suppress(IndexError):
        return isinstance(source[0], list | tuple) and isinstance(source[0][0], numbers.Number)
    return False


def _file_problems(
    path: Path, layout: Layout | None, mean: Callable[[Entries, str], Problem]
) -> list[Problem]:
    contents = read_bytes(path, MOST_MEGABYTES)
    with naming(path):
        # Each stage lets go of the one before, which takes several times its memory.
        ways = readings(contents, layout)
        del contents
        meant, errors = [], []
        while ways:
            try:
                meant.append([mean(entries, str(path)) for entries in ways.pop(0)()])
            except AmbiguityError:
                raise
            except InputError as error:
                errors.append(error)
        if not meant:
            raise errors[0]
        if len(meant) > 1:
            raise InputError(
                "could be a list of edges or a matrix; say which, with "
                'layout = "edges" or layout = "matrix"'
            )
    [problems] = meant
    if len(problems) == 1:
        return problems
    return [
        dataclasses.replace(problem, name=f"{path}#{number}")
        for number, problem in enumerate(problems, 1)
    ]
