"""Whether the integer grid keeps what a user's values say."""

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.models.instance import Instance

_FLOAT_NOISE = 1e-14  # values that are relatively this close are taken for the same
# What matters in the values spans at least this many steps of the grid.
_LEAST_STEPS = 2**10


def check_resolved(instance: Instance, values: Floats) -> None:
    """Refuse an instance whose rounding would swamp the `values` that it was made from.

    What matters may be small values beside large ones, or, as under the penalty of a constraint,
    small differences between large ones.
    """
    sizes = np.abs(values[values != 0])
    sizes.sort()
    # Errors within half a step of 0 are a quarter of a step on average.
    step = instance.unit if instance.is_rounded else 4 * instance.rounding / len(sizes)
    if (median := np.median(sizes)) < _LEAST_STEPS * step:
        raise InputError(
            f"values from {median:g} (the median) to {sizes[-1]:g} span more than "
            "32-bit arithmetic resolves; lower the largest ones"
        )
    gaps = np.diff(sizes)
    gaps = gaps[(gaps > _FLOAT_NOISE * sizes[1:]) | ((gaps >= 1) & (sizes[1:] < 2**53))]
    # At their typical spacing, the distinct values would span this much.
    if len(gaps) and np.median(gaps) * len(gaps) < _LEAST_STEPS * step:
        raise InputError(
            f"values of up to {sizes[-1]:g} that differ by {np.median(gaps):.2g} span more than "
            "32-bit arithmetic resolves, and rounding would swamp those differences; lower the "
            "largest ones, such as a penalty, or give fewer digits"
        )
