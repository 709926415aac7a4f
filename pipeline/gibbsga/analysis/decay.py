"""The exponent of the residual energy's decay, r ∝ t^(−exponent)."""

from typing import Any

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.analysis.resampling import Bootstrap
from gibbsga.analysis.slopes import FEWEST_POINTS, HALF_DECADE, LogLog, first_true, span

_LEAST_FALL = 0.9  # the residual must end below this share of its start


def fit_decay(
    t: Floats, residual: Floats, bootstrap: Bootstrap
) -> tuple[dict[str, Any], list[str]]:
    """Fit the middle half of the fall in ln r, which leaves out the flat start and the floor.

    `residual` holds rows of `Bootstrap.means`, at generations `t` from 1 on. The fall ends at the
    mean over the last half decade, counted back from where the residual first reaches zero.
    """
    places, positive = np.arange(len(t)), np.logical_and.accumulate(residual > 0, axis=1)
    last = np.maximum(positive.sum(axis=1, keepdims=True) - 1, 0)
    tail = positive & (t >= t[last] / HALF_DECADE)
    top = residual[:, :1]
    floor = (residual * tail).sum(axis=1, keepdims=True) / np.maximum(
        tail.sum(axis=1, keepdims=True), 1
    )
    start, stop = (
        first_true(residual <= top ** (1 - share) * floor**share, len(t)) for share in (0.25, 0.75)
    )
    window = positive & (places >= start) & (places <= stop)
    curves = LogLog(t, residual)
    exponent = bootstrap.skewed_interval(-curves.slope(window))

    notes = []
    if not positive[0].all():
        notes.append(f"the residual is zero at generation {t[positive[0].argmin()]:.0f}")
    falls = (
        floor[0, 0] < _LEAST_FALL * top[0, 0]
        and not bootstrap.interval(-curves.slope(window[0]))[1] <= 0
    )
    if not falls or window[0].sum() < FEWEST_POINTS:
        reason = f"the fall spans under {FEWEST_POINTS} points" if falls else "no clear fall"
        notes.append(f"no residual_exponent: {reason}")
        exponent, window[0] = (np.nan, np.nan, np.nan), False
    elif bootstrap.samples > 1 and np.isnan(exponent[1]):
        notes.append("no interval for residual_exponent: many resamples have no fit")
    names = "residual_exponent", "residual_exponent_low", "residual_exponent_high"
    columns = dict(zip(names, exponent, strict=True))
    return columns | dict(
        zip(("residual_t_min", "residual_t_max"), span(t, window[0]), strict=True)
    ), notes
