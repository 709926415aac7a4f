"""What all figures share: a grid of panels, colours safe for the colour-blind, and SVG."""

import contextlib
import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's palette, without its yellow. Markers repeat what the colours say.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7")
MARKERS = "osD^vP"

_PANEL = 3.0, 2.3  # inches
_LEFT, _RIGHT, _BOTTOM, _TOP, _GAP = 0.85, 0.25, 0.55, 0.95, (0.25, 0.6)
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # spares Matplotlib a search for the title's place
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gibbsga",
    "text.parse_math": False,  # a dollar sign in a model's name is only that
    "text.usetex": False,
}
_SYMBOLS = {"sigma": "σ", "beta_s": "β_s", "population": "M"}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


Style = dict[str, Any]  # keywords of a line


class Drawing(NamedTuple):
    name: str  # of the file, less its suffix
    title: str
    svg: str


def symbol(key: str) -> str:
    return _SYMBOLS.get(key, key)


def describe(key: str, value: Any) -> str:
    return value if isinstance(value, str) else f"{symbol(key)} = {value:g}"


def file_stem(name: str) -> str:
    """A user's name made safe for any file system. A digest keeps different names apart."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _short_number(value: float, _: Any = None) -> str:
    mantissa, exponent = f"{value:.0e}".split("e")
    if abs(int(exponent)) < 3:
        return f"{value:g}"
    return (
        ("" if mantissa == "1" else f"{mantissa}×")
        + "10"
        + str(int(exponent)).translate(_SUPERSCRIPTS)
    )


def _tidy_log_axis(axis: Axis) -> None:
    """Few ticks, in plain text. Ticks are most of what a panel costs to draw."""
    low, high = axis.get_view_interval()
    steps = (1.0,) if high > 500 * low else (1.0, 2.0, 5.0)
    if high > 4 * low:
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=8))
        axis.set_major_formatter(ticker.FuncFormatter(_short_number))
    else:
        axis.set_major_locator(ticker.MaxNLocator(4))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


class Canvas:
    """Panels at fixed places, which draw several times faster than a solved layout."""

    def __init__(self, title: str, panels: int, columns: int, own_scales: bool = False) -> None:
        self.title, self.columns = title, columns
        rows = -(-panels // columns)
        panel = (5.8, 3.4) if panels == 1 else _PANEL
        gap = (0.9, 0.8) if own_scales else _GAP
        width = _LEFT + _RIGHT + columns * panel[0] + (columns - 1) * gap[0]
        height = _BOTTOM + _TOP + rows * panel[1] + (rows - 1) * gap[1]
        self.figure = Figure((width, height))
        self.panels: list[Axes] = []
        for index in range(panels):
            row, column = divmod(index, columns)
            left = _LEFT + column * (panel[0] + gap[0])
            bottom = height - _TOP - panel[1] - row * (panel[1] + gap[1])
            box = left / width, bottom / height, panel[0] / width, panel[1] / height
            axes = self.figure.add_axes(box)
            axes.xaxis.set_label_coords(0.5, -0.3 / panel[1])
            axes.yaxis.set_label_coords(-0.55 / panel[0], 0.5)
            self.panels.append(axes)
        self.figure.text(0.15 / width, 1 - 0.25 / height, title, size=11, weight="bold")

    def legend(self, entries: dict[str, Style]) -> None:
        """A row of keys under the title, from each label's line style."""
        width, height = self.figure.get_size_inches()
        self.figure.legend(
            [Line2D([], [], **style) for style in entries.values()],
            list(entries),
            loc="upper left",
            bbox_to_anchor=(0.1 / width, 1 - 0.3 / height),
            ncols=min(len(entries), int(width / 1.3)),
            borderpad=0,
            labelspacing=0.3,
            columnspacing=1.4,
        )

    def finish(self, name: str) -> Drawing:
        for panel in self.panels:
            for axis in (panel.xaxis, panel.yaxis):
                if axis.get_scale() == "log":
                    _tidy_log_axis(axis)
                # Matplotlib would also build the ticks that fall just outside.
                low, high = axis.get_view_interval()
                if not isinstance(axis.get_major_locator(), ticker.FixedLocator):
                    inside = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
                    axis.set_major_locator(ticker.FixedLocator(inside))
        text = io.StringIO()
        self.figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        return Drawing(name, self.title, text.getvalue())


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text in the SVG, so the reader's own fonts supply any script.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield
