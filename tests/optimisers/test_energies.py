"""Incremental energies equal a full recomputation, by every route."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.optimisers.ga import engine
from gibbsga.optimisers.ga.engine import Engine
from gibbsga.optimisers.ga.setting import Setting

ALWAYS_INCREMENTAL, ALWAYS_AFRESH = 2**62, -1


def random_graph(n, edges, seed, largest=None):
    """With fields. `largest` makes whole couplings that nearly fill 32 bits."""
    rng = np.random.default_rng(seed)
    pairs = np.unique(np.sort(rng.integers(n, size=(edges, 2))), axis=0)
    first, second = pairs[pairs[:, 0] < pairs[:, 1]].T
    values = rng.normal(size=len(first) + n)
    if largest:
        degree = np.bincount(np.append(first, second), minlength=n).max() + 1
        values = (largest // degree - rng.integers(3, size=len(values))).astype(float)
    return make_instance(first, second, values[n:], values[:n])


sizes = st.sampled_from([2, 3, 63, 64, 65, 128, 200, 513])
seeds = st.integers(0, 1000)
couplings = st.sampled_from(["gaussian", "bimodal"])
instances = st.one_of(
    st.builds(
        lambda kind, n, couplings, j0, seed: generate_instance(
            kind, (n,), j0=j0, couplings=couplings, disorder=seed
        ),
        st.sampled_from(["chain", "sk"]),
        sizes,
        couplings,
        st.sampled_from([0.0, 3.0]),
        seeds,
    ),
    st.builds(
        lambda shape, couplings: generate_instance("lattice", shape, couplings=couplings),
        st.sampled_from([(3,), (70,), (3, 3), (8, 8), (9, 15), (4, 5, 7), (3, 3, 3, 3)]),
        couplings,
    ),
    st.builds(
        lambda n, degree, seed, largest: random_graph(n, n * degree, seed, largest),
        sizes,
        st.sampled_from([1, 40]),
        seeds,
        st.sampled_from([None, 2**31 - 1000]),
    ),
)


@st.composite
def ga_settings(draw):
    size = draw(st.sampled_from([2, 3, 7, 20, 65, 130]))
    selection = draw(st.sampled_from(["tournament", "tournament-with-replacement", "boltzmann"]))
    pressure = (
        {"beta_s": 0.5}
        if selection == "boltzmann"
        else {"sigma": min(draw(st.sampled_from([1, 2, 3, 4, 6, 30, size])), size)}
    )
    return Setting(
        population=size,
        selection=selection,
        p_c=draw(st.sampled_from([0.0, 0.4, 1.0])),
        p_m=draw(st.sampled_from([0.0, 0.002, 0.03, 0.1, 0.5, 0.9, 1.0])),
        elite=draw(st.sampled_from([0, 0, 1, size - 1])),
        crossover=draw(st.sampled_from(["one-point", "two-point", "uniform"])),
        **pressure,
    )


def evolved(instance, setting, most_moved=None, generations=8):
    with pytest.MonkeyPatch.context() as patch:
        if most_moved is not None:
            patch.setattr(engine, "most_moved", lambda *_: most_moved)
        ga = Engine(instance, setting, np.arange(generations + 1), keep_populations=True)
    means = np.concatenate([block.copy() for block in ga.run(0, 0, 0)])
    return ga, means


@settings(max_examples=400)
@given(instances, ga_settings())
@example(generate_instance("chain", (2,)), Setting(sigma=1, p_c=1.0, p_m=1.0, population=3))
@example(generate_instance("chain", (63,)), Setting(sigma=7, p_c=1.0, p_m=0.0, population=7))
@example(generate_instance("sk", (64,)), Setting(sigma=1, p_c=0.0, p_m=1.0, population=7))
@example(generate_instance("sk", (65,)), Setting(sigma=7, p_c=1.0, p_m=0.01, population=7))
@example(
    generate_instance("chain", (70_000,), j0=9.0),
    Setting(sigma=2, p_c=1.0, p_m=0.001, population=4),
)
def test_every_route_gives_the_recomputed_energies(instance, setting):
    if setting.crossover == "two-point" and instance.n < 3:
        return
    expected = None
    for most_moved in (ALWAYS_INCREMENTAL, ALWAYS_AFRESH, None):
        ga, means = evolved(instance, setting, most_moved)
        if expected is None:
            populations = ga.populations()
            expected = np.array([instance.integer_energy(spins) for spins in populations])
        np.testing.assert_array_equal(ga.populations(), populations)
        np.testing.assert_array_equal(ga.kept_energies, expected)
        np.testing.assert_array_equal(means, expected.sum(axis=1) / setting.population)
        assert ga.best_energy == expected.min() == instance.integer_energy(ga.best_spins())


@pytest.mark.parametrize("n", [5, 64, 130])
def test_recorded_statistics_follow_their_definitions(n):
    ga, _ = evolved(
        generate_instance("sk", (n,)), Setting(sigma=2, p_c=0.5, p_m=0.02, population=9)
    )
    spins, energies = ga.populations(), ga.kept_energies
    distances = (spins[:, :, None] != spins[:, None, :]).sum(axis=(1, 2, 3)) / (9 * 8)
    expected = energies.mean(axis=1), energies.min(axis=1), energies.var(axis=1, ddof=1), distances
    np.testing.assert_allclose(ga.statistics.T, expected, rtol=1e-12)


def test_the_length_of_blocks_changes_nothing(monkeypatch):
    arguments = generate_instance("sk", (50,)), Setting(sigma=2, p_c=0.5, p_m=0.01), None, 100
    _, whole = evolved(*arguments)
    monkeypatch.setattr(engine, "_LONGEST_BLOCK", 7)
    np.testing.assert_array_equal(evolved(*arguments)[1], whole)
