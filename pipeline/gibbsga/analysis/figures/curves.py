"""Curves against generation: a line for each value of one setting, and a panel for the rest."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gibbsga.analysis.figures.canvas import (
    COLOURS,
    MARKERS,
    Canvas,
    Drawing,
    Style,
    describe,
    file_stem,
)

Line = dict[str, NDArray[Any]]  # one setting's variables, with the generations as "t"

_PANELS_PER_PAGE = 12
MOST_PANELS = 120  # of each kind, over all models; the tables hold every setting


class Kind(NamedTuple):
    name: str
    title: str
    label: str
    variables: tuple[str, ...]  # those that set the vertical range
    logarithmic: bool
    draw: Callable[[Axes, Line, Style], None]
    keys: dict[str, Style]  # for the legend


def _band(panel: Axes, line: Line, name: str, style: Style) -> None:
    t, mean = line["t"], line[name]
    low, high = (np.clip(line[name + end], *panel.get_ylim()) for end in ("_low", "_high"))
    if panel.get_yscale() == "log":
        mean = np.where(mean > 0, mean, np.nan)
    known = np.isfinite(mean) & np.isfinite(line[name + "_low"])  # an endless band would hide all
    if known.any():
        panel.fill_between(t, low, high, where=known, color=style["color"], alpha=0.2, linewidth=0)
    panel.plot(t, mean, markevery=(len(t) - 1, len(t)), **style)


def _fit(panel: Axes, line: Line, style: Style, name: str, slope: float, prefix: str = "") -> None:
    """The fitted line, prolonged so that it shows, and below it a bar as long as its window."""
    if np.isfinite(slope):
        ends = np.array([line[f"{prefix}t_min"], line[f"{prefix}t_max"]])
        inside = (line["t"] >= ends[0]) & (line["t"] <= ends[1])
        level = np.mean(np.log(line[name][inside]) - slope * np.log(line["t"][inside]))
        colour = {"color": style["color"]}
        reach = ends * [1 / 2.5, 2.5]
        panel.plot(reach, np.exp(level) * reach**slope, **_FIT | colour)
        height = 0.02 + 0.025 * COLOURS.index(style["color"])
        panel.plot(ends, [height] * 2, transform=panel.get_xaxis_transform(), **_WINDOW | colour)


def _temperature(panel: Axes, line: Line, style: Style) -> None:
    _band(panel, line, "temperature", style)
    _fit(panel, line, style, "temperature", -float(line["xi"]))


def _residual(panel: Axes, line: Line, style: Style) -> None:
    _band(panel, line, "residual_curve", style)
    _fit(panel, line, style, "residual_curve", -float(line["residual_exponent"]), "residual_")


def _local_exponent(panel: Axes, line: Line, style: Style) -> None:
    _band(panel, line, "local_exponent", style)
    if np.isfinite(line["xi"]):
        ends = [line["t_min"], line["t_max"]]
        panel.plot(ends, [line["xi"]] * 2, **_FIT | {"color": style["color"]})


def _variance_ratio(panel: Axes, line: Line, style: Style) -> None:
    _band(panel, line, "variance_ratio", style)
    panel.plot(line["t"][[0, -1]], [1, 1], **_DOTTED)


def _diversity(panel: Axes, line: Line, style: Style) -> None:
    _band(panel, line, "diversity", style)


def _annealing(panel: Axes, line: Line, style: Style) -> None:
    _band(panel, line, "residual_ga", style)
    _band(panel, line, "residual_annealing", style | {"linestyle": "--", "fillstyle": "none"})


_FIT: Style = {"color": "black", "linestyle": "--", "linewidth": 0.8}
_WINDOW: Style = {"color": "black", "linewidth": 2.5, "solid_capstyle": "butt"}
_DOTTED: Style = {"color": "black", "linestyle": ":", "linewidth": 0.9}

TEMPERATURE = Kind(
    "temperature",
    "Learned temperature",
    "temperature T",
    ("temperature",),
    True,
    _temperature,
    {"fit": _FIT, "its window": _WINDOW},
)
LOCAL_EXPONENT = Kind(
    "local-exponent",
    "Local exponent",
    "d ln β / d ln t",
    ("local_exponent",),
    False,
    _local_exponent,
    {"ξ in its window": _FIT},
)
RESIDUAL = Kind(
    "residual",
    "Residual energy",
    "residual energy per spin",
    ("residual_curve",),
    True,
    _residual,
    {"fit": _FIT, "its window": _WINDOW},
)
VARIANCE_RATIO = Kind(
    "variance-ratio",
    "Energy variance over Gibbs's",
    "variance ratio",
    ("variance_ratio",),
    True,
    _variance_ratio,
    {"Gibbs sample": _DOTTED},
)
DIVERSITY = Kind(
    "diversity", "Diversity", "Hamming distance / n", ("diversity",), True, _diversity, {}
)
ANNEALING = Kind(
    "annealing",
    "GA and annealing",
    "residual energy per spin",
    ("residual_ga", "residual_annealing"),
    True,
    _annealing,
    {"GA": {"color": "black"}, "annealing": {"color": "black", "linestyle": "--"}},
)


def draw_curves(summary: xr.Dataset, kind: Kind) -> Iterator[Drawing]:
    """Pages of panels for each model, in a summary or a comparison."""
    later = summary.isel(generation=summary["generation"] >= 1)
    models = later["model"].to_numpy().tolist()[:MOST_PANELS]
    for index, model in enumerate(models):
        data = later.isel(model=index)
        key, layout, columns = _arrange(data)
        layout = layout[:: -(-len(layout) // (MOST_PANELS // len(models)))]
        per_page = _PANELS_PER_PAGE // columns * columns
        for number, start in enumerate(range(0, len(layout), per_page), 1):
            paged = len(layout) > per_page
            title = f"{kind.title}: {model}" + f", page {number}" * paged
            page = layout[start : start + per_page]
            canvas = Canvas(title, len(page), min(columns, len(page)))
            _fill(canvas, data, kind, key, page)
            yield canvas.finish(f"{kind.name}-{file_stem(model)}" + f".{number}" * paged)


def _arrange(data: xr.Dataset) -> tuple[str | None, list[list[dict[str, int]]], int]:
    """The key that lines differ in, each panel's lines as places in the grid, and panels a row."""
    sizes = {str(name): size for name, size in data.sizes.items() if name != "generation"}
    if not sizes:
        return None, [[{}]], 1
    key = max(reversed(sizes), key=lambda name: sizes[name])
    count = sizes.pop(key)
    groups = np.array_split(np.arange(count), -(-count // len(COLOURS)))
    layout = [
        [dict(zip(sizes, position, strict=True)) | {key: int(at)} for at in group]
        for group in groups
        for position in itertools.product(*map(range, sizes.values()))
    ]
    across = next((size for size in reversed(sizes.values()) if size > 1), 1)
    return key, layout, across if 1 < across <= 4 else 3


def _fill(
    canvas: Canvas, data: xr.Dataset, kind: Kind, key: str | None, page: list[list[dict[str, int]]]
) -> None:
    t, limits = data["generation"].to_numpy(), _vertical_range(data, kind)
    arrays = {str(name): (array.dims, array.to_numpy()) for name, array in data.items()}
    axes = {name: data[name].to_numpy().tolist() for name in page[0][0]}
    legend: dict[str, Style] = {}
    for index, (panel, places) in enumerate(zip(canvas.panels, page, strict=True)):
        panel.set(xscale="log", yscale="log" if kind.logarithmic else "linear")
        panel.set(xlim=(t[0] / 1.1, t[-1] * 1.3), ylim=limits)
        fixed = (describe(name, axes[name][at]) for name, at in places[0].items() if name != key)
        panel.set_title(", ".join(fixed), wrap=False)
        for place in places:
            line = {
                name: values[
                    tuple(place.get(str(dimension), slice(None)) for dimension in dimensions)
                ]
                for name, (dimensions, values) in arrays.items()
            }
            at = place[key] if key else 0
            # Colours come round again, but never within a panel, and then under other markers.
            turn, colour = divmod(at, len(COLOURS))
            style = {"color": COLOURS[colour], "marker": MARKERS[(colour + turn) % len(MARKERS)]}
            kind.draw(panel, line | {"t": t}, style)
            if key:
                legend[describe(key, axes[key][at])] = style
        if not any(np.isfinite(drawn.get_ydata()).any() for drawn in panel.lines):
            panel.text(0.5, 0.5, "no positive value", ha="center", transform=panel.transAxes)
        if index % canvas.columns == 0:
            panel.set_ylabel(kind.label)
        else:
            panel.tick_params(labelleft=False)
        if index >= len(page) - canvas.columns:
            panel.set_xlabel("generation t")
    if legend or kind.keys:
        canvas.legend(legend | kind.keys)


def _vertical_range(data: xr.Dataset, kind: Kind) -> tuple[float, float]:
    """One range for all of a model's panels, so that they can be compared."""
    values = np.concatenate([data[name].to_numpy().ravel() for name in kind.variables])
    values = values[np.isfinite(values) & ((values > 0) | (not kind.logarithmic))]
    if not kind.logarithmic:
        return max(values.min(initial=0), -0.5) - 0.1, min(values.max(initial=0.5), 1.9) + 0.1
    if kind is VARIANCE_RATIO or not len(values):
        values = np.append(values, 1)
    low, high = values.min(), values.max()
    # Under drift, β passes through zero and T through infinity.
    high = min(high, 1000 * low) if kind is TEMPERATURE else high
    return low / 1.1 / (high / low) ** 0.17, 1.2 * high  # with room for the windows' bars
