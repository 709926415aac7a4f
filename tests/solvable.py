"""Instances whose ground states or curves are known without the search."""

import numpy as np
from scipy import interpolate

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.thermometer.survey import survey
from support import every_configuration, reference


def energy_at(curve, beta):
    return interpolate.CubicHermiteSpline(*curve)(beta)


def shuffled(instance, rng):
    """The same instance with its spins in another order, as a file might have them."""
    labels = rng.permutation(instance.n)
    ends = labels[instance.first], labels[instance.second]
    values = instance.weights * instance.unit, instance.fields[np.argsort(labels)] * instance.unit
    return make_instance(*ends, *values, energy_scale=instance.energy_scale)


def pfaffian_tori(side):
    """A name, the instance, a lower bound on its ground energy per spin or NaN, β and u(β)."""
    curves = reference("torus_curves").groupby(["couplings", "side", "disorder"])
    for couplings, _, disorder, checksum, ground in (
        reference("torus_ground").query(f"side == {side}").itertuples(index=False)
    ):
        instance = generate_instance(
            "lattice", (side, side), couplings=couplings, disorder=disorder
        )
        assert instance.checksum == checksum
        beta, energy = curves.get_group((couplings, side, disorder))[["beta", "u"]].to_numpy().T
        yield f"{couplings} {disorder}", instance, ground, beta, energy


def kaufman_energy(side, beta):
    """u(β) of the ferromagnet on a torus, from Kaufman's (1949) partition function."""

    def log_z(coupling):
        cosines = np.cos(np.pi * np.arange(2 * side) / side)
        gamma = np.arccosh(np.maximum(1, np.cosh(2 * coupling) / np.tanh(2 * coupling) - cosines))
        gamma[0] = 2 * coupling + np.log(np.tanh(coupling))
        x = side * np.abs(gamma) / 2
        cosh, sinh = x + np.log1p(np.exp(-2 * x)), x + np.log1p(-np.exp(-2 * x))
        terms = np.array([part[first::2].sum() for first in (1, 0) for part in (cosh, sinh)])
        total = terms.max() + np.log(np.exp(terms - terms.max()) @ [1, 1, 1, np.sign(gamma[0])])
        return total + side**2 / 2 * np.log(2 * np.sinh(2 * coupling))

    return np.array([log_z(at - 1e-5) - log_z(at + 1e-5) for at in beta]) / (2e-5 * side**2)


def strip(width, length, rng, field=0.0):
    """An open square lattice, row by row, with Gaussian couplings and fields."""
    sites = np.arange(width * length).reshape(length, width)
    first = np.append(sites[:, :-1], sites[:-1])
    second = np.append(sites[:, 1:], sites[1:])
    values = rng.normal(size=len(first)), field * rng.normal(size=sites.size)
    return make_instance(first, second, *values, energy_scale=1)


def exact_answers(instance, beta):
    """The ground energy per spin and u(β): by enumeration, or by a strip's transfer matrices."""
    if not instance.size.is_searched:
        exact = survey(instance, True)
        return instance.per_spin(exact.energy), energy_at(exact.curve, beta)
    width = int((instance.second - instance.first).max())
    rows, matrix = every_configuration(width), instance.matrix.toarray() * instance.unit
    weights, sums = np.ones((len(beta), len(rows))), np.zeros((len(beta), len(rows)))
    lowest = np.zeros(len(rows))
    for start in range(0, instance.n, width):
        here, last = slice(start, start + width), slice(start - width, start)
        own = (rows @ matrix[here, here] / 2 + instance.fields[here] * instance.unit) * rows
        between = rows @ matrix[last, here] @ rows.T if start else np.zeros((len(rows),) * 2)
        step = -between - own.sum(axis=1)
        lowest = (lowest[:, None] + step).min(axis=0)
        factors = np.exp(-beta[:, None, None] * step)
        sums = ((sums[..., None] + weights[..., None] * step) * factors).sum(axis=1)
        weights = (weights[..., None] * factors).sum(axis=1)
        weights, sums = (part / weights.sum(axis=1, keepdims=True) for part in (weights, sums))
    return lowest.min() / instance.n, sums.sum(axis=1) / instance.n


def planted(side, rng, field=0.0):
    """A torus of frustrated plaquettes that share no bond, and its ground energy.

    Each plaquette must break one bond, and a hidden configuration breaks just the weakest. It
    follows the fields too.
    """
    sites = np.arange(side * side).reshape(side, side)
    black = np.add(*np.indices(sites.shape)) % 2 == 0
    shifts = (0, 0), (0, -1), (-1, -1), (-1, 0)
    first = np.column_stack([np.roll(sites, shift, (0, 1))[black] for shift in shifts])
    second = np.roll(first, -1, axis=1)
    couplings = rng.permuted(np.tile([-100.0, 101, 200, 200], (len(first), 1)), axis=1)
    couplings[couplings > 0] += rng.integers(10, size=3 * len(first))
    fields, hidden = np.rint(100 * field * rng.random(sites.size)), rng.choice([-1, 1], sites.size)
    hiding = (couplings * hidden[first] * hidden[second]).ravel(), fields * hidden
    return make_instance(first.ravel(), second.ravel(), *hiding), -couplings.sum() - fields.sum()
