"""Incremental energies equal a full recomputation, by every route."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gibbsga.models.generators import generate_instance
from gibbsga.optimisers.ga import engine
from gibbsga.optimisers.ga.costs import Costs
from gibbsga.optimisers.ga.engine import GaEngine
from gibbsga.optimisers.ga.parameters import Parameters
from support import plain_descent, random_graph, total_energy

ALWAYS_INCREMENTAL, ALWAYS_AFRESH = Costs(0.0, 0.0, 1.0), Costs(0.0, 0.0, -1.0)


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
    return Parameters(
        population=size,
        selection=selection,
        p_c=draw(st.sampled_from([0.0, 0.4, 1.0])),
        p_m=draw(st.sampled_from([0.0, 0.002, 0.03, 0.1, 0.5, 0.9, 1.0])),
        elite=draw(st.sampled_from([0, 0, 1, size - 1])),
        crossover=draw(st.sampled_from(["one-point", "two-point", "uniform"])),
        **pressure,
    )


def evolved(instance, setting, costs=None, generations=8):
    with pytest.MonkeyPatch.context() as patch:
        if costs is not None:
            patch.setattr(engine, "energy_costs", lambda *_: costs)
        ga = GaEngine(instance, setting, np.arange(generations + 1), keep_populations=True)
    means = np.concatenate([block.copy() for block in ga.run(1)])
    return ga, means


@settings(max_examples=400)
@given(instances, ga_settings())
@example(generate_instance("chain", (2,)), Parameters(sigma=1, p_c=1.0, p_m=1.0, population=3))
@example(generate_instance("chain", (63,)), Parameters(sigma=7, p_c=1.0, p_m=0.0, population=7))
@example(generate_instance("sk", (64,)), Parameters(sigma=1, p_c=0.0, p_m=1.0, population=7))
@example(generate_instance("sk", (65,)), Parameters(sigma=7, p_c=1.0, p_m=0.01, population=7))
@example(
    generate_instance("chain", (70_000,), j0=9.0),
    Parameters(sigma=2, p_c=1.0, p_m=0.001, population=4),
)
def test_every_route_gives_the_recomputed_energies(instance, setting):
    if setting.crossover == "two-point" and instance.n < 3:
        return
    expected = None
    for costs in (ALWAYS_INCREMENTAL, ALWAYS_AFRESH, None):
        ga, means = evolved(instance, setting, costs)
        if expected is None:
            populations = ga.populations()
            expected = np.array([instance.integer_energy(spins) for spins in populations])
        np.testing.assert_array_equal(ga.populations(), populations)
        np.testing.assert_array_equal(ga.records.energies, expected)
        np.testing.assert_array_equal(means, expected.sum(axis=1) / setting.population)
        assert ga.best_energy == expected.min() == instance.integer_energy(ga.best_spins())


@pytest.mark.parametrize("n", [5, 64, 130, 600])
def test_recorded_statistics_follow_their_definitions(n):
    ga, _ = evolved(
        generate_instance("sk", (n,)), Parameters(sigma=2, p_c=0.5, p_m=0.02, population=9)
    )
    spins, energies = ga.populations(), ga.records.energies
    distances = (spins[:, :, None] != spins[:, None, :]).sum(axis=(1, 2, 3)) / (9 * 8)
    lowest = energies.min(axis=1)
    expected = energies.mean(axis=1), lowest, energies.var(axis=1, ddof=1), distances
    expected += np.minimum.accumulate(lowest), 9 * np.arange(1, 10)
    np.testing.assert_allclose(ga.records.statistics.T, expected, rtol=1e-12)


def test_the_length_of_blocks_changes_nothing(monkeypatch):
    arguments = generate_instance("sk", (50,)), Parameters(sigma=2, p_c=0.5, p_m=0.01), None, 100
    _, whole = evolved(*arguments)
    monkeypatch.setattr("gibbsga.optimisers.engine._LONGEST_BLOCK", 7)
    np.testing.assert_array_equal(evolved(*arguments)[1], whole)


@pytest.mark.parametrize(
    "instance",
    [generate_instance("sk", (n,)) for n in (200, 513, 1100)] + [random_graph(300, 20_000, 0)],
    ids=lambda instance: instance.n,
)
@pytest.mark.parametrize("crossover", ["one-point", "uniform"])
@pytest.mark.parametrize(("costs", "mutations"), [(ALWAYS_INCREMENTAL, 0.3), (ALWAYS_AFRESH, 3)])
def test_a_converged_dense_population_has_the_recomputed_energies(
    instance, crossover, costs, mutations
):
    """Once members are alike, flips and whole energies are priced against their consensus."""
    p_m = mutations / instance.n
    setting = Parameters(sigma=4, p_c=0.5, p_m=p_m, population=12, crossover=crossover)
    ga, _ = evolved(instance, setting, costs, generations=100)
    assert ga._arguments[0].scratch.by_consensus[int(costs is ALWAYS_AFRESH)]
    expected = total_energy(instance, ga.populations())
    np.testing.assert_array_equal(np.rint(expected / instance.unit), ga.records.energies)


@settings(max_examples=60)
@given(instances, st.sampled_from([0.0, 1.0]))
def test_local_search_is_the_plain_descent_and_counts_its_work(instance, p_m):
    """The best member is the only parent, and mutation leaves it or turns it over."""
    setting = Parameters(sigma=3, p_c=0.0, p_m=p_m, population=3, elite=1, local_search=True)
    ga, _ = evolved(instance, setting, generations=2)
    populations, work = ga.populations(), 3
    for t in (1, 2):
        child = populations[t, 0] * np.int64(1 - 2 * p_m)
        if (ga.records.energies[t - 1] == ga.records.energies[t, 0]).sum() > 1 and t == 1:
            return  # a tie leaves the parent open
        if t == 2 and ga.records.energies[1, 0] == ga.records.energies[1, 1]:
            return
        work += 2 * (1 + plain_descent(instance, child))
        np.testing.assert_array_equal(populations[t, 1:], [child, child])
        np.testing.assert_array_equal(
            ga.records.energies[t], instance.integer_energy(populations[t])
        )
        assert ga.records.statistics[t, -1] == work
