"""What all figures share: a grid of panels, line styles, ticks, and SVG.

Matplotlib's settings belong to the whole process, so each artist is given its own style. A figure
then also looks the same whenever it is saved.
"""

import io
import math
import re
import textwrap
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from gibbsga.muting import muted

type Style = dict[str, Any]  # keywords of a line

# Okabe and Ito's palette, without its yellow. Markers repeat what the colours say, for print.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#555555")
_MARKERS = "osD^vP<>Xph"  # 11 and 7 share no factor, so the first 77 pairs differ
COLUMN, PAGE = 3.4, 7.0  # a journal's widths; all lengths are in inches

_FONT, _SMALL = 8, 7
_LETTER, _LINE = 0.058, 0.15  # of small text
_LEFT, _RIGHT, _BOTTOM = 0.62, 0.12, 0.42
_SYMBOLS = {"sigma": "σ", "beta_s": "β_s", "population": "M", "mutations": "n·p_m"}
_SUBSCRIPTED = re.compile(r"(?<!\w)(p_[cm]|β_s)(?!\w)")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# These two can be set nowhere else. Text stays text, and the same figure gives the same file.
_SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "gibbsga"}
_SAVING = threading.Lock()


class Look(NamedTuple):
    width: float | None = None  # by default a column, or a page for more than two panels
    title: str = ""
    typeset: bool = False  # subscripts and minor ticks, which double the time to draw


def symbol(key: str) -> str:
    return _SYMBOLS.get(key, key.removeprefix("set_"))


def line_style(number: int) -> Style:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "markersize": 3.2,
        "markeredgewidth": 0.7,
        "linewidth": 1.0,
    }


def short_number(value: float, _: Any = None) -> str:
    mantissa, exponent = f"{value:.2e}".split("e")
    if -3 <= int(exponent) < 4:
        return f"{value:g}".replace("-", "−")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):g}×"
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


