"""A chart: the same quantity in every panel, with a line for each group of rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gibbsga.aliases import Floats
from gibbsga.analysis.figures.canvas import Canvas, Look, Style, say_if_empty
from gibbsga.analysis.figures.rows import FAMILY, Line

BASELINE: Style = {"color": "black", "linestyle": ":", "linewidth": 0.9}


class Pen:
    """Draws in one panel, and remembers what the legend must explain and the axes must hold."""

    def __init__(
        self, panel: Axes, lines: list[Line], notes: dict[str, Style], logarithmic: bool
    ) -> None:
        self.panel, self.lines, self.notes, self.logarithmic = panel, lines, notes, logarithmic
        self.heights: list[Floats] = []
        self._drawn: set[Any] = set()

    def hold(self, y: Any) -> Floats:
        """Keep these heights in view. Returns them, with NaN for those that no axis can show."""
        y = np.atleast_1d(np.asarray(y, float))
        shown = np.isfinite(y) & ((y > 0) | (not self.logarithmic))
        self.heights.append(y[shown])
        return np.where(shown, y, np.nan)

    def mark(self, note: str, x: Any, y: Any, style: Style, **changes: Any) -> None:
        """Something that the legend explains in `style`. Repeats are drawn once."""
        x, y = np.broadcast_arrays(*np.atleast_1d(x, y))
        identity = note, x.tobytes(), y.tobytes()
        if np.isfinite(x + y).any() and identity not in self._drawn:
            self._drawn.add(identity)
            self.notes[note] = style
            self.panel.plot(x, y, label=note, **style | changes)

    def quench(self, line: Line, x: Any, y: Any) -> None:
        """It takes its line's colour if other lines are on other models."""
        models = {frozenset(row["model"] for row in each.rows) for each in self.lines}
        colour = line.style["color"] if len(models) > 1 else BASELINE["color"]
        self.mark("one quench", x, self.hold(y), BASELINE, color=colour)


def chart(
    arranged: dict[str, list[Line]],
    look: Look,
    labels: tuple[str, str],
    logarithmic: bool,
    draw: Callable[[Pen, Line], None],
    set_x: Callable[[Canvas, Axes], None],
    bounds: Callable[[float, float], tuple[float, float]] = lambda low, high: (low, high),
) -> Figure:
    """`bounds` may narrow the range of the heights that were drawn."""
    canvas, notes = Canvas(list(arranged), look), dict[str, Style]()
    pens = [
        Pen(*pair, notes, logarithmic)
        for pair in zip(canvas.panels, arranged.values(), strict=True)
    ]
    alike: dict[str, list[Pen]] = {}  # panels of one model share a scale
    for pen in pens:
        if logarithmic:
            canvas.logarithmic(pen.panel, "y")
        set_x(canvas, pen.panel)
        pen.panel.set_autoscale_on(False)
        for line in pen.lines:
            draw(pen, line)
        alike.setdefault(pen.lines[0].rows[0][FAMILY], []).append(pen)
        say_if_empty(pen.panel, np.concatenate(pen.heights))
    for group in alike.values():
        heights = np.concatenate([part for pen in group for part in pen.heights])
        ends = bounds(heights.min(), heights.max()) if len(heights) else (1, 1)
        for pen in group:
            pen.panel.set_ylim(padded(ends, logarithmic))
    canvas.label(*labels)
    drawn = (line for pen in pens for line in pen.panel.lines)
    seen = {line.get_label() for line in drawn if np.isfinite(line.get_ydata()).any()}
    lines = [line for panel in arranged.values() for line in panel if line.label in seen]
    return canvas.finish({line.label: line.style for line in lines} | notes)


def padded(ends: Sequence[float], logarithmic: bool) -> tuple[float, float]:
    low, high = np.log(ends) if logarithmic else ends
    margin = 0.06 * (high - low) if high - low > 1e-9 * abs(high) else 0.1 * max(abs(high), 1)
    low, high = low - margin, high + margin
    return (np.exp(low), np.exp(high)) if logarithmic else (low, high)
