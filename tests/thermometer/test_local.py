"""The pseudo-likelihood thermometer, against SciPy's root of the same equation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from gibbsga.models.energy.descent import quench_energy
from gibbsga.models.generators import generate_instance
from gibbsga.models.genomes import pack
from gibbsga.thermometer.local import local_beta
from support import plain_descent, random_graph

instances = st.one_of(
    st.builds(
        generate_instance, st.sampled_from(["chain", "sk"]), st.sampled_from([(9,), (64,), (130,)])
    ),
    st.builds(generate_instance, st.just("lattice"), st.just((9, 9)), couplings=st.just("bimodal")),
    st.builds(
        random_graph, st.just(150), st.just(200), st.just(0), st.sampled_from([None, 2**31 - 999])
    ),
)


def slow_local_beta(instance, spins):
    x = (spins * (spins @ instance.matrix.toarray() + instance.fields)).ravel() * instance.unit
    if x.min() >= 0 or x.max() <= 0:
        return np.sign(x.sum()) * np.inf
    reach = 1e4 / instance.energy_scale
    return optimize.brentq(lambda beta: x @ (1 - np.tanh(beta * x)), -reach, reach, xtol=1e-30)


@settings(max_examples=40)
@given(instances, st.integers(0, 99))
def test_local_beta_is_the_root(instance, seed):
    rng = np.random.default_rng(seed)
    minima = rng.choice([-1, 1], (3, instance.n))
    for spins in minima:
        plain_descent(instance, spins)
    staggered = minima * (-1) ** np.arange(instance.n)  # a chain's maxima
    noise = [rng.choice([-1, 1], minima.shape, p=[p, 1 - p]) for p in (0.01, 0.5, 0, 0.1, 0.005)]
    samples = [*(minima * each for each in noise), staggered, staggered * noise[3]]
    found = local_beta(instance, np.array([pack(spins) for spins in samples]))
    expected = [slow_local_beta(instance, spins) for spins in samples]
    assert found[2] == np.inf
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5 / instance.energy_scale)


def test_the_quench_is_the_mean_of_plain_descents():
    instance, rng = generate_instance("sk", (40,)), np.random.default_rng(0)
    minima = rng.choice([-1, 1], (256, 40))
    for spins in minima:
        plain_descent(instance, spins)
    energies = instance.integer_energy(minima)
    assert quench_energy(instance) == pytest.approx(
        energies.mean(), abs=4 * energies.std() / 128**0.5
    )