class _LogTicks(ticker.Locator):
    """Three to six ticks, and none out of sight. Ticks are most of what a panel costs to draw."""

    def __call__(self) -> Sequence[float]:
        assert self.axis
        low, high = sorted(self.axis.get_view_interval())
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7)):
            ticks = [step * 10.0**decade for decade in decades for step in steps]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) >= 3:
                return ticks[:: -(-len(ticks) // 6)]
        return ticker.MaxNLocator(4).tick_values(low, high)


class _ShownInNotebooks(Figure):
    """A plain Figure shows itself only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def _wrapped(text: str, width: float) -> str:
    """Lines break between keys where they can."""
    glued = re.sub(r"(?<!,) (?==)|(?<==) ", "\0", text)
    return textwrap.fill(glued, max(int(width / _LETTER), 10)).replace("\0", " ")


class Canvas:
    """Panels at fixed places, which draw several times faster than a solved layout."""

    def __init__(self, titles: Sequence[str], look: Look) -> None:
        self._look, self._titles = look, titles
        self._width = look.width or (COLUMN if len(titles) <= 2 else PAGE)
        most = max(int(self._width / 2.2), 1)
        self._columns = 2 if len(titles) == 4 and most == 3 else min(most, len(titles))
        self.figure = _ShownInNotebooks(dpi=150)
        self.figure.set_layout_engine("none")
        self.panels = [self.figure.add_axes((0, 0, 1, 1 + at)) for at in range(len(titles))]
        for panel in self.panels:
            panel.spines[["top", "right"]].set_visible(False)
            panel.tick_params(which="both", labelsize=_SMALL, pad=2)
            panel.locator_params(nbins=6, steps=[1, 2, 5, 10])
            panel.ticklabel_format(axis="y", scilimits=(-3, 4))
            panel.yaxis.get_offset_text().set_fontsize(_SMALL)

    def logarithmic(self, panel: Axes, which: str) -> None:
        panel.set(**{f"{which}scale": "log"})
        axis = panel.xaxis if which == "x" else panel.yaxis
        axis.set_major_locator(_LogTicks())
        axis.set_major_formatter(ticker.FuncFormatter(short_number))
        axis.set_minor_formatter(ticker.NullFormatter())
        if not self._look.typeset:
            axis.set_minor_locator(ticker.NullLocator())

    def label(self, x: str, y: str) -> None:
        """Name the axes of the outer panels."""
        for at, panel in enumerate(self.panels):
            if at >= len(self.panels) - self._columns:
                panel.set_xlabel(x)
            if at % self._columns == 0:
                panel.set_ylabel(y)

    def finish(self, legend: dict[str, Style]) -> Figure:
        """Place the title, the legend and the panels, from the top down."""
        width, cell = self._width, self._width / self._columns
        heading = _wrapped(self._look.title, width / 1.25)
        titles = [_wrapped(title, cell - _LEFT) for title in self._titles]
        labels = [_wrapped(label, width - 0.6) for label in legend]
        across = _legend_columns(labels, width - 0.1)
        tall = [label.count("\n") + 1 for label in labels]
        legend_lines = -(-len(labels) // across) + sum(tall) - len(tall)
        legend_top = 0.04 + len(heading.splitlines()) * 1.2 * _LINE
        top = legend_top + legend_lines * _LINE + 0.03
        above = 0.08 + _LINE * max(len(title.splitlines()) for title in titles)
        size = cell - _LEFT - _RIGHT, min(0.72 * (cell - _LEFT), 2.1)
        pitch = above + size[1] + _BOTTOM
        height = top + -(-len(self.panels) // self._columns) * pitch
        self.figure.set_size_inches(width, height)

        texts: list[Text] = []
        for at, (panel, title) in enumerate(zip(self.panels, titles, strict=True)):
            row, column = divmod(at, self._columns)
            left, bottom = column * cell + _LEFT, height - top - (row + 1) * pitch + _BOTTOM
            panel.set_position((left / width, bottom / height, size[0] / width, size[1] / height))
            panel.xaxis.set_label_coords(0.5, -0.23 / size[1])
            panel.yaxis.set_label_coords(-0.46 / size[0], 0.5)
            panel.set_title(title, y=1, pad=4, loc="center", size=_SMALL + 0.5)
            for label in (panel.xaxis.label, panel.yaxis.label):
                label.set_fontsize(_FONT)
            texts += [panel.title, panel.xaxis.label, panel.yaxis.label]
        if heading:
            place = 0.05 / width, 1 - 0.04 / height
            texts.append(self.figure.text(*place, heading, size=_FONT, weight="bold", va="top"))
        if legend:
            texts += self.figure.legend(
                [Line2D([], [], **style) for style in legend.values()],
                labels,
                loc="upper center",
                bbox_to_anchor=(0.5, 1 - legend_top / height),
                ncols=across,
                fontsize=_SMALL,
                frameon=False,
                borderpad=0,
                borderaxespad=0.2,
                labelspacing=0.35,
                columnspacing=1.2,
                handlelength=2,
                handletextpad=0.5,
            ).get_texts()
        for text in self.figure.findobj(Text) if matplotlib.rcParams["text.usetex"] else ():
            text.set_usetex(False)  # LaTeX would refuse Greek letters and most names
        for text in texts:
            self._set_type(text)
        return self.figure

    def _set_type(self, text: Text) -> None:
        """A dollar sign in a user's name is only that."""
        plain = text.get_text()
        mathematical = self._look.typeset and "$" not in plain
        text.set_parse_math(mathematical)
        if mathematical:
            text.set_text(_SUBSCRIPTED.sub(r"$\1$", plain))


def _legend_columns(labels: list[str], width: float) -> int:
    """As few rows as fit. Matplotlib fills a legend column by column."""
    widths = [0.36 + _LETTER * max(map(len, label.split("\n"))) for label in labels]
    for rows in range(1, len(labels)):
        across = -(-len(labels) // rows)
        short, extra = divmod(len(labels), across)
        starts = [at * short + min(at, extra) for at in range(across + 1)]
        if sum(max(widths[starts[at] : starts[at + 1]]) for at in range(across)) <= width:
            return across
    return 1


def say_if_empty(panel: Axes, values: Any) -> None:
    if not len(values):
        panel.text(0.5, 0.5, "no value", ha="center", size=_SMALL, transform=panel.transAxes)


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    # The reader's own fonts supply any script.
    with _SAVING, muted("Glyph .* missing from|Matplotlib currently does not"):
        # Unlike rc_context, this does not undo what another thread sets meanwhile.
        before: Any = {key: matplotlib.rcParams[key] for key in _SVG_SETTINGS}
        matplotlib.rcParams.update(_SVG_SETTINGS)
        try:
            figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        finally:
            matplotlib.rcParams.update(before)
    return text.getvalue()
