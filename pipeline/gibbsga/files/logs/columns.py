"""What a log's columns are called, and the numbers in them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gibbsga.errors import InputError

Role = Literal["optimiser", "instance", "run", "member"]

UNNAMED = "value"  # the column of an array, or of a file without a heading

# pymoo and IOHprofiler, whose names these are, call the random first population 1.
COUNTED_FROM_ONE = ("n_gen", "evaluations", "function evaluation")
_GENERATION_NAMES = ("generation", "gen", "n_gen", "iteration", "iter", "step")

_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "optimiser": ("optimiser", "optimizer", "algorithm", "algo", "alg", "method", "solver"),
    "instance": ("instance", "problem", "graph", "disorder"),
    "run": ("run", "seed", "trial", "rep", "repeat", "repetition", "replicate"),
    "member": ("member", "individual", "ind", "walker", "particle"),
}
_AFFIX = re.compile(r"^(random|rng)[ _]?|[ _]?(id|index|name|number)$")


class Columns(NamedTuple):
    """The names that the user gave, in any letter case. Others are found under usual names."""

    value: str | None
    generation: str | None
    labels: Mapping[Role, Sequence[str]]

    @property
    def generation_names(self) -> Sequence[str]:
        usual = dict.fromkeys(_GENERATION_NAMES + COUNTED_FROM_ONE)
        return [self.generation] if self.generation else list(usual)


def plain(name: Any) -> str:
    return str(name).strip().lower()


def usual_role(name: str) -> Role | None:
    stem = _AFFIX.sub("", name)
    return next((role for role, names in _USUAL_NAMES.items() if stem in names), None)


def matches(heading: Iterable[Any], names: Sequence[str]) -> list[str]:
    """The columns under the first of `names` that any has. A chapter's name may be left out."""
    cells = [plain(cell) for cell in heading]
    for name in map(plain, names):
        found = [cell for cell in cells if cell == name]
        if found := found or [cell for cell in cells if cell.endswith(f".{name}")]:
            return found
    return []


def find(table: pd.DataFrame, names: Sequence[str], source: str) -> str:
    """The one column of a table, whose names are plain, that `names` ask for."""
    found = matches(table, names)
    if not found:
        raise InputError(f"{source}: has no column {' or '.join(names)}, only {list(table)!s:.300}")
    if found.count(found[0]) > 1:
        raise InputError(f"{source}: has {len(found)} columns named {found[0]!r}; rename one")
    if len(found) > 1:
        raise InputError(f"{source}: has the columns {' and '.join(found)}; name one in full")
    return found[0]


def numbers(table: pd.DataFrame, column: str, source: str, decimal: str) -> pd.Series:
    cells = table[column]
    if not pd.api.types.is_numeric_dtype(cells):
        # DEAP writes each statistic as a NumPy array or a tuple of one value.
        cells = cells.astype(str).str.strip(" []").str.replace(r"^\((.*),\)$", r"\1", regex=True)
        cells = cells.str.replace("\N{MINUS SIGN}", "-")
        if decimal == ",":
            cells = cells.str.translate(str.maketrans(",.", ".,"))
    values = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    faulty = ~np.isfinite(values)
    if faulty.any():
        cell = table[column][faulty].iloc[0]
        cell = "" if pd.isna(cell) and table.index.name == "line" else str(cell).strip()
        marked = re.search(r"\d,\d" if decimal == "." else r"\d\.\d", cell)
        hint = "; use --decimal for its mark, and no thousands separator" if marked else ""
        raise InputError(
            f"{place(faulty, source)}: {column} = {cell!r:.40} is not a finite number{hint}"
        )
    return values


def place(faulty: pd.Series, source: str) -> str:
    """Where the first faulty row is."""
    return f"{source}: {'line' if faulty.index.name == 'line' else 'row'} {faulty.idxmax()}"
