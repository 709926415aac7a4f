"""Summaries or a race as one list of rows, and the panel and line that each row belongs to."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from gibbsga.aliases import Floats
from gibbsga.analysis.figures.canvas import Style, line_style, symbol
from gibbsga.analysis.tables import value_text
from gibbsga.errors import InputError

MODEL_KEYS = ("n", "shape", "degree", "j0", "j", "h")
MOST_PANELS, MOST_LINES = 24, 40
# Columns of our own. Their names are no key of any optimiser, as they hold a space.
FAMILY, _SOURCE, _PLACE = "model family", "row source", "row place"

_COMFORTABLE_LINES = 8
_ALONG = ("generation", "record")
_NOT_KEYS = {"kind", "gibbs", "energy_scale", "samples", "optimiser_kind", "setting", *_ALONG}
_SWEPT_SUFFIX = re.compile(rf"(?<=.)(-n\d+)?(-({'|'.join(MODEL_KEYS)})=[-+.\dex]+)*$")
_LONGEST_TEXT = 100


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame  # each row's coordinates, and its variables that are single values
    keys: tuple[str, ...]  # the optimisers' keys
    sources: tuple[xr.Dataset, ...]
    _loaded: dict[tuple[int, str], Floats] = field(default_factory=dict)

    def where(self, mask: Any) -> Self:
        return replace(self, table=self.table[mask])

    def has(self, name: str) -> bool:
        return any(name in source.variables for source in self.sources)

    def column_of(self, key: str) -> str:
        """A key with the name of a result, such as an annealer's `xi`, has another in a table."""
        return f"set_{key}" if f"set_{key}" in self.keys else key

    def curve(self, row: Mapping[str, Any], name: str) -> Floats:
        """A row's curve, or its generations. It is NaN if that optimiser lacks it."""
        source = self.sources[row[_SOURCE]]
        along = [key for key in _ALONG if key in source.dims]
        sizes = _row_sizes(source) | {key: source.sizes[key] for key in along}
        if (row[_SOURCE], name) not in self._loaded:
            variable = source.variables.get(name, xr.Variable((), math.nan))
            self._loaded[row[_SOURCE], name] = variable.set_dims(sizes).to_numpy()
        place = np.unravel_index(row[_PLACE], tuple(_row_sizes(source).values()))
        return np.atleast_1d(self._loaded[row[_SOURCE], name][place]).astype(float)


class Line(NamedTuple):
    label: str
    style: Style
    rows: list[dict[str, Any]]


def _row_sizes(source: xr.Dataset) -> dict[str, int]:
    return {str(name): size for name, size in source.sizes.items() if name not in _ALONG}


def gather(sources: Sequence[xr.Dataset]) -> Rows:
    frames, keys = [], dict[str, None]()
    for number, source in enumerate(sources):
        sizes = _row_sizes(source)
        columns = {
            str(name): variable.to_base_variable().set_dims(sizes).to_numpy().ravel()
            for name, variable in source.variables.items()
            if set(variable.dims) <= set(sizes)
        }
        places = np.arange(math.prod(sizes.values()))
        defaults = {"model": "", "optimiser": "ga", "n": math.nan}
        frames.append(pd.DataFrame(defaults | columns | {_SOURCE: number, _PLACE: places}))
        keys |= dict.fromkeys(
            str(name)
            for name in (*sizes, *source.coords)
            if name in columns and name not in (*_NOT_KEYS, *MODEL_KEYS, *defaults)
        )
    table = pd.concat(frames, ignore_index=True)
    if table.empty:
        raise InputError("the selection is empty; widen it")
    table[FAMILY] = _families(table)
    # A sweep gives one of these two, and either may be selected or be an axis.
    for given, other, power in (("p_m", "mutations", 1), ("mutations", "p_m", -1)):
        if given in keys and table[given].dtype.kind in "iuf":
            derived = (table[given] * table["n"].astype(float) ** power).round(14)
            table[f"given {given}"] = table.get(f"given {given}", table[given])
            if other in keys:
                table[f"given {other}"] = table.get(f"given {other}", table[other])
            table[other] = table[other].fillna(derived) if other in table else derived
    return Rows(table, tuple(keys), tuple(sources))


def _families(table: pd.DataFrame) -> pd.Series:
    """Each model's name less what a list of sizes or parameters added to it."""
    models = table.drop_duplicates("model")
    names = models["model"].astype(str)
    families = names.str.replace(_SWEPT_SUFFIX, "", regex=True)
    parameters = models[models.columns.intersection(MODEL_KEYS)].assign(family=families)
    confused = parameters.duplicated(keep=False).groupby(families).transform("any")
    chosen = families.where(~confused, names)
    return table["model"].map(dict(zip(models["model"], chosen, strict=True)))


def _absent(column: pd.Series) -> pd.Series:
    return column.isna() | (column == "")


def check_key(rows: Rows, key: str) -> None:
    derived = ("p_m", "mutations")
    keys = dict.fromkeys(("model", "optimiser", *MODEL_KEYS, *derived, *rows.keys))
    known = [name for name in keys if name in rows.table and not _absent(rows.table[name]).all()]
    if key not in known:
        raise InputError(f"{key!r} is not a key of these results; use {', '.join(known)}")


