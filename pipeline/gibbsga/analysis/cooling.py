"""The cooling exponent ξ of β ∝ t^ξ, and the verdict on it. Every verdict needs evidence."""

import math
from typing import Any

import numpy as np

from gibbsga.aliases import Floats, Mask
from gibbsga.analysis.averages import Averages, as_temperature
from gibbsga.analysis.plateau import NOTABLE, Plateau
from gibbsga.analysis.slopes import LogLog, mean_over
from gibbsga.analysis.uncertainty import Estimate
from gibbsga.analysis.windows import Span, Window, chosen_span, clear_of_zero, found_span

__all__ = ["VERDICTS", "Window", "fit_cooling"]

VERDICTS = {
    "power-law": "for a decade or more, every quarter of the window has a slope close to ξ",
    "curved": "the slope changes within the window, so ξ is only its average",
    "undecided": "the samples cannot tell whether β follows a power law",
    "learner-limited": "the learner's lag moves the exponent by more than 15%",
    "short": "the window spans under a decade",
    "no-growth": "β stays at zero, or rises by less than a fifth",
}

_TOLERANCES = 0.02, 0.1  # of a quarter's slope; between these it is a third of ξ
_LEARNER_SHARE, _LEARNER_GAP = 0.15, 0.05
_NEGLIGIBLE_RISE = 0.02
_NEAR_ZERO = 0.1  # βE
_FEWEST_FOR_ZERO = 4  # fewer samples may miss a small β that is positive in all of them

type Notes = list[str]


def fit_cooling(
    averages: Averages, plateau: Plateau, chosen: Window | None
) -> tuple[dict[str, Any], Notes]:
    """The columns of xi.csv that describe the fit, and notes on those left empty."""
    timeline, clear = averages.timeline, clear_of_zero(averages)
    span = chosen_span(averages, chosen) if chosen else found_span(averages, plateau, clear)
    first, last, learned = span.start.place, span.end.place, LogLog(timeline, averages.beta)
    resting = not plateau.onset and _is_flat(
        averages, clear, _watched(averages, clear), timeline.last
    )
    found: dict[str, Any] = {"still_cooling": not (plateau.onset or resting) and clear[-1]}
    notes: Notes = []
    if averages.last_supported == timeline.last:
        found["xi_tail"] = learned.slope(timeline.tail, timeline.last)[0]
    if first <= last:
        found |= {"t_min": timeline.t[first], "t_max": timeline.t[last]}
        at_end = averages.samples.interval(averages.beta[:, last])
        others = averages.beta[0, max(span.end.earliest, first) : span.furthest + 1]
        found |= as_temperature(at_end.widened(others)).named("temperature_window_end")

    flat = _is_flat(averages, clear, first, last) if chosen else resting
    if averages.off_curve[0] > 0.5 and averages.typical[0, 0] > 0 and not chosen and first > last:
        verdict, reason = "learner-limited", "most runs are off their Gibbs curve from the start"
    elif flat and not chosen and plateau.exceeds(averages.initial, 1 + NOTABLE)[timeline.earliest]:
        verdict, reason = (
            "short",
            f"beta rises only before generation {timeline.t[timeline.earliest]:.0f}",
        )
    elif flat:
        verdict, reason = "no-growth", VERDICTS["no-growth"].replace("β", "beta")
    elif _lacks_only_samples(averages, plateau, clear, learned, span):
        verdict, reason = "undecided", "beta is not clearly above zero"
    elif reason := timeline.lack_of_points(first, last):
        verdict = "short"
    else:
        columns, verdict = _fit(averages, learned, span, notes)
        found |= columns
    if reason:
        notes.append(f"no xi: {reason}")
    if math.isnan(found.get("xi_tail", 0)):
        notes.append("no xi_tail: beta is not positive, or has one point")
    return found | {"verdict": verdict}, notes


def _watched(averages: Averages, clear: Mask) -> int:
    """Where to look for growth from: after the transient, which leaves a brief run no decade.

    If β stays at zero well past the transient, that is counted too.
    """
    timeline, first = averages.timeline, averages.timeline.earliest
    brief = first <= timeline.last and not _spans_a_decade(averages, first, timeline.last)
    return 0 if brief and timeline.passed[first] and not clear.any() else first


