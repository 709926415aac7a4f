"""Tables with one row for each model, optimiser and setting."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from gibbsga.analysis.summary import RESIDUAL_COLUMNS, XI_COLUMNS, with_bounds

_WHOLE = ("n", "t_min", "t_max", "residual_t_min", "residual_t_max")
_WHOLE_ESTIMATES = with_bounds("t_plateau", "t_gibbs")
_LABELS = ("model", "optimiser", "n")
# Some spreadsheets also begin a cell after a semicolon or a tab, and a row after a bare return.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@])")


def setting_keys(*summaries: xr.Dataset) -> list[str]:
    """The axes that any of the optimisers sweeps."""
    axes = (str(name) for summary in summaries for name in _axes(summary))
    return [name for name in dict.fromkeys(axes) if name not in (*_LABELS, "generation")]


def _axes(summary: xr.Dataset) -> tuple[Any, ...]:
    return max((summary.variables[name].dims for name in summary), key=len)


def joined(summaries: Sequence[xr.Dataset], columns: Sequence[str]) -> pd.DataFrame:
    """The model, the settings, the optimiser and n, then `columns`, for one summary after another.

    An optimiser that does not sweep a key shows its one value, or nothing if it has no such key.
    """
    labels = ["model", *setting_keys(*summaries), "optimiser", "n"]
    frames = [_rows(summary, labels, columns) for summary in summaries]
    # As objects, whole numbers and truth values survive beside another optimiser's empty cells.
    frame = pd.concat(
        [part.astype(dict.fromkeys(part.columns.intersection(labels), object)) for part in frames],
        ignore_index=True,
    )
    frame = frame.reindex(columns=[*labels, *frames[0].columns.difference(labels, sort=False)])
    for name in labels:
        whole = pd.api.types.infer_dtype(frame[name]) == "integer" and frame[name].hasnans
        frame[name] = frame[name].astype("Int64") if whole else frame[name].infer_objects()
    frame = frame.astype({name: "Int64" for name in (*_WHOLE, *_WHOLE_ESTIMATES) if name in frame})
    return frame.rename(columns={"xi_note": "note", "residual_note": "note"})


def _rows(summary: xr.Dataset, labels: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    chosen = summary[list(columns)]
    if "model" not in chosen.dims:
        chosen = chosen.expand_dims("model" if "model" in chosen.coords else {"model": [""]})
    frame = chosen.to_dataframe(list(_axes(chosen))).reset_index()
    frame["optimiser"] = frame.get("optimiser", "ga")
    present = [name for name in (*labels, "generation") if name in frame]
    return frame[[*present, *columns]]


def table(summary: xr.Dataset, columns: Sequence[str]) -> pd.DataFrame:
    return joined([summary], columns)


def xi_table(*summaries: xr.Dataset) -> pd.DataFrame:
    return joined(summaries, XI_COLUMNS)


def residual_table(*summaries: xr.Dataset) -> pd.DataFrame:
    return joined(summaries, RESIDUAL_COLUMNS)


def as_csv(frame: pd.DataFrame) -> str:
    """Floats keep all their digits. An apostrophe stops text from being run as a formula."""
    written = frame.assign(
        **{
            name: frame[name].map(_cell, na_action="ignore")
            for name in frame.select_dtypes(exclude="number")
        }
    )
    return written.rename(columns=_cell).to_csv(index=False, lineterminator="\n")


def _cell(value: object) -> str:
    if pd.api.types.is_bool(value):
        return str(value).lower()
    return _FORMULA.sub("'", value) if isinstance(value, str) else str(value)


def value_text(value: Any) -> str:
    """A key's value, for people to read."""
    if pd.api.types.is_bool(value):
        return str(value).lower()
    return "" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)


def with_margin(row: Mapping[str, Any], name: str, style: str = "z.2f") -> str:
    """A cell for people to read: the value, and the longer side of its interval if it has one."""
    if pd.isna(row[name]):
        return "–"
    margin = max(abs(row.get(name + end, math.nan) - row[name]) for end in ("_low", "_high"))
    margin_style = style if style.endswith("f") and margin >= 0.005 else ".1g"
    return f"{row[name]:{style}}" + ("" if math.isnan(margin) else f" ± {margin:{margin_style}}")


def slope_range(row: Mapping[str, Any]) -> str:
    """The lowest and highest slope within ξ's window."""
    low, high = row["xi_min"], row["xi_max"]
    return "–" if pd.isna(low) else f"{low:z.2f}{'–' if low > -0.005 else ' to '}{high:z.2f}"


def window(row: Mapping[str, Any], prefix: str = "") -> str:
    first, last = row[f"{prefix}t_min"], row[f"{prefix}t_max"]
    return "–" if pd.isna(first) else f"{first}–{last}"
