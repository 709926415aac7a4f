"""Each instance's Gibbs curve, as far as its runs trace it.

Runs do not hold their curve, but every pair of `beta_matched` and residual energy lies on it.
Between the pairs, and beyond them, ln(residual) is taken as linear in `position`. That is linear
in β where it is hot, and a power of T where it is cold.
"""

import math

import numpy as np

from gibbsga.aliases import Floats, Mask

GRID = np.linspace(-3, 9, 193)  # positions from βE = −2.5 to 1,000

_KNEE = 4
_HALF_CHORD = 0.03
_TINY = 1e-30


def position(beta: Floats) -> Floats:
    """`beta` is in units of 1/E, here and throughout this module."""
    return np.arcsinh(_KNEE * beta)


def beta_at(place: Floats) -> Floats:
    return np.sinh(place) / _KNEE


def _interpolate(x: Floats, known_x: Floats, known_y: Floats) -> Floats:
    """`np.interp` for each instance."""
    points = np.broadcast_to(x, (len(known_x), x.shape[-1]))
    return np.array(list(map(np.interp, points, known_x, known_y, strict=True)))


class Traces:
    """The arguments have shape (instance, point). `variance` is −du/dβ, or NaN where unknown."""

    def __init__(self, beta: Floats, residual: Floats, variance: Floats, usable: Mask) -> None:
        usable = usable & np.isfinite(beta) & (residual > _TINY)
        count = usable.sum(axis=1, keepdims=True)
        # Ascending β, with the coldest usable point repeated in the place of the others.
        order = np.argsort(np.where(usable, beta, math.inf), axis=1, kind="stable")
        ranks = np.minimum(np.arange(beta.shape[1]), np.maximum(count - 1, 0))
        chosen = np.take_along_axis(order, ranks, 1) + beta.shape[1] * np.arange(len(beta))[:, None]
        beta = np.where(count > 0, beta.take(chosen), 0)
        residual = np.where(count > 0, residual.take(chosen), _TINY)
        self._x, self._y = position(beta), np.log(residual)
        self._depth = np.maximum.accumulate(-self._y, axis=1)
        self._stretch = _KNEE / np.sqrt(1 + np.square(_KNEE * beta))  # d(position)/dβ

        # The rate −d ln(residual)/dβ. A population of clones hides it, so there a chord stands in.
        self._rate = variance.take(chosen) / residual
        if (unknown := ~(self._rate > 0)).any():
            left = np.maximum(self._x - _HALF_CHORD, self._x[:, :1])
            right = np.minimum(self._x + _HALF_CHORD, self._x[:, -1:])
            fall = _interpolate(left, self._x, self._y) - _interpolate(right, self._x, self._y)
            chord = np.maximum(fall, 0) / np.maximum(right - left, 1e-6) * self._stretch
            self._rate = np.where(unknown, chord, self._rate)

    def residual_on_grid(self) -> Floats:
        """The Gibbs residual at each position of `GRID`, as (instance, position)."""
        steepness = self._rate[:, [0, -1]] / self._stretch[:, [0, -1]]
        hotter = np.minimum(np.maximum(self._x[:, :1] - GRID, 0) * steepness[:, :1], 5)
        colder = np.maximum(GRID - self._x[:, -1:], 0) * steepness[:, 1:]
        return np.exp(np.maximum(_interpolate(GRID, self._x, self._y) + hotter - colder, -100))

    def variance(self, residual: Floats) -> Floats:
        """The Gibbs variance −du/dβ at each of an instance's residuals."""
        return residual * _interpolate(-np.log(np.fmax(residual, _TINY)), self._depth, self._rate)