def _is_flat(averages: Averages, clear: Mask, first: int, last: int) -> bool:
    """Whether β is shown, for a decade or more, to stay at zero or not to rise notably."""
    t, samples, typical = averages.timeline.t, averages.samples, averages.typical
    if not _spans_a_decade(averages, first, last):
        return False
    if not clear[first : last + 1].any():
        level = mean_over(typical, max(int(np.searchsorted(t, t[last] / 3)), first), last)
        if samples.count >= _FEWEST_FOR_ZERO or level[0] <= 0:
            return bool(level[0] + samples.known_margin(level) < _NEAR_ZERO)
    gain = (typical[:, first : last + 1] - typical[:, first, None]) / abs(typical[:, first, None])
    margin = samples.known_margin(gain)
    return bool((gain[0] + margin < NOTABLE).all() and (gain[0] - margin)[-1] < _NEGLIGIBLE_RISE)


def _lacks_only_samples(
    averages: Averages, plateau: Plateau, clear: Mask, learned: LogLog, span: Span
) -> bool:
    """Whether there are generations enough for a fit, but β is lost in its noise there."""
    timeline, first, last = averages.timeline, span.start.place, span.end.place
    if not timeline.lack_of_points(first, last):
        return bool(np.isnan(learned.slope(first, last)[0]))
    if not timeline.lack_of_points(span.unhindered, last):
        return True
    in_noise = not plateau.onset and not clear[timeline.earliest : last + 1].all()
    return in_noise and _spans_a_decade(averages, timeline.earliest, last)


def _spans_a_decade(averages: Averages, first: int, last: int) -> bool:
    return first <= last and averages.timeline.t[last] >= 10 * averages.timeline.t[first]


def _fit(
    averages: Averages, learned: LogLog, span: Span, notes: Notes
) -> tuple[dict[str, Any], str]:
    timeline, samples = averages.timeline, averages.samples
    first, last = span.start.place, span.end.place
    slope, quarters = learned.slope(first, last), timeline.split(first, last, 4)
    slopes, halves = learned.slope(*quarters), learned.slope(*timeline.split(first, last, 2))[0]
    found = learned.fit(samples, span.start, span.end).named("xi")
    found |= {"xi_min": slopes[0].min(), "xi_max": slopes[0].max()}
    found |= {"xi_first_half": halves[0], "xi_second_half": halves[1]}
    straight, curved = _shape(averages, slope, slopes)

    # The mean beta_matched ends where the first run leaves its curve.
    matched, end = LogLog(timeline, averages.matched), span.end.within(-1, averages.last_matched)
    xi_matched = Estimate()
    lagging, prompt = bool(averages.off_curve[last] > 0.5), False
    if not timeline.lack_of_points(first, end.place):
        xi_matched = matched.fit(samples, span.start, end)
        unlagged = matched.slope(first, end.place)
        gap = learned.slope(first, end.place) - unlagged
        excess = abs(gap[0]) - max(_LEARNER_GAP, _LEARNER_SHARE * abs(slope[0]))
        lagging |= excess > samples.known_margin(gap)
        prompt = excess <= 0 and end.place == last
        if lagging and curved:  # the lag may be all that bends it
            parts = matched.slope(*timeline.split(first, end.place, 4))
            lagging = not _shape(averages, unlagged, parts)[1]
    if math.isnan(xi_matched.value):
        notes.append("no xi_matched: beta_matched is off the curve or not positive in the window")
    elif end.place < last:
        notes.append(f"xi_matched ends at generation {timeline.t[end.place]:.0f}")

    if not _spans_a_decade(averages, first, last):
        verdict = "undecided" if _spans_a_decade(averages, span.unhindered, last) else "short"
    elif lagging:
        verdict = "learner-limited"
    elif curved:
        verdict = "curved"
    else:
        verdict = "power-law" if straight and prompt else "undecided"
    return found | xi_matched.named("xi_matched"), verdict


def _shape(averages: Averages, whole: Floats, quarters: Floats) -> tuple[bool, bool]:
    """Whether every quarter's slope is shown to be near the whole's, and whether one is not.

    To be straight all four must pass, so each may have its own 95% interval. To be curved one
    suffices, so those intervals must hold together.
    """
    samples, deviations = averages.samples, quarters - whole[:, None]
    excess = np.abs(deviations[0]) - np.clip(whole[0] / 3, *_TOLERANCES)
    rises = whole[0] > samples.margin(whole)
    return (
        bool(rises and (excess + samples.margin(deviations) < 0).all()),
        bool((excess > samples.margin(deviations, comparisons=4)).any()),
    )
