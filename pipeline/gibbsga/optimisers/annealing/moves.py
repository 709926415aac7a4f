"""What the annealer asks of its walkers, however they are held, and the noise that moves them."""

from typing import Any

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.noise import Noise
from gibbsga.models.genomes import Words

# Without refusals, Metropolis sweeps in a fixed order can cycle for ever, as on a ±J chain.
_REFUSED = 1 / 16


def metropolis_noise(chance: Floats) -> Floats:
    """A flip is made if βΔH lies below its noise."""
    return np.where(chance < 1 - _REFUSED, -np.log(chance / (1 - _REFUSED)), -np.inf)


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
