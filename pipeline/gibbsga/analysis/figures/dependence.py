"""How ξ and the final residual energy depend on each swept setting."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from gibbsga.analysis.figures.canvas import (
    COLOURS,
    MARKERS,
    Canvas,
    Drawing,
    Style,
    describe,
    file_stem,
    symbol,
)
from gibbsga.analysis.figures.curves import MOST_PANELS

_ROWS = {"xi": "cooling exponent ξ", "residual": "final residual energy per spin"}
_MOST_ERROR_BARS = 100


def draw_dependence(summary: xr.Dataset) -> Iterator[Drawing]:
    """A figure for each model. Every setting is a point in every panel."""
    keys = [str(name) for name in summary["xi"].dims[1:] if summary.sizes[name] > 1]
    for index, model in enumerate(
        summary["model"].to_numpy().tolist()[: MOST_PANELS // 6 * bool(keys)]
    ):
        data = summary.drop_dims("generation").isel(model=index)
        canvas = Canvas(
            f"Dependence on the settings: {model}", 2 * len(keys), len(keys), own_scales=True
        )
        panels = iter(canvas.panels)
        for name, label in _ROWS.items():
            for key in keys:
                panel = next(panels)
                others = [
                    other for other in keys if other != key and data.sizes[other] <= len(COLOURS)
                ]
                _draw_panel(panel, data, name, key, others[-1] if others else None)
                panel.set(xlabel=symbol(key), ylabel=label)
        grey = {"color": "grey", "marker": "o", "linestyle": ""}
        canvas.legend(
            {"ξ is a power law": grey, "any other verdict": grey | {"markerfacecolor": "white"}}
        )
        yield canvas.finish(f"dependence-{file_stem(model)}")


def _draw_panel(panel: Axes, data: xr.Dataset, name: str, key: str, hue: str | None) -> None:
    """Lines join settings that differ only in `key`; colours tell the values of `hue` apart."""
    values = data[key].to_numpy().tolist()
    places = np.arange(len(values))
    groups = [data.isel({hue: at}) for at in range(data.sizes[hue])] if hue else [data]
    for number, group in enumerate(groups):
        mean, low, high, verdict = (
            group[column].transpose(key, ...).to_numpy().reshape(len(values), -1)
            for column in (name, f"{name}_low", f"{name}_high", "verdict")
        )
        x = np.broadcast_to(places[:, None] + 0.05 * (number - (len(groups) - 1) / 2), mean.shape)
        gap = np.full((1, mean.shape[1]), np.nan)
        style: Style = {"color": COLOURS[number], "linewidth": 0.6}
        panel.plot(*(np.vstack([part, gap]).T.ravel() for part in (x, mean)), alpha=0.6, **style)
        if data[name].size <= _MOST_ERROR_BARS:
            panel.vlines(x.ravel(), low.ravel(), high.ravel(), **style)
        solid = (verdict == "power-law") | (name != "xi")
        style |= {"marker": MARKERS[number], "linestyle": "", "markeredgewidth": 0.7}
        panel.plot(x[~solid], mean[~solid], markerfacecolor="white", **style)
        panel.plot(
            x[solid],
            mean[solid],
            label=hue and describe(hue, group[hue].item()).rpartition("= ")[2],
            **style,
        )
    if hue:
        panel.legend(
            loc="lower left",
            bbox_to_anchor=(0.1, 0.98),
            ncols=3 + (len(groups) == 4),
            fontsize=8,
            handletextpad=0,
            columnspacing=0.5,
            borderpad=0,
            labelspacing=0.1,
        )
        panel.text(
            0,
            1.035,
            f"{symbol(hue)}:" if len(symbol(hue)) < 5 else "",
            size=8,
            transform=panel.transAxes,
        )
    shown = places[:: -(-len(values) // 5)]
    labels = [value if isinstance(value, str) else f"{value:g}" for value in values]
    panel.set_xticks(shown, [labels[at].replace("-with-", "\nwith ") for at in shown])
    panel.set_xlim(-0.4, len(values) - 0.6)
    panel.locator_params(axis="y", nbins=5)
