"""What quantitative genetics predicts of the plain GA, from the spread of its population.

Both laws need the energy u and its spread, which a summary holds in other terms. A row's residuals
and matched β trace its own Gibbs curve, and `variance_ratio` times that curve's slope is n times
the variance of u.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

from gibbsga.aliases import Floats
from gibbsga.analysis.figures.rows import Rows

_STRONG_MUTATION = 2  # n·p_m; the law of the plateau fails well below this
_WITHOUT_ORDER = ("sk", "regular", "diluted")  # any two spins are as likely to be coupled
_MUST_BE_OFF = ("h", "elite", "local_search", "p_m_exponent")

type Row = Mapping[str, Any]


@functools.cache
def selection_intensity(sigma: int) -> float:
    """The mean of the largest of σ standard normal numbers."""
    z = np.linspace(-9, 9, 1801)
    density = sigma * special.ndtr(z) ** (sigma - 1) * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return float(np.trapezoid(z * density, z))


def _applies(rows: Rows, row: Row) -> bool:
    """Tournaments, constant mutation, and an energy of pairs alone."""
    return (
        row.get("optimiser_kind", "ga") == "ga"
        and row.get("kind") in ("chain", "lattice", *_WITHOUT_ORDER)
        and row.get("sigma", 0) > 1
        and 0 <= row.get("p_m", math.nan) < 0.5
        and not any(abs(row.get(key, 0)) > 0 for key in _MUST_BE_OFF)
        and rows.curve(row, "generation")[:2].tolist() == [0, 1]
    )


def _gibbs_slope(beta: Floats, residual: Floats) -> float:
    """−du/dβ at the last of these points, from those since β was half as large."""
    start = np.flatnonzero(beta <= beta[-1] / 2).max(initial=0)
    beta, residual = beta[start:], residual[start:]
    if not (np.isfinite(beta).all() and beta[-1] > beta[0]):
        return math.nan
    on_the_way = ((beta > beta[0]) & (beta < 0.85 * beta[-1])).sum()
    return -np.polyfit(beta - beta[-1], residual, 1 + min(on_the_way // 2, 2))[-2]


def _selection_gain(rows: Rows, row: Row, record: int, slope: float) -> float:
    """i · sd: how far selection alone lowers u in a generation."""
    variance = rows.curve(row, "variance_ratio")[record] * slope / row["n"]
    return selection_intensity(int(row["sigma"])) * math.sqrt(variance) if slope > 0 else math.nan


def _share_cut(row: Row) -> float:
    """The share of bonds whose spins a crossover takes from different parents."""
    n, crossover = row["n"], row.get("crossover", "one-point")
    if crossover == "uniform":
        return 0.5
    if row["kind"] == "chain":
        return (1 if crossover == "one-point" else 2) / (n - 1)
    return (n + 1) / (3 * (n - 1)) if row["kind"] in _WITHOUT_ORDER else math.nan


def first_step(rows: Rows, row: Row) -> float:
    """The fall in u over the first generation."""
    if not _applies(rows, row):
        return math.nan
    beta, residual = (rows.curve(row, name)[:2] for name in ("beta_matched", "residual_curve"))
    kept = (1 - 2 * row["p_m"]) ** 2 * (1 - (row["p_c"] and row["p_c"] * _share_cut(row)))
    return _selection_gain(rows, row, 0, _gibbs_slope(beta, residual)) * kept


def _balance(rows: Rows, row: Row) -> tuple[float, float]:
    """The residual and T at which selection gains as much as strong mutation loses."""
    strong = row.get("mutations", 0) >= _STRONG_MUTATION
    if not (_applies(rows, row) and strong and row.get("plateau")):
        return math.nan, math.nan
    beta, residual = (rows.curve(row, name) for name in ("beta_matched", "residual_curve"))
    slope = _gibbs_slope(beta, residual)
    depth = _selection_gain(rows, row, -1, slope) / ((1 - 2 * row["p_m"]) ** -2 - 1)
    predicted = residual[0] - depth  # random spins have u = 0
    if not predicted > 0:
        return math.nan, math.nan
    # The Gibbs curve is continued as a power of T, which it becomes at the cold end.
    return predicted, (predicted / residual[-1]) ** (residual[-1] / slope / beta[-1]) / beta[-1]


LAWS: dict[str, Callable[[Rows, Row], float]] = {
    "first_step": first_step,
    "residual": lambda rows, row: _balance(rows, row)[0],
    "temperature_plateau": lambda rows, row: _balance(rows, row)[1],
    "temperature_final": lambda rows, row: _balance(rows, row)[1],
}
