"""Tests of whether a population is a Gibbs sample that cools along β(t)."""

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats


def holland_sides(
    members: NDArray[np.bool_], energies: Floats, beta: Floats, generations: NDArray[np.int64]
) -> tuple[Floats, Floats]:
    """dP(S)/dt as measured, and as Holland's condition predicts it from the fitness g = −H.

    `members` says who belongs to the schema S. It and the total `energies` have shape
    (generation, member). Derivatives are central differences, one-sided at the ends. The
    prediction is NaN beside an infinite β.
    """
    share = members.mean(axis=1)
    # Σ_{s∈S} g p − P(S) Σ g p is a covariance; the divisor M − 1 makes its estimate unbiased.
    advantage = (members * (energies.mean(axis=1, keepdims=True) - energies)).sum(axis=1)
    advantage /= members.shape[1] - 1
    cooling = np.gradient(np.where(np.isfinite(beta), beta, np.nan), generations)
    return np.gradient(share, generations), cooling * advantage


def satisfied_bonds(populations: NDArray[np.int8], bonds: Floats) -> Floats:
    """The share of members that satisfy each bond of a chain, from spins (..., member, spin)."""
    return (populations[..., :-1] * populations[..., 1:] == np.sign(bonds)).mean(axis=-2)
