"""A table from each file, DataFrame or array that the user passes as a log."""

import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gibbsga.errors import InputError
from gibbsga.files.logs.columns import UNNAMED, Columns, matches
from gibbsga.files.logs.tables import read_table


class Layout(NamedTuple):
    """What the user says of the logs."""

    columns: Columns
    generations: Any  # those of an array
    dims: Sequence[str] | None  # the names of its axes
    counted_from: int | None
    decimal: str


class Log(NamedTuple):
    source: str  # its name in messages
    position: int  # of the entry that holds it, in the list of logs
    table: pd.DataFrame
    in_memory: bool = True


def logs_in(log: Any, layout: Layout, source: str = "log") -> Iterator[Log]:
    if isinstance(log, str | os.PathLike | pd.DataFrame):
        if layout.generations is not None or layout.dims:
            raise InputError("generations and dims are for arrays; a table has columns for them")
        if isinstance(log, pd.DataFrame):
            yield Log(source, 0, _from_frame(log, layout.columns))
        else:
            yield Log(str(log), 0, read_table(Path(log), layout.columns, layout.decimal), False)
    elif not (depth := _depth(log)):
        raise InputError(f"{source}: is no file, table or array of values")
    elif isinstance(log, xr.DataArray) and "generation" in log.dims:
        yield Log(source, 0, _from_array(log, log.dims, layout, source))
    elif depth <= len(dims := layout.dims or ["generation"]) and _holds_numbers(log):
        yield Log(source, 0, _from_array(log, dims, layout, source))
    else:
        if depth == 2 and _holds_numbers(log) and _rows_look_like_generations(log):
            raise InputError(
                f"{source}: its rows differ more than its columns do, as if each were a "
                'generation; say what its axes are, with dims=("generation", "member"), '
                '("generation", "run") or ("run", "generation")'
            )
        for position, entry in enumerate(log):
            for found in logs_in(entry, layout, f"{source}[{position}]"):
                yield found._replace(position=position)


def _is_list(log: Any) -> bool:
    whole = isinstance(log, str | bytes | Mapping | pd.DataFrame)
    return not whole and hasattr(log, "__len__") and getattr(log, "ndim", 1) > 0 and len(log) > 0


def _depth(log: Any) -> int:
    return 1 + _depth(next(iter(log))) if _is_list(log) else 0


def _holds_numbers(log: Any) -> bool:
    if not _is_list(log):
        return isinstance(log, numbers.Number)
    return (getattr(log, "ndim", 0) == 1 and log.dtype != object) or _holds_numbers(next(iter(log)))


def _rows_look_like_generations(log: Any) -> bool:
    """Runs cool along a row and are alike down a column. A population does the opposite."""
    if len(log) < 3 or any(isinstance(row, pd.Series | xr.DataArray) for row in log):
        return False
    try:
        shared = min(map(len, log))
        values = np.array([row[:shared] for row in log], np.float64)
    except TypeError, ValueError:  # each row is read, and judged, by itself
        return False
    if not (shared and np.isfinite(values).all()):
        return False
    return bool(values.mean(axis=1).var() > values.mean(axis=0).var())


def _from_frame(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    if any(name and name not in frame for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.shape[1] > 1 or matches(frame, columns.generation_names):
        return frame
    named = frame if columns.value else frame.set_axis([UNNAMED], axis=1)
    return named.assign(generation=frame.index)


def _from_array(log: Any, dims: Sequence[Any], layout: Layout, source: str) -> pd.DataFrame:
    """A row for each value, with a column for each axis."""
    try:
        values = np.asarray(log)
    except ValueError:
        raise InputError(f"{source}: its rows differ in length; pass it as a DataFrame") from None
    if "generation" not in dims or not values.ndim == len(dims) == len(set(dims)):
        raise InputError(
            f'{source}: dims = {dims!r} must name its {values.ndim} axes, one of them "generation"'
        )
    axes = {name: np.arange(size) for name, size in zip(dims, values.shape, strict=True)}
    if isinstance(log, xr.DataArray):
        axes |= {name: log[name].to_numpy() for name in dims if name in log.coords}
    elif isinstance(log, pd.Series):
        axes["generation"] = log.index.to_numpy()
    if layout.generations is not None:
        count, given = len(axes["generation"]), np.ravel(layout.generations)
        if len(given) != count:
            raise InputError(
                f"{source}: has {count} values for {len(given)} generations; if the log has "
                'several values in each, name its axes, as in dims=("generation", "member")'
            )
        axes["generation"] = given
    grids = np.meshgrid(*axes.values(), indexing="ij")
    names = [*axes, layout.columns.value or UNNAMED]
    table = pd.DataFrame(dict(zip(names, map(np.ravel, (*grids, values)), strict=True)))
    return table.rename(columns={"generation": layout.columns.generation or "generation"})
