"""The generations over which ξ is fitted. No rule looks further than the plateau's confirmation."""

from typing import NamedTuple

import numpy as np

from gibbsga.aliases import Mask
from gibbsga.analysis.averages import Averages
from gibbsga.analysis.levelling import CLEAR
from gibbsga.analysis.plateau import Plateau
from gibbsga.analysis.slopes import mean_over
from gibbsga.analysis.uncertainty import Onset, crossing, first_true, unbroken_from

type Window = tuple[float, float]

_CAUGHT_UP = 0.25


class Span(NamedTuple):
    """A window, as places in the timeline. It is empty if the end comes before the start."""

    start: Onset
    end: Onset
    unhindered: int  # where it would start, were the samples enough to show that β has left zero
    furthest: int  # where it would end, should the plateau prove to be a shoulder


def clear_of_zero(averages: Averages) -> Mask:
    """Where β is clearly positive, and stays so over the stretch ahead."""
    angle, timeline = np.arctan(averages.typical), averages.timeline
    doubtful = ~(angle[0] > CLEAR * averages.samples.known_error(angle))
    return mean_over(doubtful * 1.0, timeline.places, timeline.ahead) == 0


def chosen_span(averages: Averages, window: Window) -> Span:
    t = averages.timeline.t
    first = int(np.searchsorted(t, window[0]))
    last = min(int(np.searchsorted(t, window[1], "right")) - 1, averages.last_supported)
    return Span(Onset(first, first, first), Onset(last, last, last), first, last)


def found_span(averages: Averages, plateau: Plateau, clear: Mask) -> Span:
    end = _end(averages, plateau)
    # The start is sought before the end alone, so that later generations cannot move it.
    stop = end.place + 1
    positive = (averages.beta[0] > 0) & (averages.typical[0] > 0)
    earliest = max(averages.timeline.earliest, unbroken_from(positive, stop))
    slack = _CAUGHT_UP - np.abs(averages.beta / averages.matched - 1)
    caught_up = crossing(slack[0], averages.samples.known_margin(slack), earliest)
    if caught_up.place >= stop:  # xi_matched then shows what the learner did to the exponent
        caught_up = Onset(earliest, earliest, earliest)
    first = first_true(clear, caught_up.place)
    start = Onset(first, caught_up.earliest, max(first, caught_up.latest))
    furthest = _halfway(averages, plateau, plateau.lasting).latest if plateau.onset else 0
    furthest = max(min(furthest, averages.last_supported), end.latest)
    return Span(start, end, caught_up.place, furthest)


def _end(averages: Averages, plateau: Plateau) -> Onset:
    """Where β first reached half of its plateau, which leaves the bend before it out."""
    last = averages.timeline.last
    end = _halfway(averages, plateau, plateau.onset.place) if plateau.onset else Onset(*[last] * 3)
    if plateau.possible <= last:  # more samples might show a shoulder to be the plateau
        earlier = _halfway(averages, plateau, plateau.possible).earliest
        end = end._replace(earliest=min(end.earliest, earlier))
    return end.within(-1, averages.last_supported)


def _halfway(averages: Averages, plateau: Plateau, level: int) -> Onset:
    excess = averages.typical - plateau.levels[:, level, None] / 2
    return crossing(excess[0], averages.samples.known_margin(excess)).within(0, level)
