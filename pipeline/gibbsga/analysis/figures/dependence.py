"""A column of the tables against a key of the model or the optimiser."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from gibbsga.aliases import Floats
from gibbsga.analysis.figures import laws
from gibbsga.analysis.figures.canvas import Canvas, Look, Style, short_number, symbol
from gibbsga.analysis.figures.charts import Pen, chart, padded
from gibbsga.analysis.figures.rows import Line, Rows, arrange, check_key, same_as
from gibbsga.analysis.tables import value_text
from gibbsga.errors import InputError

_LABELS = {
    "xi": "cooling exponent ξ",
    "temperature_plateau": "temperature of the plateau",
    "temperature_final": "final temperature",
    "temperature_window_end": "temperature at the window's end",
    "t_plateau": "generation of the plateau",
    "t_gibbs": "thermometers agree up to generation",
    "residual": "final residual per spin",
    "residual_at_budget": "residual at the budget",
    "behind_best": "residual above the leader's",
    "success": "share of runs at the target",
    "first_step": "first generation's fall in u",
}
_BESIDE_A_QUENCH = ("residual", "residual_best", "residual_at_budget")
_LAW: Style = {"color": "grey", "marker": "x", "markersize": 6, "linestyle": "", "zorder": 3}
_RANGE: Style = {"color": "grey", "linewidth": 3.5, "alpha": 0.3, "solid_capstyle": "butt"}
_OPEN: Style = {"color": "grey", "marker": "o", "markersize": 3.2, "markerfacecolor": "white"}
_WIDE = 8  # values that span this factor get a logarithmic axis
_MOST_TICKS = 6


def draw_dependence(
    rows: Rows, name: str, x: str, look: Look, panels: Sequence[str] | None = None
) -> Figure:
    check_key(rows, x)
    rows = rows.where(rows.table[x].map(value_text) != "")
    if rows.table.empty:
        raise InputError(f"no row has a value of {x}; choose another x")
    arranged = arrange(rows, x, panels)
    labels = list(dict.fromkeys(line.label for lines in arranged.values() for line in lines))
    values = rows.table[x].infer_objects()
    numeric = values.dtype.kind in "iuf"
    names = [] if numeric else values.map(value_text).unique().tolist()

    def place(row: dict[str, Any]) -> float:
        return row[x] if numeric else names.index(value_text(row[x]))

    def set_x(canvas: Canvas, panel: Axes) -> None:
        if numeric:
            _numeric_axis(canvas, panel, np.unique(values.to_numpy(float)))
        else:
            step = -(-len(names) // _MOST_TICKS)
            shown = [text[:30].replace("-", "-\n") for text in names[::step]]
            panel.set_xticks(range(0, len(names), step), shown, parse_math=False)
            panel.set_xlim(-0.4, len(names) - 0.6)

    def draw(pen: Pen, line: Line) -> None:
        ordered = sorted(line.rows, key=place)
        places = np.array([place(row) for row in ordered], float)
        own: Style = {"color": line.style["color"]}
        if name == "xi":  # ranges of the slope would hide each other, so lines move apart a little
            points = (labels.index(line.label) - (len(labels) - 1) / 2) * min(4, 12 / len(labels))
            shift = ScaledTranslation(points / 72, 0, pen.panel.figure.dpi_scale_trans)
            own["transform"] = pen.panel.transData + shift
        line = line._replace(style=line.style | {"linestyle": "-" if numeric else ""})
        _draw_line(pen, line, pd.DataFrame(ordered), places, name, own)
        if name in laws.LAWS:
            predicted = [laws.LAWS[name](rows, row) for row in ordered]
            pen.mark("law", places, pen.hold(predicted), _LAW, **own)

    heights = rows.table[name].dropna()
    scale_free = name.startswith(("residual", "temperature", "t_", "evaluations"))
    logarithmic = scale_free and "exponent" not in name and 0 < 3 * heights.min() < heights.max()
    axes = symbol(x), _LABELS.get(name, name.replace("_", " "))
    return chart(arranged, look, axes, bool(logarithmic), draw, set_x)


def _draw_line(pen: Pen, line: Line, table: pd.DataFrame, x: Floats, name: str, own: Style) -> None:
    def column(key: str) -> Floats:
        return table[key].to_numpy(float) if key in table else np.full(len(x), math.nan)

    def bars(low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Upright strokes as one broken line."""
        return np.repeat(x, 3), np.column_stack([low, high, math.nan * x]).ravel()

    y = pen.hold(column(name))
    pen.panel.plot(x, y, label=line.label, **line.style | own)
    # An interval may be endless, or reach zero on a logarithmic axis. It then leaves the panel.
    low, high = column(f"{name}_low"), column(f"{name}_high")
    pen.hold(np.where(np.isfinite(y), [low, high], math.nan).ravel())
    far = 1e3 * np.abs(y) + 1
    floor = y / 1e6 if pen.logarithmic else -far
    pen.panel.plot(*bars(np.maximum(low, floor), np.minimum(high, far)), linewidth=0.7, **own)
    if name == "xi":
        ends = (pen.hold(column(end)) for end in ("xi_min", "xi_max"))
        pen.mark("range of the slope", *bars(*ends), _RANGE, **own)
        other = np.where(table["verdict"] == "power-law", math.nan, y)
        style = _OPEN | {"linestyle": "", "markeredgewidth": 0.7}
        pen.mark("no power law shown", x, other, style, marker=line.style["marker"], **own)
    if name in _BESIDE_A_QUENCH:
        quench = column("residual_quench")
        level = (quench == quench[0]).all()
        pen.quench(line, *((pen.panel.get_xlim(), quench[0]) if level else (x, quench)))


def _numeric_axis(canvas: Canvas, panel: Axes, values: Floats) -> None:
    """The values themselves are the ticks, if they are few and far enough apart."""
    positive = values[values > 0]
    wide = len(positive) > 1 and positive[-1] >= _WIDE * positive[0] and values[0] >= 0
    if wide and values[0] == 0:
        panel.set_xscale("symlog", linthresh=positive[0], linscale=0.7)
        panel.xaxis.set_major_formatter(short_number)
        panel.set_xlim(-0.25 * positive[0], 1.3 * values[-1])
    else:
        if wide:
            canvas.logarithmic(panel, "x")
        panel.set_xlim(padded([values[0], values[-1]], wide))
    shares = panel.xaxis.get_transform().transform(values)
    if len(values) <= _MOST_TICKS and (np.diff(shares) >= 0.17 * np.ptp(shares)).all():
        panel.set_xticks(values, [f"{value:.5g}" for value in values])


def default_axis(rows: Rows, name: str, varying: Sequence[str]) -> str | None:
    """Of the keys that vary, the numeric one with the most values."""
    if name == "temperature_plateau" and set(varying) & set(same_as("p_m")):
        return "mutations"
    keys = [key for key in varying if key in rows.table and " " not in key]
    return max(
        reversed(keys),
        key=lambda key: (rows.table[key].dtype.kind in "iuf", rows.table[key].nunique()),
        default=None,
    )
