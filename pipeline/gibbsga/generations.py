"""The generations at which a run is recorded."""

import math

import numpy as np
from numpy.typing import NDArray

POINTS_PER_DECADE = 20


def recorded_generations(last: int) -> NDArray[np.int64]:
    """0 to 10, then round(10^(k/20)), then `last`: evenly spaced in ln t, as a power law needs."""
    steps = np.arange(POINTS_PER_DECADE, POINTS_PER_DECADE * math.log10(max(last, 10)) + 1)
    spaced = np.rint(10 ** (steps / POINTS_PER_DECADE)).astype(np.int64)
    return np.unique(np.minimum(np.concatenate([np.arange(11), spaced, [last]]), last))
