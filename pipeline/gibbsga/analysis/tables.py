"""Tables with one row for each model and setting."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from gibbsga.analysis.summary import RESIDUAL_COLUMNS, XI_COLUMNS

_WHOLE = ("t_min", "t_max", "residual_t_min", "residual_t_max")


def table(summary: xr.Dataset, columns: Sequence[str]) -> pd.DataFrame:
    """The settings, then `columns`. A table's own notes are called `note`."""
    chosen = summary[list(columns)].reset_coords(drop=True)
    frame = chosen.to_dataframe(list(chosen[columns[0]].dims)).reset_index()
    frame = frame.astype({name: "Int64" for name in _WHOLE if name in frame})
    return frame.rename(columns={"xi_note": "note", "residual_note": "note"})


def xi_table(summary: xr.Dataset) -> pd.DataFrame:
    return table(summary, XI_COLUMNS)


def residual_table(summary: xr.Dataset) -> pd.DataFrame:
    return table(summary, RESIDUAL_COLUMNS)


def as_csv(frame: pd.DataFrame) -> str:
    """Floats keep all their digits. An apostrophe stops a name from being run as a formula."""
    frame = frame.assign(model=frame["model"].str.replace(r"^(?=\s*[=+\-@])", "'", regex=True))
    for name in frame.select_dtypes(bool):
        frame[name] = frame[name].map({True: "true", False: "false"})
    return frame.to_csv(index=False, lineterminator="\n")


def with_margin(row: Mapping[str, Any], name: str, style: str = "z.2f") -> str:
    """A cell for people to read: the value, and the longer side of its interval if it has one."""
    if pd.isna(row[name]):
        return "–"
    margin = max(abs(row.get(name + end, math.nan) - row[name]) for end in ("_low", "_high"))
    margin_style = style if style.endswith("f") and margin >= 0.005 else ".1g"
    return f"{row[name]:{style}}" + ("" if math.isnan(margin) else f" ± {margin:{margin_style}}")


def window(row: Mapping[str, Any], prefix: str = "") -> str:
    first, last = row[f"{prefix}t_min"], row[f"{prefix}t_max"]
    return "–" if pd.isna(first) else f"{first}–{last}"
