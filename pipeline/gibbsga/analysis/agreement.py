"""Up to which generation the two thermometers agree, and the ensemble's variance up to there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.analysis.averages import Averages
from gibbsga.analysis.quantities import from_angle
from gibbsga.analysis.slopes import mean_over
from gibbsga.analysis.uncertainty import Estimate, first_true, unbroken_from

AGREEMENT = 0.1  # the share of β by which the thermometers may differ

_NEAR_ZERO = 0.02  # βE by which they may always differ
_IN_A_ROW = 3  # recorded generations that must disagree, since one of so many will by chance


def find_agreement(
    averages: Averages, generations: NDArray[Any]
) -> tuple[dict[str, Any], list[str]]:
    """The columns `t_gibbs` and `gibbs_variance_ratio`, and whether the thermometers `parted`."""
    gap = averages.ratio("angle_gap")
    if np.isnan(gap.value).all():
        return {}, ["no t_gibbs: the runs hold no beta_local"]
    compared = first_true(averages.too_cold)
    angle = averages.rows("angle")[0]
    beta = from_angle(angle)
    allowed = np.maximum(AGREEMENT * abs(beta), _NEAR_ZERO)
    above, below = np.arctan(beta + allowed) - angle, np.arctan(beta - allowed) - angle
    places = np.arange(len(generations))
    differs = (gap.low > above) | (gap.high < below)
    lasting = mean_over(differs * 1.0, places, np.minimum(places + _IN_A_ROW - 1, places[-1])) == 1
    sure = first_true(lasting[:compared])
    apart = unbroken_from(~((below < gap.value) & (gap.value < above)), sure)
    shown = np.flatnonzero(((below < gap.low) & (gap.high < above))[:apart])
    found: dict[str, Any] = {"parted": sure < compared}
    if found["parted"] and not apart:
        return found, ["no t_gibbs: the thermometers disagree from the start"]
    if not (found["parted"] or len(shown)):
        return found, ["no t_gibbs: the samples are too few to compare the thermometers"]

    t_gibbs = Estimate(*generations[[apart - 1, shown[-1] if len(shown) else 0, sure - 1]])
    found |= t_gibbs.named("t_gibbs")
    if t_gibbs.value == 0:
        return found, ["no gibbs_variance_ratio: the thermometers agree on generation 0 alone"]
    decade = slice(int(np.searchsorted(generations, t_gibbs.value / 10)), apart)
    ratio = averages.variance_ratio("ensemble_variance_ratio", decade)
    notes = []
    if np.isnan(ratio.low):
        what = (
            "gibbs_variance_ratio" if np.isnan(ratio.value) else "interval for gibbs_variance_ratio"
        )
        notes.append(f"no {what}: add seeds")
    return found | ratio.named("gibbs_variance_ratio"), notes
