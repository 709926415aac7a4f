"""Draw window-rule.svg from two settings of the paper's sweep."""

import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import gibbsga
from gibbsga.analysis.figures.canvas import COLOURS

SWEEP = {
    "generations": 10_000,
    "disorders": 16,
    "seeds": 2,
    "ga": {"sigma": 2, "p_c": 0.1, "p_m": [0.0001, 0.001]},
    "models": {"chain": {"kind": "chain", "n": 2000, "gibbs": "limit"}},
}
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "gibbsga"}
BLUE, ORANGE, GREEN, RED = COLOURS[:4]


def draw(row, upper, lower):
    t, window, xi = row["generation"], (row["t_min"].item(), row["t_max"].item()), row["xi"].item()
    plateau = row["t_plateau"].item()
    level = row["beta"].sel(generation=slice(plateau, 3 * plateau)).mean().item()
    upper.set_title(f"p_m = {row['p_m'].item():g}: {row['verdict'].item()}, ξ = {xi:.2f}")
    upper.loglog(t, row["beta"], color=BLUE)
    upper.hlines(level, plateau, 3 * plateau, GREEN, linewidth=4, alpha=0.6)
    upper.annotate("levels off", (plateau, 1.25 * level), color=GREEN)
    upper.hlines(level / 2, window[1], 3 * plateau, GREEN, ":")
    upper.annotate("half of it", (1.3 * window[1], 0.39 * level), color=GREEN)
    upper.annotate("window", (1.15 * window[0], 1.8), color=RED)
    upper.set_ylim(0.02, 2.6)

    lower.plot(t, row["local_exponent"], color=BLUE, label="local slope")
    lower.fill_between(window, xi - 0.1, xi + 0.1, color=ORANGE, alpha=0.35, lw=0, label="ξ ± 0.1")
    edges = np.geomspace(*window, 5)
    quarters = [
        np.polyfit(np.log(part["generation"]), np.log(part), 1)[0]
        for first, last in itertools.pairwise(edges)
        for part in [row["beta"].sel(generation=slice(first / 1.06, last * 1.06))]
    ]
    lower.hlines(quarters, edges[:-1], edges[1:], "black", linewidth=2, label="quarters")
    lower.set(xlabel="generation t", ylim=(-0.1, 1))
    upper.yaxis.set_major_formatter("{x:g}")
    lower.xaxis.set_major_formatter("{x:,.0f}")
    for axes in (upper, lower):
        axes.axvspan(*window, color=RED, alpha=0.07, lw=0)


def main():
    summary = gibbsga.reduce(gibbsga.run(SWEEP, workers=1)).squeeze().sel(generation=slice(1, None))
    with plt.rc_context(STYLE):
        figure, axes = plt.subplots(
            2, 2, figsize=(8, 5), sharex=True, sharey="row", layout="constrained"
        )
        for p_m, column in zip((0.001, 0.0001), axes.T, strict=True):
            draw(summary.sel(p_m=p_m), *column)
        axes[0, 0].set_ylabel("mean learned β")
        axes[1, 0].set_ylabel("slope of ln β on ln t")
        axes[1, 0].legend(loc="upper right", borderaxespad=0)
        figure.savefig(
            Path(__file__).parents[1] / "figures" / "window-rule.svg", metadata={"Date": None}
        )


if __name__ == "__main__":
    main()
