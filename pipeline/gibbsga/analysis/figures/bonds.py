"""How often a chain's population satisfies each bond, beside what a Gibbs sample would do."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy import special

from gibbsga.aliases import Floats
from gibbsga.analysis.figures.canvas import COLOURS, Canvas, Look, Style, line_style
from gibbsga.thermometer.holland import satisfied_bonds

_BINS = 16
_MOST_DOTS = 300
_DOTS: Style = {"color": "#999999", "marker": ".", "markersize": 2, "linestyle": ""}
_MEANS: Style = line_style(0) | {"linestyle": ""}
_GIBBS: Style = {"color": COLOURS[3], "linewidth": 1.0}


def draw_bonds(run: xr.Dataset, bonds: Floats, look: Look) -> Figure:
    """Up to three of the generations that a run kept, evenly spread and ending with its last."""
    count = run.sizes["generation"]
    run = run.isel(generation=np.unique((np.arange(1, 4) * count - 1) // 3))
    generations, betas = (run[name].to_numpy() for name in ("generation", "beta_matched"))
    titles = [
        f"t = {t}, matched β = {beta:.3g}" for t, beta in zip(generations, betas, strict=True)
    ]
    canvas, strength = Canvas(titles, look), np.abs(bonds)
    bins = np.array_split(np.argsort(strength), min(_BINS, len(strength)))
    grid = np.linspace(0, strength.max(), 50)[1:]
    satisfied = satisfied_bonds(run["spins"].to_numpy(), bonds)
    for panel, shares, beta in zip(canvas.panels, satisfied, betas, strict=True):
        panel.plot(strength[:_MOST_DOTS], shares[:_MOST_DOTS], **_DOTS)
        panel.plot(*([side[part].mean() for part in bins] for side in (strength, shares)), **_MEANS)
        panel.plot(grid, special.expit(2 * beta * grid), **_GIBBS)
        panel.set_ylim(-0.03, 1.03)
    canvas.label("|J|", "share that satisfies it")
    return canvas.finish({"one bond": _DOTS, "mean of similar |J|": _MEANS, "Gibbs sample": _GIBBS})
