"""The few figures that stand for a whole sweep, however large it is."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from gibbsga.analysis.figures.canvas import PAGE, Look, as_svg
from gibbsga.analysis.figures.curves import KINDS, draw_curves
from gibbsga.analysis.figures.dependence import default_axis, draw_dependence
from gibbsga.analysis.figures.rows import (
    FAMILY,
    MODEL_KEYS,
    Rows,
    best_settings,
    describe,
    differences,
    gather,
    same_as,
)
from gibbsga.analysis.race_findings import RANKING

_MOST_MODELS, _MOST_OPTIMISERS, _MOST_LINES, _MOST_POINTS = 4, 8, 6, 40
_ONE_PANEL = 4.6  # inches


def overview(summaries: Sequence[xr.Dataset]) -> dict[str, str]:
    """SVG text by file name. A quantity that the summaries lack gets no figure."""
    summaries = summaries[:_MOST_OPTIMISERS]
    rows = gather(summaries)
    shown, fixed = _cross_section(_some_models(rows))
    kinds = ["temperature", "local_exponent", "residual"]
    if any(np.isfinite(summary.get("beta_local", np.nan)).any() for summary in summaries):
        kinds.append("thermometers")
    figures = {f"{kind.replace('_', '-')}.svg": _curves(shown, kind, fixed) for kind in kinds}
    for name, column in (("xi", "xi"), ("plateau", "temperature_plateau")):
        figures |= {f"{name}.svg": svg for svg in _dependence(rows, column)}
    return figures


def race_figure(race: xr.Dataset) -> str:
    """Each optimiser's best setting, or the best, median and worst of a single optimiser."""
    rows = _some_models(gather([race]))
    if rows.table["optimiser"].nunique() == 1:
        ranked = rows.table.sort_values(list(RANKING), kind="stable").groupby("model")
        place, last = ranked.cumcount(), ranked["model"].transform("size") - 1
        rows = rows.where(((place == 0) | (place == last // 2) | (place == last)).sort_index())
        return _curves(rows, "race", "the best, the median and the worst setting")
    rows = best_settings(rows, RANKING)
    leading = rows.table.sort_values(list(RANKING))["optimiser"].unique()[:_MOST_OPTIMISERS]
    rows = rows.where(rows.table["optimiser"].isin(leading))
    return _curves(rows, "race", "each optimiser's best setting")


def annealing_figures(stem: str, comparison: xr.Dataset) -> dict[str, str]:
    rows, fixed = _cross_section(_some_models(gather([comparison])))
    return {
        f"{stem}-{_file_stem(model)}.svg": _curves(
            rows.where(rows.table["model"] == model), "annealing", fixed
        )
        for model in rows.table["model"].unique()
    }


def _file_stem(name: str) -> str:
    """A user's name made safe for any file system. A digest keeps different names apart."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _spread(values: pd.Series, most: int) -> pd.Series:
    """Which rows have one of a few evenly spread values, or the middle value if one is wanted."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    last = len(distinct) - 1
    wanted = np.linspace(0, last, most).round() if most > 1 else last // 2
    return pd.Series(np.isin(codes, wanted), values.index)


def _some(rows: Rows, key: str, most: int) -> Rows:
    return rows.where(_spread(rows.table[key], most))


def _some_models(rows: Rows) -> Rows:
    return _some(rows, "model", _MOST_MODELS)


def _look(rows: Rows, panels: str, fixed: str) -> Look:
    """A single panel has no title of its own, so the figure's names the model."""
    if rows.table[panels].nunique() > 1:
        return Look(PAGE, fixed)
    name = describe("model", rows.table[panels].iloc[0])
    return Look(_ONE_PANEL, ": ".join(filter(None, [name, fixed])))


def _curves(rows: Rows, kind: str, fixed: str) -> str:
    return as_svg(draw_curves(rows, KINDS[kind], _look(rows, "model", fixed), ["model"]))


def _thinned(rows: Rows, most: dict[str, int]) -> tuple[Rows, list[str]]:
    """Keep so many values of each key, and one of every other key. Also says what is fixed."""
    words, fixed = differences(rows), []
    for key in words:
        words = words[_spread(words[key], most.get(key, 1))]
        if key != FAMILY and most.get(key, 1) == 1:
            fixed.append(words[key].iloc[0])
    return rows.where(rows.table.index.isin(words.index)), list(filter(None, fixed))


def _cross_section(rows: Rows) -> tuple[Rows, str]:
    """For each optimiser, a few values of its longest key, with the others at their middle."""
    names, tables, fixed = rows.table["optimiser"].unique(), [], []
    for name in names:
        own = rows.where(rows.table["optimiser"] == name)
        key = default_axis(own, "", [key for key in differences(own) if key in own.keys])
        most = dict.fromkeys(same_as("model"), _MOST_MODELS)
        own, words = _thinned(own, most | {key or "": max(_MOST_LINES // len(names), 1)})
        tables.append(own.table)
        if words:
            fixed.append(f"{name}: " * (len(names) > 1) + ", ".join(words))
    return replace(rows, table=pd.concat(tables)), "; ".join(fixed)


def _dependence(rows: Rows, column: str) -> Iterator[str]:
    """The optimiser with most values of the column, against one key and with lines for another."""
    counts = rows.table.groupby("optimiser", sort=False)[column].count()
    rows = _some(rows.where(rows.table["optimiser"] == counts.idxmax()), FAMILY, _MOST_MODELS)
    varying = [key for key in differences(rows) if key != FAMILY]
    x = default_axis(rows, column, varying)
    if x is None:
        return
    others = [key for key in varying if key not in same_as(x)]
    lines = next((key for key in others if key in MODEL_KEYS), None) or next(iter(others), "")
    most = {FAMILY: _MOST_MODELS, lines: _MOST_LINES} | dict.fromkeys(same_as(x), _MOST_POINTS)
    rows, fixed = _thinned(rows, most)
    if rows.table[column].count() > 1:
        title = f"{counts.idxmax()}, " * (len(counts) > 1) + ", ".join(fixed)
        look = _look(rows, FAMILY, title.removesuffix(", "))
        yield as_svg(draw_dependence(rows, column, x, look))
