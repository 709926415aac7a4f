"""Other optimisers' logs: a table with a row for each generation, or for each member in it."""

import csv
import io
import numbers
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gibbsga.errors import InputError
from gibbsga.files.text import COMMENT, read_text

LAST_GENERATION = 10**9

_GENERATION_NAMES = ("generation", "gen", "n_gen", "iteration", "iter", "step")
_RUN_NAMES = ("run", "seed")


class Columns(NamedTuple):
    """Names in any letter case. The last two are looked for under usual names if not given."""

    value: str
    generation: str | None = None
    run: str | None = None


def tables_in(
    log: Any, columns: Columns, generations: Any, decimal: str, source: str = "log"
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A table, and a name for messages, from each file, DataFrame or array in `log`."""
    is_table = isinstance(log, str | os.PathLike | pd.DataFrame)
    if is_table and generations is not None:
        raise InputError("generations is for arrays; a table has a column for them")
    if isinstance(log, xr.DataArray) and "generation" in log.coords:
        log = log.transpose(..., "generation")
        generations = log["generation"] if generations is None else generations
    elif isinstance(log, pd.Series) and generations is None:
        generations = log.index

    if isinstance(log, pd.DataFrame):
        yield source, log.reset_index() if any(log.index.names) else log
    elif is_table:
        yield str(log), _read_log(Path(log), columns, decimal)
    elif not hasattr(log, "__len__") or getattr(log, "ndim", 1) == 0 or len(log) == 0:
        raise InputError(f"{source}: is no file, table or array of values")
    elif isinstance(next(iter(log)), numbers.Number) or getattr(log, "ndim", 0) == 1:
        steps = np.arange(len(log)) if generations is None else np.ravel(generations)
        if len(steps) != np.size(log):
            raise InputError(f"{source}: has {np.size(log)} values for {len(steps)} generations")
        yield source, pd.DataFrame({"generation": steps, columns.value: np.asarray(log)})
    else:
        for number, run in enumerate(log):
            yield from tables_in(run, columns, generations, decimal, f"run {number}")


def _read_log(path: Path, columns: Columns, decimal: str) -> pd.DataFrame:
    """The table under the first line that names the wanted column, indexed by line."""
    text = read_text(path, most_megabytes=500)
    name = re.escape(columns.value.strip())
    beside = "|".join(
        map(re.escape, [columns.generation] if columns.generation else _GENERATION_NAMES)
    )
    # The heading has each name as a whole cell, and unlike a title is not followed by another.
    cell = r'(?=(?:.*[,;\t ])?"?(?:{})"? *(?:[,;\t ]|$))'
    names = cell.format(name) + cell.format(beside)
    heading = re.search(rf"^(?:# *)?({names}.*)$(?!\s*^{names})", text, re.M | re.I)
    if not heading:
        first_line = text.lstrip()[:100].partition("\n")[0]
        raise InputError(
            f"{path}: no line names both {columns.value!r} and a generation column "
            f"({columns.generation or ', '.join(_GENERATION_NAMES)}); check --column and "
            f"--generation-column against the heading: {first_line!r}"
        )
    # Emptied, and not dropped, so that rows keep their line numbers.
    body = re.sub(f"^ *{COMMENT}", "", text[heading.start(1) :], flags=re.M)
    top = text.count("\n", 0, heading.start()) + 1
    try:
        separator = csv.Sniffer().sniff(heading[1].strip(" "), ",;\t ").delimiter
        table = pd.read_csv(
            io.StringIO(body),
            sep=r"\s+" if separator == " " else separator,
            header=None,  # as a row, the heading fixes the number of cells
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        reason = re.sub(
            r"(?<=line )\d+", lambda line: str(int(line[0]) + top - 1), str(error).strip()
        )
        raise InputError(f"{path}: is not a table from line {top} on: {reason}") from None
    table = table.set_axis(table.iloc[0], axis=1).set_axis(table.index + top).iloc[1:].fillna("")
    table = table[(table != "").any(axis=1)].rename_axis("line")
    table.attrs["decimal"] = decimal
    return table


def tidy_log(table: pd.DataFrame, columns: Columns, source: str) -> pd.DataFrame:
    """Columns `run`, `generation` and `value`, checked, under the table's own index."""
    value = _find(table, [columns.value], source)
    generation = _find(
        table, [columns.generation] if columns.generation else _GENERATION_NAMES, source
    )
    run = _find(table, [columns.run] if columns.run else _RUN_NAMES, source, bool(columns.run))
    if table.empty:
        raise InputError(f"{source}: has no rows")
    log = pd.DataFrame(
        {
            "run": 0 if run is None else pd.factorize(table[run].astype(str).str.strip())[0],
            "generation": _numbers(table, generation, source),
            "value": _numbers(table, value, source),
        }
    )
    faulty = (log["generation"] % 1 != 0) | ~log["generation"].between(0, LAST_GENERATION)
    if faulty.any():
        raise InputError(
            f"{place(faulty, source)}: {generation} is not a whole number from 0 to 10^9"
        )
    steps = log.groupby("run")["generation"].diff()
    returns = (steps != 0) & log.duplicated(["run", "generation"])
    if returns.any():
        raise InputError(
            f"{place(returns, source)}: {generation} comes round again; name the column that tells "
            "runs apart with --run-column, or sort the rows by generation"
        )
    return log.astype({"generation": np.int64})


def place(faulty: pd.Series, source: str) -> str:
    """Where the first faulty row is."""
    return f"{source}: {'line' if faulty.index.name == 'line' else 'row'} {faulty.idxmax()}"


def _find(
    table: pd.DataFrame, names: Sequence[str], source: str, required: bool = True
) -> str | None:
    for name in names:
        matches = [
            column for column in table if str(column).strip().lower() == name.strip().lower()
        ]
        if len(matches) > 1:
            raise InputError(f"{source}: has {len(matches)} columns named {name!r}; rename one")
        if matches:
            return matches[0]
    if required:
        raise InputError(
            f"{source}: has no column {' or '.join(names)}, only {list(table.columns)}"
        )
    return None


def _numbers(table: pd.DataFrame, column: str | None, source: str) -> pd.Series:
    cells = table[column]
    if not pd.api.types.is_numeric_dtype(cells):
        # DEAP writes each statistic as a NumPy array of one value.
        cells = cells.astype(str).str.strip(" []").str.replace("\N{MINUS SIGN}", "-")
        if table.attrs.get("decimal") == ",":
            cells = cells.str.translate(str.maketrans(",.", ".,"))
    values = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    faulty = ~np.isfinite(values)
    if faulty.any():
        cell = str(table[column][faulty].iloc[0])
        hint = (
            "; use --decimal for its mark, and no thousands separator"
            if re.search(r"\d,\d", cell)
            else ""
        )
        raise InputError(
            f"{place(faulty, source)}: {column} = {cell!r:.40} is not a finite number{hint}"
        )
    return values
