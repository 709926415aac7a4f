"""Curves against generation, or against work."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gibbsga.aliases import Floats
from gibbsga.analysis.figures.canvas import Canvas, Look, Style
from gibbsga.analysis.figures.charts import BASELINE, Pen, chart, padded
from gibbsga.analysis.figures.rows import Line, Rows, arrange

_FIT: Style = {"color": "black", "linestyle": "--", "linewidth": 0.7}
_WINDOW: Style = {"color": "grey", "linewidth": 3.5, "alpha": 0.45, "solid_capstyle": "butt"}
_SECOND: Style = {"color": "grey", "linestyle": (0, (3, 1.2)), "linewidth": 1.0}
_POINT: Style = {
    "color": "grey",
    "marker": "o",
    "markersize": 7.5,
    "markerfacecolor": "none",
    "markeredgewidth": 1.0,
    "linestyle": "",
    "zorder": 3,
}
_SOLVED: Style = _POINT | {"marker": "*", "markerfacecolor": "auto", "clip_on": False}
_SOLID: Style = {"color": "grey", "linewidth": 1.0}
_BAR: Style = _SOLID | {"marker": "_", "markersize": 4, "zorder": 3}
_MARKERS_A_LINE = 5


def _shown(rows: Rows, line: Line, along: str) -> Any:
    """Generation 0 is left out of a race too: decades of work may lie between it and the next."""
    x = rows.curve(line.rows[0], along)
    # Among several logs, an optimiser's curves are NaN at the generations of the others.
    foreign = np.isnan(rows.curve(line.rows[0], "residual_curve"))
    return (x > 0) & (~foreign | foreign.all()) & (np.arange(len(x)) >= (along == "work_curve"))


class _Trace:
    """One row's curves, drawn in one panel."""

    def __init__(self, pen: Pen, line: Line, rows: Rows, along: str) -> None:
        self.pen, self._line, self._rows, [self._row] = pen, line, rows, line.rows
        self._kept = _shown(rows, line, along)
        self.x = self.curve(along)
        self.colour = line.style["color"]

    def curve(self, name: str) -> Floats:
        return self._rows.curve(self._row, name)[self._kept]

    def value(self, name: str) -> float:
        return float(self._row.get(name, math.nan))

    def band(self, name: str) -> Floats:
        """The mean with its interval."""
        mean, low, high = self.pen.hold(self.curve(name)), *self._interval(name)
        known = np.isfinite(mean) & np.isfinite(low) & np.isfinite(high)
        if known.any():
            self.pen.panel.fill_between(
                self.x, low, high, where=known, color=self.colour, alpha=0.18, linewidth=0
            )
        # Markers start at different places, so that lines which coincide can both be seen.
        shown = np.flatnonzero(np.isfinite(mean))
        step = max(len(shown) // _MARKERS_A_LINE, 1)
        marked = shown[::-1][3 * len(self.pen.heights) % step :: step].tolist()
        self.pen.panel.plot(
            self.x, mean, markevery=marked, label=self._line.label, **self._line.style
        )
        return mean

    def _interval(self, name: str) -> tuple[Floats, Floats]:
        low = self.curve(f"{name}_low")
        floor = 1e-6 * np.abs(self.curve(name)) if self.pen.logarithmic else -math.inf
        return np.maximum(low, floor), self.curve(f"{name}_high")

    def fit(self, y: Floats, slope: float, prefix: str = "") -> None:
        """The window, and the fitted line, prolonged so that it shows."""
        first, last = self.value(f"{prefix}t_min"), self.value(f"{prefix}t_max")
        inside = (self.x >= first) & (self.x <= last) & (y > 0)
        if math.isfinite(slope) and inside.any():
            level = np.mean(np.log(y[inside]) - slope * np.log(self.x[inside]))
            reach = np.array([first / 2, last * 2])
            self.pen.mark("window", self.x[inside], y[inside], _WINDOW, color=self.colour)
            self.pen.mark("fit", reach, np.exp(level) * reach**slope, _FIT, color=self.colour)

    def point(self, note: str, x: float, y: Floats) -> None:
        """A mark on the curve `y`."""
        if (known := np.isfinite(y)).any():
            height = np.interp(x, self.x[known], y[known])
            self.pen.mark(note, x, height, _POINT, color=self.colour)

    def quench(self) -> None:
        self.pen.quench(self._line, self.pen.panel.get_xlim(), self.value("residual_quench"))


def _temperature(trace: _Trace) -> None:
    temperature = trace.band("temperature")
    trace.fit(temperature, -trace.value("xi"))
    trace.point("plateau starts", trace.value("t_plateau"), temperature)


def _local_exponent(trace: _Trace) -> None:
    trace.band("local_exponent")
    ends = [trace.value("t_min"), trace.value("t_max")]
    trace.pen.mark("ξ in its window", ends, trace.value("xi"), _FIT, color=trace.colour)


def _residual(trace: _Trace) -> None:
    trace.fit(trace.band("residual_curve"), -trace.value("residual_exponent"), "residual_")
    trace.quench()


def _thermometers(trace: _Trace) -> None:
    matched = trace.band("beta_matched")
    trace.pen.notes["matched β"] = _SOLID
    local = trace.curve("beta_local")
    local = np.where(np.isfinite(local) & (local > 0), local, math.nan)
    # A trapped population's local β grows without bound, and may leave the panel.
    trace.pen.hold(np.fmin(local, 3 * matched)[np.isfinite(local)])
    trace.pen.mark("local β", trace.x, local, _SECOND, color=trace.colour)
    trace.point("agree up to here", trace.value("t_gibbs"), matched)


def _variance_ratio(name: str) -> Callable[[_Trace], None]:
    def draw(trace: _Trace) -> None:
        trace.band(name)
        trace.pen.mark("Gibbs sample", trace.pen.panel.get_xlim(), trace.pen.hold(1), BASELINE)

    return draw


def _annealing(trace: _Trace) -> None:
    trace.band("residual_ga")
    annealed = trace.pen.hold(trace.curve("residual_annealing"))
    trace.pen.mark("annealing", trace.x, annealed, _SECOND, color=trace.colour)


def _race(trace: _Trace) -> None:
    residual = trace.band("residual_curve")
    trace.quench()
    across = trace.pen.panel.get_xaxis_transform()
    trace.pen.mark("budget", trace.value("budget"), [0.0, 1.0], _FIT, transform=across)
    low, high = (trace.value(f"residual_at_budget_{end}") for end in ("low", "high"))
    bar = [np.maximum(low, 1e-6 * high), high]
    trace.pen.mark(
        "95% at the budget", trace.value("evaluations_used"), bar, _BAR, color=trace.colour
    )
    # A logarithmic axis cannot show the zero that such a curve goes on to.
    solved = np.flatnonzero(trace.curve("residual_curve") == 0)
    if len(solved) and np.isfinite(residual).any():
        trace.pen.mark(
            "all solved", trace.x[solved[0]], 0.0, _SOLVED, color=trace.colour, transform=across
        )


class Kind(NamedTuple):
    needs: str
    label: str
    draw: Callable[[_Trace], object]
    logarithmic: bool = True
    bounds: Callable[[float, float], tuple[float, float]] = lambda low, high: (low, high)
    along: tuple[str, str] = "generation", "generation t"


_RESIDUAL = "residual energy per spin"
KINDS = {
    # Under drift, β passes through zero and T through infinity.
    "temperature": Kind(
        "temperature",
        "temperature T",
        _temperature,
        bounds=lambda low, high: (low, min(high, 1000 * low)),
    ),
    "local_exponent": Kind(
        "local_exponent",
        "d ln β / d ln t",
        _local_exponent,
        logarithmic=False,
        bounds=lambda low, high: (np.clip(low, -0.5, 0), np.clip(high, 0.5, 2)),
    ),
    "residual": Kind("residual_exponent", _RESIDUAL, _residual),
    "thermometers": Kind(
        "beta_local",
        "inverse temperature β",
        _thermometers,
        bounds=lambda low, high: (max(low, high / 3000), high),
    ),
    **{
        name: Kind(name, name.replace("_", " "), _variance_ratio(name))
        for name in ("ensemble_variance_ratio", "variance_ratio")
    },
    "diversity": Kind("diversity", "Hamming distance / n", lambda trace: trace.band("diversity")),
    "annealing": Kind("residual_annealing", _RESIDUAL, _annealing),
    "race": Kind(
        "work_curve", "best residual so far, per spin", _race, along=("work_curve", "evaluations")
    ),
}


def draw_curves(rows: Rows, kind: Kind, look: Look, panels: Sequence[str] | None = None) -> Figure:
    arranged = arrange(rows, None, panels)
    along, label = kind.along
    lines = [line for panel in arranged.values() for line in panel]
    x = np.concatenate(
        [rows.curve(each.rows[0], along)[_shown(rows, each, along)] for each in lines]
    )
    x = x if len(x) else np.ones(1)

    def set_x(canvas: Canvas, panel: Axes) -> None:
        canvas.logarithmic(panel, "x")
        panel.set_xlim(padded([x.min(), x.max()], True))

    def draw(pen: Pen, line: Line) -> None:
        kind.draw(_Trace(pen, line, rows, along))

    return chart(arranged, look, (label, kind.label), kind.logarithmic, draw, set_x, kind.bounds)
