"""The search and the tempered curve, against exact results and published values."""

import functools

import numpy as np
import pytest
from scipy import special

from gibbsga.models.generators import generate_instance
from gibbsga.thermometer.curve import chain_curve, matched_beta
from gibbsga.thermometer.holland import holland_sides
from gibbsga.thermometer.survey import search, survey
from solvable import energy_at
from support import every_configuration, gibbs_weights, reference, total_energy

BETAS = np.linspace(-0.1, 5, 52)  # down to T = 0.2


@functools.cache
def tempered(kind, n, disorder=0):
    instance = generate_instance(kind, (n,), disorder=disorder)
    return instance, search(instance, with_curve=True)


@pytest.mark.parametrize("disorder", range(4))
def test_tempering_agrees_with_enumeration(disorder):
    instance, found = tempered("sk", 20, disorder)
    exact = survey(instance, with_curve=True)
    assert found.energy == exact.energy == instance.integer_energy(found.spins)
    assert found.agreed
    assert not found.exact
    assert np.abs(energy_at(found.curve, BETAS) - energy_at(exact.curve, BETAS)).max() < 0.003


@pytest.mark.parametrize("disorder", range(2))
def test_tempering_agrees_with_the_chains_closed_form(disorder):
    instance, found = tempered("chain", 200, disorder)
    bonds = instance.weights * instance.unit
    exact = -np.tanh(np.outer(BETAS, bonds)) @ bonds / 200
    assert np.abs(energy_at(found.curve, BETAS) - exact).max() < 0.003


def test_a_tempered_curve_is_monotone_down_to_the_ground_state():
    instance, found = tempered("sk", 128)
    beta = np.geomspace(1e-3, 1e5, 5000)
    assert (np.diff(energy_at(found.curve, np.append(-0.3, beta))) <= 1e-12).all()
    assert found.curve.energy[-1] == instance.per_spin(found.energy)
    assert 0 < found.curve_error < 0.002
    assert 2 < found.curve_beta_max < 11


@pytest.mark.parametrize(
    ("n", "mean", "doubt", "samples"),
    [
        (8, -0.5728, 3e-4, 4000),
        (12, -0.6182, 4e-4, 3000),
        (16, -0.6448, 7e-4, 1500),
        (20, -0.6613, 16e-4, 300),
    ],
)
@pytest.mark.slow
def test_mean_sk_ground_energies(n, mean, doubt, samples):
    instances = (generate_instance("sk", (n,), disorder=at) for at in range(samples))
    energies = [instance.per_spin(survey(instance, False).energy) for instance in instances]
    assert abs(np.mean(energies) - mean) < 4 * np.hypot(doubt, np.std(energies) / samples**0.5)


@pytest.mark.slow
def test_the_mean_curve_approaches_parisis_from_above():
    parisi = reference("parisi")
    gaps = []
    for n, samples in ((12, 200), (40, 30), (128, 10)):
        curves = (
            survey(generate_instance("sk", (n,), disorder=at), True).curve for at in range(samples)
        )
        mean = np.mean([energy_at(curve, 1 / parisi["temperature"]) for curve in curves], axis=0)
        gaps.append(mean - parisi["energy"])
    assert (np.diff(gaps, axis=0) < 0).all()
    assert (gaps[-1] > 0).all()
    assert (gaps[-1] < 0.06).all()


def chain_samples(instance, beta, count, rng):
    """Exact Gibbs samples: a chain's bonds are independent."""
    bonds = instance.weights * instance.unit
    aligned = rng.random((count, len(bonds))) < special.expit(2 * beta * bonds)
    return np.cumprod(np.column_stack([rng.choice([-1, 1], count), 2 * aligned - 1]), axis=1)


def assert_calibrated(curve, energies, n, temperature):
    beta, variance = matched_beta(curve, energies.mean() / n)
    assert 1 / beta == pytest.approx(temperature, rel=0.02)
    # The sample's own error, in twenty parts, and 3% for the slope of a tempered curve.
    ratios = energies.reshape(20, -1).var(axis=1, ddof=1) / n / variance
    assert abs(ratios.mean() - 1) < 4 * ratios.std(ddof=1) / 20**0.5 + 0.03


@pytest.mark.parametrize(
    ("exact", "temperature"),
    [(True, 0.2), (True, 1), (True, 3), (False, 0.6), (False, 1), (False, 3)],
)
def test_the_thermometer_reads_equilibrium_chains(exact, temperature):
    instance, found = tempered("chain", 200)
    energies = total_energy(
        instance, chain_samples(instance, 1 / temperature, 20_000, np.random.default_rng(0))
    )
    assert_calibrated(chain_curve(instance) if exact else found.curve, energies, 200, temperature)


@pytest.mark.parametrize(
    ("exact", "temperature"), [(True, 0.2), (True, 2), (False, 0.6), (False, 1), (False, 2)]
)
def test_the_thermometer_reads_equilibrium_sk(exact, temperature):
    instance, found = tempered("sk", 16)
    levels = total_energy(instance, every_configuration(16))
    energies = np.random.default_rng(0).choice(
        levels, 200_000, p=gibbs_weights(levels, 1 / temperature)
    )
    assert_calibrated((survey(instance, True) if exact else found).curve, energies, 16, temperature)


def test_hollands_condition_holds_for_gibbs_populations():
    instance, rng = generate_instance("chain", (6,)), np.random.default_rng(0)
    t = np.arange(4, 11)
    beta = 0.2 * t**0.6
    spins = np.array([chain_samples(instance, value, 400_000, rng) for value in beta])
    strongest = np.abs(instance.weights).argmax()
    members = (spins[..., strongest] == 1) & (
        spins[..., strongest + 1] == np.sign(instance.weights[strongest])
    )
    measured, predicted = holland_sides(members, total_energy(instance, spins), beta, t)
    assert predicted.min() > 0.003
    # A central difference of shares near 0.4 has a standard error of 0.00055.
    np.testing.assert_allclose(measured[1:-1], predicted[1:-1], rtol=0, atol=4 * 0.00055)
