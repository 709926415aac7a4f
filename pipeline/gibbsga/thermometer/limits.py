"""The paper's curves for n → ∞: exact for the chain, replica-symmetric for SK."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize import elementwise

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.thermometer.curve import Curve, beta_nodes, bounded_curve

_STEP = 0.25  # the trapezoid rule converges exponentially; with this step, to rounding error
_NORMAL_NODES = np.arange(-36, 37) * _STEP
_NORMAL_WEIGHTS = _STEP * np.exp(-(_NORMAL_NODES**2) / 2) / math.sqrt(2 * math.pi)
_SECH_NODES = np.arange(-76, 77) * _STEP
_SECH_WEIGHTS = _STEP / np.cosh(_SECH_NODES) ** 2
_COLDEST = 1e9  # βE at which every quantity has its T = 0 value, to rounding error
_TINY = 1e-6  # an order parameter below this changes the energy by under 10⁻¹²


def _gaussian_means(centre: Floats, width: Floats) -> tuple[Floats, Floats]:
    """The means of tanh y and of sech² y, for a Gaussian y.

    The nodes follow the narrower of the Gaussian and sech², so accuracy holds down to T = 0.
    """
    centre, width = np.broadcast_arrays(centre, width)
    tanh, sech = np.empty(centre.shape), np.empty(centre.shape)
    narrow = width <= 1
    values = np.tanh(centre[narrow, None] + width[narrow, None] * _NORMAL_NODES)
    tanh[narrow] = (values * _NORMAL_WEIGHTS).sum(axis=1)
    sech[narrow] = ((1 - values**2) * _NORMAL_WEIGHTS).sum(axis=1)
    z = (centre[~narrow, None] - _SECH_NODES) / width[~narrow, None]
    density = np.exp(-np.minimum(z**2 / 2, 300)) / (math.sqrt(2 * math.pi) * width[~narrow, None])
    sech[~narrow] = (density * _SECH_WEIGHTS).sum(axis=1)
    if centre.any():
        tanh[~narrow] = ((special.ndtr(z) - 0.5) * _SECH_WEIGHTS).sum(axis=1)  # by parts
    else:
        tanh[~narrow] = 0
    return tanh, sech


def _order_parameter(equation: Callable[..., Floats], *arguments: Floats) -> Floats:
    """The positive solution of x = equation(x) where zero is unstable, and zero elsewhere."""

    def excess(x: Floats, *arguments: Floats) -> Floats:
        return np.minimum(equation(x, *arguments), 1) / x - 1

    solution = np.zeros(arguments[0].shape)
    ordered = excess(np.full(solution.shape, _TINY), *arguments) > 0
    if ordered.any():
        unsolved = tuple(argument[ordered] for argument in arguments)
        solution[ordered] = elementwise.find_root(excess, (_TINY, 1.0), args=unsolved).x
    return solution


def replica_symmetric(beta: Floats, j0: ArrayLike, j: float) -> tuple[Floats, Floats, Floats]:
    """SK's magnetisation m, overlap q and energy per spin, on the stable branch, for β ≥ 0."""
    beta, mean = np.broadcast_arrays(beta, np.asarray(j0, np.float64))

    def means(q: Floats, beta: Floats, field: Floats) -> tuple[Floats, Floats]:
        return _gaussian_means(beta * field, beta * j * np.sqrt(q))

    def overlap(beta: Floats, field: Floats) -> Floats:
        def equation(q: Floats, beta: Floats, field: Floats) -> Floats:
            return 1 - means(q, beta, field)[1]

        return _order_parameter(equation, beta, field)

    def magnetisation(m: Floats, beta: Floats, mean: Floats) -> Floats:
        return means(overlap(beta, mean * m), beta, mean * m)[0]

    m = np.zeros(beta.shape)
    magnetic = mean > j  # below this, no temperature orders the spins
    m[magnetic] = _order_parameter(magnetisation, beta[magnetic], mean[magnetic])
    q = overlap(beta, mean * m)
    free = means(q, beta, mean * m)[1]  # 1 − q, without the cancellation
    return m, q, -mean * m**2 / 2 - beta * j**2 * free * (1 + q) / 2


def internal_energy(
    kind: str, beta: ArrayLike, j0: float = 0.0, j: float = 1.0, couplings: str = "gaussian"
) -> Floats:
    """The energy per spin of the infinite `"chain"` or `"sk"` model at inverse temperature β.

    β may be an array, negative or infinite. SK's is replica-symmetric, which is wrong below T = j.
    """
    if kind not in ("chain", "sk") or couplings not in ("gaussian", "bimodal"):
        raise InputError(
            f"no limit curve for kind = {kind!r} and couplings = {couplings!r}; "
            "use 'chain' or 'sk', and 'gaussian' or 'bimodal'"
        )
    scale = math.hypot(j0, j)
    if not (j >= 0 and 0 < scale < math.inf):
        raise InputError(f"j0 = {j0} and j = {j} are no model; both must be finite, and j ≥ 0")
    signed = np.clip(np.asarray(beta, np.float64), -_COLDEST / scale, _COLDEST / scale)
    # Reversing β is the same as reversing every coupling.
    sign, size = np.sign(signed).ravel(), np.abs(signed).ravel()
    mean = sign * j0
    if kind == "sk":
        energy = replica_symmetric(size, mean, j)[2]
    elif couplings == "bimodal":
        energy = -np.mean([bond * np.tanh(size * bond) for bond in (mean - j, mean + j)], axis=0)
    else:
        tanh, sech = _gaussian_means(size * mean, size * j)
        energy = -mean * tanh - size * j**2 * sech
    return (sign * energy).reshape(signed.shape)[()]


@functools.lru_cache(maxsize=64)
def limit_curve(kind: str, j0: float, j: float, couplings: str = "gaussian") -> Curve:
    # Dense nodes, because SK's curve has a kink where the spins order.
    beta = beta_nodes(math.hypot(j0, j), density=4)
    energy = internal_energy(kind, beta, j0, j, couplings)
    return bounded_curve(beta, energy, np.gradient(energy, beta), energy[-1], energy[0])
