"""Thermal noise from a table, which serves 64 decisions for one random number."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import draw_index

type Noise = NDArray[np.float32]

_VALUES = 2**15


@functools.cache
def noise_table(quantile: Callable[[Floats], Floats]) -> Noise:
    """Shuffled quantiles. Any one follows their distribution, with probabilities right to 2⁻¹⁶."""
    order = np.argsort(np.random.PCG64(0).random_raw(_VALUES))
    noise = aligned_zeros((_VALUES + WORD,), np.float32)
    noise[:] = np.resize(quantile((order + 0.5) / _VALUES), len(noise))
    return noise


@inline
def draw_start(state: int) -> tuple[int, int]:
    """A place in a table from which 64 values in a row can be read."""
    return draw_index(state, _VALUES)
