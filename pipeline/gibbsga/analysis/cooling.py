"""The cooling exponent ξ of β ∝ t^ξ: its window, its interval and the verdict on it."""

import math
from typing import Any

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.analysis.resampling import Bootstrap
from gibbsga.analysis.slopes import FEWEST_POINTS, HALF_DECADE, LogLog, Mask, first_true, span

Window = tuple[float, float]

VERDICTS = {
    "power-law": "β follows one power of t for a decade or more",
    "curved": "the two halves of the window have different exponents",
    "learner-limited": "the learner's lag, and not the GA, sets the exponent",
    "short": "the window spans under a decade",
    "no-growth": "β is not positive, or not significantly rising",
}

_EARLIEST = 10
_CAUGHT_UP = 0.25
_LEARNER_GAP = 0.05
_CURVATURE = 0.1
_SURE = 0.975
_ROUNDING = 1e-9
_CLEAR_RISE = 0.2  # a slope that deserves more samples if it is not significant
_LONE_RISE = 0.05  # a single run has no interval, so it must rise by this slope to count


def fit_cooling(
    t: Floats, beta: Floats, matched: Floats, bootstrap: Bootstrap, chosen: Window | None
) -> tuple[dict[str, Any], list[str]]:
    """The columns of xi.csv, and notes on those left empty.

    `beta` and `matched` are rows of `Bootstrap.means`, at generations `t` from 1 on. Every row
    finds its own window, so the intervals include that choice.
    """
    places, learned = np.arange(len(t)), LogLog(t, beta)
    if chosen is not None:
        start = np.full((len(beta), 1), np.searchsorted(t, chosen[0]))
    else:
        caught_up = np.isfinite(matched) & (np.abs(beta - matched) <= _CAUGHT_UP * np.abs(matched))
        start = first_true(caught_up & (t >= _EARLIEST), int(np.searchsorted(t, _EARLIEST)))
    after_start, tail = places >= start, t >= t[-1] / HALF_DECADE
    head = after_start & (t <= HALF_DECADE * t[np.minimum(start, len(t) - 1)])
    xi_tail = learned.slope(tail)
    plateau = xi_tail < learned.slope(head) / 2
    if chosen is not None:
        window = after_start & (t <= chosen[1])
    else:
        halfway = after_start & (beta >= beta[:, tail].mean(axis=1, keepdims=True) / 2)
        window = after_start & (places <= first_true(halfway & plateau[:, None], len(t)))

    # A window too short for an exponent is lengthened, to tell a brief rise from none.
    lengthened = window | (after_start & (places < start + FEWEST_POINTS))
    slopes = learned.slope(lengthened)
    xi = bootstrap.skewed_interval(slopes)
    before_infinity = np.logical_and.accumulate(np.isfinite(matched[0]))
    xi_matched = bootstrap.skewed_interval(LogLog(t, matched).slope(lengthened & before_infinity))
    # The verdict is about the reported window, so these tests hold it fixed.
    rise = bootstrap.interval(learned.slope(lengthened[0]))
    first, second = (learned.slope(half) for half in _halves(t, window[0]))
    bend = bootstrap.interval(first - second)

    t_min, t_max = span(t, window[0])
    if lengthened[0].sum() < FEWEST_POINTS:  # the run ends too soon to tell
        grows = beta[0, -1] > 0
    elif bootstrap.samples == 1:
        grows = xi[0] > _LONE_RISE
    else:
        # The rule favours windows in which noise happens to rise, so other choices must rise too.
        grows = rise[1] > _ROUNDING and np.mean(slopes > 0) > _SURE
    enough, notes = window[0].sum() >= FEWEST_POINTS, []
    if (window[0] & before_infinity).sum() < FEWEST_POINTS or not grows:
        xi_matched = np.nan, np.nan, np.nan
    if not grows:
        verdict = "no-growth"
    elif not (enough and t_max >= 10 * t_min):
        verdict = "short"
    elif not abs(xi[0] - xi_matched[0]) <= _LEARNER_GAP:
        verdict = "learner-limited"  # also without xi_matched: nothing but the learner is moving
    elif abs(bend[0]) > _CURVATURE and not bend[1] <= 0 <= bend[2]:
        verdict = "curved"
    else:
        verdict = "power-law"

    undecided = not grows and xi[0] > _CLEAR_RISE and rise[2] - rise[0] > _CLEAR_RISE
    if undecided:
        notes.append("no xi: beta rises, but the samples are too few to be sure")
    elif not grows:
        notes.append(f"no xi: {VERDICTS['no-growth'].replace('β', 'beta')}")
    elif not enough:
        notes.append(f"no xi: the window has under {FEWEST_POINTS} points")
    elif math.isnan(xi_matched[0]):
        notes.append("no xi_matched: beta_matched is infinite or not positive in the window")
    elif bootstrap.samples > 1 and math.isnan(xi[1] + xi_matched[1]):
        notes.append("an interval is missing: many resamples have no fit")
    if grows and enough and np.isnan([xi_tail[0], first[0], second[0]]).any():
        notes.append("a slope is missing where beta is not positive, or has one point")
    if not before_infinity.all():
        notes.append(f"beta_matched is infinite at generation {t[before_infinity.argmin()]:.0f}")
    reported = 1.0 if grows and enough else math.nan
    return {
        **dict(zip(("xi", "xi_low", "xi_high"), np.multiply(xi, reported), strict=True)),
        "t_min": t_min,
        "t_max": t_max,
        "verdict": verdict,
        "xi_first_half": first[0] * reported,
        "xi_second_half": second[0] * reported,
        "xi_tail": xi_tail[0],
        **dict(zip(("xi_matched", "xi_matched_low", "xi_matched_high"), xi_matched, strict=True)),
        "plateau": plateau[0],
        "undecided": undecided,
    }, notes


def _halves(t: Floats, window: Mask) -> tuple[Mask, Mask]:
    """The window, split at its geometric middle. A point on the middle belongs to both."""
    first, last = span(t, window)
    return window & (t * t <= first * last), window & (t * t >= first * last)
