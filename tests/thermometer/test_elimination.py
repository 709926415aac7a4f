"""Exact elimination, against sums over every state, transfer matrices and a closed form."""

import numpy as np
import pytest

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.thermometer.curve import chain_curve
from gibbsga.thermometer.elimination import (
    eliminated_curve,
    eliminated_ground_state,
    plan_elimination,
)
from gibbsga.thermometer.survey import survey
from solvable import energy_at, exact_answers, shuffled, strip
from support import every_configuration, gibbs_weights, total_energy

BETAS = np.array([-3, -0.2, 0.0, 0.4, 1.1, 2.5, 6])


@pytest.mark.parametrize("seed", range(12))
def test_elimination_matches_a_sum_over_states(seed):
    """From graphs in pieces to nearly complete ones, with ties and without, and with fields."""
    rng, n = np.random.default_rng(seed), 9
    pairs = rng.permutation(np.transpose(np.triu_indices(n, 1)))[: 3 + 2 * seed].T
    couplings = rng.normal(size=pairs.shape[1])
    fields = rng.normal(size=n) * (seed % 3 == 0)
    instance = make_instance(
        *pairs, np.sign(couplings) if seed % 2 else couplings, fields, offset=3
    )
    energies = total_energy(instance, every_configuration(n))
    plan = plan_elimination(instance)
    ground = instance.integer_energy(eliminated_ground_state(instance, plan, lambda: None))
    assert instance.total(ground) == pytest.approx(energies.min(), abs=1e-12)
    curve = eliminated_curve(instance, plan, ground, lambda: None)
    expected = [gibbs_weights(energies, beta) @ energies / n for beta in BETAS]
    np.testing.assert_allclose(energy_at(curve, BETAS), expected, rtol=0, atol=1e-6)
    assert curve.energy[0] == pytest.approx(energies.max() / n)


def test_a_chain_with_shuffled_labels_is_still_exact():
    chain = generate_instance("chain", (300,))
    found = survey(shuffled(chain, np.random.default_rng(0)), with_curve=True)
    assert (found.exact, found.curve_error, found.curve_beta_max) == (True, 0, np.inf)
    assert found.energy == survey(chain, False).energy
    np.testing.assert_allclose(found.curve.energy, chain_curve(chain).energy, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("width", "has_exact_curve"), [(3, True), (7, False)])
def test_a_strip_has_a_proven_ground_state(width, has_exact_curve):
    rng = np.random.default_rng(width)
    instance = strip(width, 30, rng, field=0.5)
    ground, energy = exact_answers(instance, BETAS[2:-1])
    found = survey(shuffled(instance, rng), with_curve=True)
    assert found.exact
    assert instance.per_spin(found.energy) == pytest.approx(ground, abs=1e-12)
    assert (found.curve_error == 0) == has_exact_curve
    assert np.abs(energy_at(found.curve, BETAS[2:-1]) - energy).max() < 1e-6 + 2 * found.curve_error


@pytest.mark.parametrize(("kind", "shape"), [("sk", (23,)), ("lattice", (16, 16))])
def test_wide_graphs_are_left_to_the_search(kind, shape):
    assert plan_elimination(generate_instance(kind, shape)) is None
