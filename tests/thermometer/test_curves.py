"""Exact Gibbs curves, and reading a temperature off them."""

import math

import numpy as np
import pytest
from scipy import integrate, interpolate, optimize, special

import gibbsga
from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.thermometer.curve import chain_curve, matched_beta
from gibbsga.thermometer.learner import Learner
from gibbsga.thermometer.limits import limit_curve, replica_symmetric
from gibbsga.thermometer.survey import survey
from support import every_configuration, gibbs_weights, reference, total_energy


@pytest.mark.parametrize(
    ("model", "rows"), list(reference("limit_curves").groupby(["kind", "j0", "j"]))
)
def test_limit_curves_match_adaptive_quadrature(model, rows):
    kind, j0, j = model[0], float(model[1]), float(model[2])
    beta = rows["beta"].to_numpy()
    np.testing.assert_allclose(
        gibbsga.internal_energy(kind, beta, j0, j), rows["energy"], rtol=0, atol=1e-6
    )
    tabulated = interpolate.CubicHermiteSpline(*limit_curve(kind, j0, j))(beta)
    np.testing.assert_allclose(tabulated, rows["energy"], rtol=0, atol=1e-6)
    if kind == "sk":
        np.testing.assert_allclose(
            replica_symmetric(beta, j0, j)[:2], rows[["m", "q"]].T, rtol=0, atol=1e-6
        )


def test_limits_in_closed_form():
    energy = gibbsga.internal_energy
    ground = -special.erf(0.5 / 2**0.5) * 0.5 - math.sqrt(2 / math.pi) * math.exp(-0.125)
    assert energy("chain", math.inf, j0=0.5) == pytest.approx(ground, abs=1e-12)
    assert energy("chain", -0.7, j0=2, j=0) == pytest.approx(2 * math.tanh(1.4))
    assert energy("chain", 0.7, j=2, couplings="bimodal") == pytest.approx(-2 * math.tanh(1.4))
    assert energy("sk", math.inf) == pytest.approx(-math.sqrt(2 / math.pi), abs=1e-8)
    assert energy("sk", -0.8, j0=2) == pytest.approx(0.4)
    m = optimize.brentq(lambda m: special.erf(2 * m / 2**0.5) - m, 0.1, 1)
    ground = -(m**2) - math.sqrt(2 / math.pi) * math.exp(-2 * m**2)
    assert energy("sk", math.inf, j0=2) == pytest.approx(ground, abs=1e-8)


def with_fields():
    rng = np.random.default_rng(0)
    return make_instance(
        *np.triu_indices(9, 1), 50 * rng.normal(size=36), 50 * rng.normal(size=9), offset=7
    )


@pytest.mark.parametrize(
    "instance",
    [generate_instance("chain", (10,), j0=0.3), generate_instance("sk", (12,)), with_fields()],
)
def test_exact_curves_and_ground_states_match_a_sum_over_states(instance):
    energies = total_energy(instance, every_configuration(instance.n))
    found = survey(instance, with_curve=True)
    assert found.exact
    assert total_energy(instance, found.spins) == pytest.approx(energies.min())
    assert instance.total(found.energy) == pytest.approx(energies.min())
    curve = found.curve or chain_curve(instance)
    for beta in np.array([-2, -0.1, 0.03, 0.5, 1.7, 4]) / instance.energy_scale:
        weights = gibbs_weights(energies, beta)
        mean = weights @ energies
        read, variance = matched_beta(curve, mean / instance.n)
        assert read == pytest.approx(beta, rel=1e-4)
        assert variance == pytest.approx(weights @ (energies - mean) ** 2 / instance.n, rel=1e-3)
    ends = [instance.per_spin(found.energy), -1e9, energies.max() / instance.n + 1e-9]
    assert matched_beta(curve, ends)[0].tolist() == [math.inf, math.inf, -math.inf]


def test_beta_matched_minimises_the_kullback_leibler_divergence():
    model = {"kind": "sk", "n": 10}
    run = gibbsga.simulate(
        **model, generations=5, sigma=2, p_c=0.5, p_m=0.05, keep_populations=True
    )
    instance = generate_instance("sk", (10,))
    everything = total_energy(instance, every_configuration(10))
    for generation in range(6):
        states, counts = np.unique(run["spins"][generation], axis=0, return_counts=True)
        shares, energies = counts / counts.sum(), total_energy(instance, states)

        def divergence(beta, shares=shares, energies=energies):
            return shares @ (
                np.log(shares) + beta * energies + special.logsumexp(-beta * everything)
            )

        best = optimize.minimize_scalar(divergence, bracket=(-1, 1), tol=1e-10).x
        assert run["beta_matched"][generation] == pytest.approx(best, rel=1e-4, abs=1e-6)


def learned(energies, t0=10.0, rate=1.0, j=1.0, blocks=1):
    learner = Learner(limit_curve("chain", 0.0, j), t0, rate, j)
    return learner.follow(
        np.array_split(np.array(energies, float), blocks), np.arange(len(energies))
    )


@pytest.mark.parametrize(("learning", "rows"), list(reference("learning").groupby(["t0", "rate"])))
def test_the_learner_matches_a_stiff_solver(learning, rows):
    t = np.arange(101)
    beta = learned(-0.7 * t / (t + 20), *map(float, learning), blocks=7)
    assert beta[0] == 1 / learning[0]
    np.testing.assert_allclose(beta[rows["generation"]], rows["beta"], rtol=1e-3)


@pytest.mark.parametrize("rate", [0.3, 5.0, 300.0])
def test_the_learner_follows_a_jumpy_history_through_zero(rate):
    energies = np.random.default_rng(1).uniform(-0.85, 0.85, 12)
    expected = [0.1]
    for target in energies[1:]:
        solution = integrate.solve_ivp(
            lambda _, beta, target=target: rate * (gibbsga.internal_energy("chain", beta) - target),
            (0, 1),
            expected[-1:],
            method="LSODA",
            rtol=1e-9,
            atol=1e-11,
        )
        expected.append(solution.y[0, -1])
    np.testing.assert_allclose(learned(energies, rate=rate), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("beta", [-0.5, 0.0, 0.2, 3.0])
@pytest.mark.parametrize("rate", [1.0, 1e9])
def test_a_learner_fed_the_gibbs_energy_recovers_its_temperature(beta, rate):
    energy = gibbsga.internal_energy("chain", beta)
    assert learned([energy] * 2000, rate=rate)[-1] == pytest.approx(beta, rel=1e-6, abs=1e-9)


def test_in_the_ground_state_the_learner_shows_its_own_exponent():
    beta = learned([-math.sqrt(2 / math.pi)] * 100_001)
    assert beta[-1] == pytest.approx((0.984e5) ** (1 / 3), rel=2e-3)


def test_the_learner_is_free_of_units():
    energies = -0.7 * np.arange(50) / np.arange(20, 70)
    np.testing.assert_allclose(learned(1e5 * energies, j=1e5) * 1e5, learned(energies), rtol=1e-9)
