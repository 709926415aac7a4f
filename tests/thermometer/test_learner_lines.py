"""The learner on a history that is given by a few points."""

import math

import numpy as np
import pytest
from scipy import integrate, interpolate

from gibbsga.thermometer.learner import Learner
from gibbsga.thermometer.limits import limit_curve

CURVE = limit_curve("chain", 0.0, 1.0)


def test_without_gaps_it_is_the_learner_of_a_sweep_to_the_bit():
    learner, t = Learner(CURVE, 10.0, 1.0, 1.0), np.arange(200)
    energies = np.random.default_rng(0).uniform(-0.85, 0.85, len(t))
    np.testing.assert_array_equal(learner.follow_line(t, energies), learner.follow([energies], t))


@pytest.mark.parametrize("rate", [1e-4, 0.02, 1.0, 300.0])
def test_strides_agree_with_going_through_every_generation(rate):
    learner, rng = Learner(CURVE, 10.0, rate, 1.0), np.random.default_rng(1)
    t = np.cumsum([0, *np.rint(10 ** rng.uniform(0, 4, 60)).astype(np.int64)])
    energies = rng.uniform(-0.797, 0.5, len(t))
    slow = learner.follow([np.interp(np.arange(t[-1] + 1), t, energies)], t)
    np.testing.assert_allclose(learner.follow_line(t, energies), slow, rtol=2e-4, atol=3e-5)


def test_a_slow_learner_over_10_to_the_15_generations_matches_a_stiff_solver():
    t, energies, rate = np.array([0, 1, 3, 10]) * 10**14, np.array([0, -0.6, -0.3, -0.75]), 2e-14
    gibbs = interpolate.CubicHermiteSpline(*CURVE)
    solution = integrate.solve_ivp(
        lambda time, beta: gibbs(beta) - np.interp(time, rate * t, energies),
        (0, rate * t[-1]),
        [0.1],
        t_eval=rate * t,
        rtol=1e-9,
    )
    learned = Learner(CURVE, 10.0, rate, 1.0).follow_line(t, energies)
    np.testing.assert_allclose(learned, solution.y[0], rtol=1e-4)


def test_in_the_ground_state_the_learners_own_exponent_holds_across_a_gap():
    ground = np.full(2, -math.sqrt(2 / math.pi))
    beta = Learner(CURVE, 10.0, 1.0, 1.0).follow_line(np.array([0, 10**9]), ground)
    assert beta[-1] == pytest.approx(0.984e9 ** (1 / 3), rel=2e-3)
