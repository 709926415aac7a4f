"""The search's moves, its ground states and its stated errors, against exact answers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import LARGEST_FIELD, make_instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.curve import matched_beta
from gibbsga.thermometer.metropolis import anneal
from gibbsga.thermometer.renormalisation import contract
from gibbsga.thermometer.survey import search, survey
from gibbsga.thermometer.tempering import Tempering
from solvable import (
    energy_at,
    exact_answers,
    kaufman_energy,
    pfaffian_tori,
    planted,
    shuffled,
    strip,
)
from support import slow


def carry_on():
    pass


def torus(side, name):
    return next(case for label, *case in pfaffian_tori(side) if label == name)


@pytest.mark.parametrize("field", [0.0, slow(0.03)])
def test_a_planted_ground_state_that_annealing_misses_is_found(field):
    rng = np.random.default_rng(0)
    instance, ground = planted(40, rng, field)
    instance = shuffled(instance, rng)
    assert instance.total(anneal(instance, 2048, 0, carry_on)[1].min()) > ground
    found = survey(instance, with_curve=False, effort=0.1)
    assert instance.total(found.energy) == ground
    assert found.energy == instance.integer_energy(found.spins)


def test_a_large_lattice_reaches_its_pfaffians_ground_state():
    instance, ground, *_ = torus(32, "bimodal 2")
    found = survey(instance, with_curve=False)
    assert instance.per_spin(found.energy) == pytest.approx(ground, abs=1e-6)
    assert found.agreed


@pytest.mark.parametrize("name", ["gaussian 0", "bimodal 1"])
def test_a_lattice_with_shuffled_labels_matches_its_pfaffians(name):
    instance, ground, beta, energy = torus(16, name)
    found = survey(shuffled(instance, np.random.default_rng(0)), with_curve=True)
    assert instance.per_spin(found.energy) == pytest.approx(ground, abs=1e-4)
    assert found.agreed
    assert np.abs(energy_at(found.curve, beta) - energy).max() < 0.002
    assert found.curve_beta_max > 2


def test_the_ferromagnet_follows_kaufman_through_its_transition():
    beta = np.arange(0.05, 1, 0.01)
    found = survey(generate_instance("lattice", (12, 12), j0=1, j=0), with_curve=True)
    error = np.abs(energy_at(found.curve, beta) - kaufman_energy(12, beta)).max()
    assert error < 2 * found.curve_error < 0.003


@pytest.mark.parametrize("effort", [0.001, 0.004, 0.016])
def test_too_little_effort_shows_in_the_error_and_hides_the_cold_end(effort):
    instance, _, beta, energy = torus(32, "gaussian 0")
    found = survey(instance, True, effort)
    assert not found.agreed
    error = np.abs(energy_at(found.curve, beta) - energy).max()
    assert found.curve_error / 2 < error < 2 * found.curve_error
    read = matched_beta(found.curve, energy)[0]
    misread, shown = np.abs(beta / read - 1) > 0.1, read <= found.curve_beta_max
    assert misread.any()
    assert shown[beta < 0.8].all()
    assert not (misread & shown).any()


def test_a_missed_sparse_ground_state_is_not_called_agreed():
    instance = generate_instance("lattice", (12, 12, 12))
    hasty = survey(instance, False, 0.004)
    assert hasty.energy > survey(instance, False, 0.016).energy
    assert not hasty.agreed


def test_a_missed_dense_ground_state_is_not_called_agreed():
    instance = generate_instance("sk", (1200,))
    effort = 1.5 * costs.FEWEST_WALKS / costs.most_walks(instance.size, 1)
    hasty = survey(instance, False, effort)
    assert hasty.energy > survey(instance, False, 5 * effort).energy
    assert not hasty.agreed


def test_a_large_dense_instance_matches_the_curie_weiss_sum():
    """Hidden signs make a ferromagnet in a field look like a spin glass."""
    n, beta = 170, np.linspace(0, 3, 31)
    first, second = np.triu_indices(n, 1)
    hidden = np.random.default_rng(0).choice([-1.0, 1.0], n)
    instance = make_instance(
        first, second, hidden[first] * hidden[second] / n, 20 * hidden / n, energy_scale=1
    )
    total = np.arange(-n, n + 1, 2)
    levels = -((total**2 - n) / 2 + 20 * total) / n
    log_counts = np.log(special.binom(n, np.arange(n + 1)))
    energy = special.softmax(log_counts - np.outer(beta, levels), axis=1) @ levels / n
    found = survey(instance, with_curve=True)
    assert (found.spins == hidden).all()
    assert np.abs(energy_at(found.curve, beta) - energy).max() < 2 * found.curve_error < 0.006


@pytest.mark.parametrize("rungs", [64, 128])
def test_every_rung_samples_its_own_temperature_with_cluster_moves_in_a_field(rungs):
    instance = strip(4, 25, np.random.default_rng(0), field=0.4)
    beta = np.linspace(0.1, 2, rungs)
    tempering = Tempering(instance, beta * instance.unit, survey(instance, False).spins, carry_on)
    samples = instance.per_spin(tempering.run_until(4096)[..., 1024:])
    batches = samples.reshape(4, rungs, 8, -1).mean(axis=-1)
    errors = batches.mean(axis=(0, 2)) - exact_answers(instance, beta)[1]
    assert (np.abs(errors) < 5 * batches.std(axis=(0, 2), ddof=1) / 32**0.5).all()


@pytest.mark.parametrize(("side", "is_scaled"), [(6, False), (90, True)])
def test_a_contracted_instance_has_the_energies_of_its_domain_flips(side, is_scaled):
    rng = np.random.default_rng(0)
    instance = strip(side, side, rng, field=1.0)
    spins, domains = np.sign(instance.fields).astype(np.int8), np.arange(side * side) % 5
    smaller, signs = contract(instance, spins, domains)
    assert not signs.any()
    assert (smaller.unit > 1) == is_scaled
    assert (abs(smaller.matrix).sum(axis=1) + np.abs(smaller.fields)).max() <= LARGEST_FIELD
    flips = np.array(list(itertools.product([1, -1], repeat=5)), np.int8)
    gaps = instance.integer_energy(spins * flips[:, domains])
    gaps -= smaller.unit * smaller.integer_energy(flips)
    assert np.ptp(gaps) <= 30 * (smaller.unit - 1)


def test_a_graph_in_many_pieces_is_searched_to_its_ground_state():
    rng, n = np.random.default_rng(0), 600
    first, fields = np.arange(0, 200, 2), rng.normal(size=n) * (rng.random(n) < 0.7)
    instance = make_instance(first, first + 1, rng.normal(size=100), fields)
    assert search(instance, False).energy == survey(instance, False).energy


def test_the_result_does_not_depend_on_the_units():
    found, scaled = (survey(generate_instance("lattice", (12, 12), j=j), True) for j in (1, 1000))
    assert (found.spins == scaled.spins).all()
    np.testing.assert_allclose(1000 * found.curve.energy, scaled.curve.energy, atol=1e-6)
    assert found.curve_beta_max == pytest.approx(1000 * scaled.curve_beta_max)


@pytest.mark.parametrize(
    ("kind", "shape"), [("sk", (30,)), ("lattice", (5, 5)), ("lattice", (12, 12))]
)
def test_a_checkpoint_stops_the_work(kind, shape):
    calls = iter(range(20))
    with pytest.raises(StopIteration):
        survey(generate_instance(kind, shape), True, checkpoint=lambda: next(calls))


@pytest.mark.parametrize("penalty", [1, 300])
def test_an_objective_under_a_penalty_is_solved_though_16_bits_lose_it(penalty):
    """Choose 30 of 80 items at the least cost."""
    n, chosen = 80, 30
    prices = np.random.default_rng(0).permutation(n) + 1.0
    first, second = np.triu_indices(n, 1)
    weight = 100.0 * penalty
    fields = 2 * weight * (2 * chosen - n) - prices
    instance = make_instance(first, second, np.full(len(first), -2 * weight), fields)
    found = survey(instance, with_curve=False)
    assert ((found.spins > 0) == (prices <= chosen)).all()
    assert found.agreed


def test_states_that_16_bits_cannot_tell_apart_are_judged_exactly():
    """Fields of one unit choose between a ground state and its mirror image."""
    for disorder in range(8):
        drawn = generate_instance("sk", (300,), disorder=disorder)
        tiny = np.eye(300, dtype=np.int32)[disorder]
        found = survey(replace(drawn, fields=tiny), with_curve=False)
        assert found.energy == survey(drawn, with_curve=False).energy - 1
