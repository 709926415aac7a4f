"""How often a chain's population satisfies each bond, beside what a Gibbs sample would do."""

import numpy as np
import xarray as xr
from scipy import special

from gibbsga.analysis.figures.canvas import COLOURS, Canvas, Drawing, Style, describe
from gibbsga.schema import ALWAYS_SWEPT

_BINS = 16
_MOST_DOTS = 300


def draw_bonds(run: xr.Dataset) -> Drawing:
    """From one run with `satisfied` (generation, bond) and the size `strength` of each bond."""
    setting = ", ".join(describe(key, run[key].item()) for key in ALWAYS_SWEPT if key in run.coords)
    count = run.sizes["generation"]
    canvas = Canvas(f"Satisfied bonds in one run: {run['model'].item()}, {setting}", count, count)
    strength = run["strength"].to_numpy()
    bins = np.array_split(np.argsort(strength), min(_BINS, len(strength)))
    grid = np.linspace(0, strength.max(), 50)[1:]
    dots: Style = {"color": "#999999", "marker": ".", "markersize": 3, "linestyle": ""}
    means: Style = {"color": COLOURS[0], "marker": "o", "linestyle": ""}
    gibbs: Style = {"color": COLOURS[3]}
    for index, panel in enumerate(canvas.panels):
        now = run.isel(generation=index)
        shares, beta = now["satisfied"].to_numpy(), now["beta_matched"].item()
        panel.plot(strength[:_MOST_DOTS], shares[:_MOST_DOTS], **dots)
        panel.plot(
            *zip(*((strength[part].mean(), shares[part].mean()) for part in bins), strict=True),
            **means,
        )
        panel.plot(grid, special.expit(2 * beta * grid), **gibbs)
        panel.set(
            xlabel="|J|",
            ylim=(-0.03, 1.03),
            title=f"t = {now['generation'].item()}, matched β = {beta:.3g}",
        )
        panel.locator_params(nbins=5)
        panel.tick_params(labelleft=index == 0)
    canvas.panels[0].set_ylabel("share of members that satisfy it")
    canvas.legend({"single bonds": dots, "mean of similar |J|": means, "Gibbs sample": gibbs})
    return canvas.finish("bonds")