def select(rows: Rows, choices: Mapping[str, Any]) -> Rows:
    """The rows with the given values. An optimiser that lacks a key is not affected by it."""
    for key, wanted in choices.items():
        check_key(rows, key)
        column = rows.table[key]
        absent = _absent(column)
        kept = absent & (key not in MODEL_KEYS)
        for value in np.atleast_1d(wanted).tolist():
            if column.dtype.kind in "iuf" and isinstance(value, int | float):
                same = np.isclose(column, value, rtol=1e-9, atol=0)
            else:
                same = column.map(value_text) == value_text(value)
                same |= (rows.table[FAMILY] == value) & (key == "model")
            if not same.any():
                present = ", ".join(column[~absent].map(value_text).unique())
                raise InputError(f"no row has {key} = {value!r}; there are {present:.200}")
            kept |= same
        rows = rows.where(kept)
    return rows


def describe(key: str, value: Any) -> str:
    text = value_text(value)[:_LONGEST_TEXT]
    plain = isinstance(value, str) and text not in ("true", "false")
    return text if plain or not text else f"{symbol(key)} = {text}"


def differences(rows: Rows) -> pd.DataFrame:
    """In words, the keys that tell the rows apart. A key is empty where it does not."""
    table, found = rows.table, {}
    scopes = {FAMILY: None} | dict.fromkeys(table.columns.intersection(MODEL_KEYS), FAMILY)
    scopes |= {"optimiser": None} | dict.fromkeys(rows.keys, "optimiser")
    for key, scope in scopes.items():
        values = table.get(f"given {key}", table[key])
        codes = pd.Series(pd.factorize(values)[0], table.index)
        if codes.min() == codes.max():  # most keys, and grouping them is slow
            continue
        varies = codes.groupby(table[scope] if scope else 0 * codes).transform("nunique") > 1
        if varies.any():
            words = {value: describe(key, value) for value in values.dropna().unique()}
            found[key] = values.map(words).where(varies & (codes >= 0), "")
    if "shape" in found and "n" in found:
        found["n"] = found["n"].where(found["shape"] == "", "")
    return pd.DataFrame(found, table.index)


def same_as(key: str | None) -> list[str]:
    """The keys that vary whenever this one is an axis."""
    for group in (["p_m", "mutations"], ["n", "shape"]):
        if key in group:
            return group
    return [FAMILY, *MODEL_KEYS] if key == "model" else [key] if key else []


def _joined(words: pd.DataFrame) -> pd.Series:
    texts = [", ".join(filter(None, row)) for row in words.to_numpy().tolist()]
    return pd.Series(texts, words.index, dtype=object)


def arrange(
    rows: Rows, x: str | None = None, panels: Sequence[str] | None = None
) -> dict[str, list[Line]]:
    """Each panel's lines, by its title. A line's rows differ only in `x`."""
    words = differences(rows).drop(columns=same_as(x), errors="ignore")
    if panels is None:
        apart = [FAMILY] if FAMILY in words else []
        # The key with the most values is left for the lines.
        longest = words.nunique()[::-1].idxmax() if len(words.columns) else None
        for key in words.columns.difference([*apart, longest], sort=False):
            if _joined(words.drop(columns=apart)).nunique() > _COMFORTABLE_LINES:
                apart.append(key)
    else:
        for key in panels:
            check_key(rows, key)
        apart = [key for key in words if any(key in same_as(chosen) for chosen in panels)]
    titles, labels = _joined(words[apart]), _joined(words.drop(columns=apart))
    if titles.nunique() > MOST_PANELS or labels.nunique() > MOST_LINES:
        raise InputError(
            f"{len(words):,} rows would need {titles.nunique():,} panels and {labels.nunique():,} "
            f"kinds of line, and a figure holds {MOST_PANELS} and {MOST_LINES}; select values of "
            f"{', '.join('model' if key == FAMILY else key for key in words)}"
        )
    places = pd.DataFrame({"title": titles, "label": labels, "x": rows.table[x] if x else 0})
    if places.duplicated().any():
        raise InputError("two rows have the same model and keys; name them, in a dict")
    styles = {label: line_style(at) for at, label in enumerate(labels.unique())}
    found: dict[str, dict[str, Line]] = {}
    for title, label, row in zip(titles, labels, rows.table.to_dict("records"), strict=True):
        lines = found.setdefault(title, {})
        lines.setdefault(label, Line(label, styles[label], [])).rows.append(row)
    return {title: list(lines.values()) for title, lines in found.items()}


def best_settings(rows: Rows, order: Sequence[str]) -> Rows:
    """Each optimiser's first row on each model in the given order, known by its name alone."""
    ranked = rows.table.sort_values(list(order), kind="stable")
    best = ranked.drop_duplicates(["model", "optimiser", *ranked.columns.intersection(MODEL_KEYS)])
    return replace(rows, table=best.sort_index(), keys=())
