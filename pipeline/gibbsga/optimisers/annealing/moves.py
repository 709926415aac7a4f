"""What the annealer asks of its walkers, however they are held, and the noise that moves them."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.genomes import Words

Noise = NDArray[np.float32]

NOISE_VALUES = 2**15
# Without refusals, Metropolis sweeps in a fixed order can cycle for ever, as on a ±J chain.
_REFUSED = 1 / 16


@functools.cache
def thermal_noise() -> Noise:
    """Shuffled quantiles of −ln u, from which any 64 in a row serve 64 Metropolis decisions.

    A flip is made if βΔH lies below its noise, which happens with the right probability to 2⁻¹⁶.
    """
    quantiles = (np.argsort(np.random.PCG64(0).random_raw(NOISE_VALUES)) + 0.5) / NOISE_VALUES
    values = np.where(quantiles < 1 - _REFUSED, -np.log(quantiles / (1 - _REFUSED)), -np.inf)
    noise = aligned_zeros((NOISE_VALUES + WORD,), np.float32)
    noise[:] = np.resize(values, len(noise))
    return noise


def place(walkers: Any, genomes: Words) -> None:
    """Make the walkers like `genomes`, and set their `energies`."""
    raise NotImplementedError


def sweep(walkers: Any, noise: Noise, half_temperature: np.float32, state: int) -> int:
    """Offer every spin of every walker a flip, in order."""
    raise NotImplementedError


def clone(walkers: Any, source: int, target: int) -> None:
    raise NotImplementedError


def show(walkers: Any, row: int, genome: Words) -> None:
    """Write one walker into a packed genome."""
    raise NotImplementedError
