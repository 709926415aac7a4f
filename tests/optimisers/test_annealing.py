"""Annealing and population annealing, against enumeration and closed forms."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gibbsga
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.generators import generate_instance
from gibbsga.optimisers.annealing import keys
from gibbsga.optimisers.annealing.keys import Annealing
from support import assert_distributed, every_configuration, gibbs_weights, random_graph

SMALL = {
    "fields": random_graph(6, 12, 0),
    "32 bits": random_graph(6, 12, 0, 2**31 - 1000),
    "degenerate": generate_instance("chain", (6,), couplings="bimodal"),
}


@pytest.fixture(params=[False, True], ids=["singly", "in lanes"])
def route(request, monkeypatch):
    """Small instances are all dense, so the route is imposed."""
    monkeypatch.setattr(keys, "_in_lanes", lambda *_: request.param)
    monkeypatch.setattr("gibbsga.models.sizes.Size.is_dense", False)


def annealer(instance, generations, recorded=None, **table):
    """On a copy of the instance, whose graph has not been built for another route."""
    optimiser = Annealing(kind="annealing", generations=generations, **table)
    recorded = np.array(recorded or range(generations + 1))
    return optimiser.engine(copy.copy(instance), next(optimiser.settings()), recorded, True)


def numbers(spins):
    """Each configuration's place in `every_configuration`."""
    return (spins < 0) @ 2 ** np.arange(spins.shape[-1])[::-1]


def exact_weights(instance, beta):
    levels = instance.total(instance.integer_energy(every_configuration(instance.n)))
    return gibbs_weights(levels, beta / instance.energy_scale)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("beta", [0.05, 1.0])
def test_at_a_fixed_temperature_walkers_sample_gibbs(name, beta):
    engine = annealer(
        SMALL[name], 150, [150], schedule="power", beta0=beta, xi=0, population=20_000
    )
    list(engine.run(1))
    counts = np.bincount(numbers(engine.populations()[0]), minlength=64)
    assert_distributed(counts, exact_weights(SMALL[name], beta))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("resample", [True, False])
def test_resampling_keeps_a_fast_cooling_population_gibbsian(resample):
    """Three sweeps to β = 2 leave plain annealing far behind, which shows what this can detect."""
    instance, table = SMALL["fields"], {"schedule": "linear", "beta0": 0.5, "beta_final": 2}
    engine = annealer(instance, 3, [3], population=4000, resample=resample, **table)
    shares = []
    for seed in range(100):
        list(engine.run(seed_from(seed)))
        shares.append(np.bincount(numbers(engine.populations()[0]), minlength=64) / 4000)
    expected = exact_weights(instance, 2)
    common = expected > 1e-3
    errors = np.std(shares, axis=0, ddof=1)[common] / 10
    gaps = np.abs(np.mean(shares, axis=0) - expected)[common] / errors
    assert (gaps.max() < 4.5) == resample


@settings(max_examples=60)
@given(
    st.one_of(
        st.builds(
            generate_instance,
            st.sampled_from(["chain", "sk"]),
            st.sampled_from([(2,), (65,), (200,)]),
        ),
        st.builds(generate_instance, st.just("lattice"), st.sampled_from([(9, 9), (6, 6, 7)])),
        st.builds(
            random_graph,
            st.just(300),
            st.sampled_from([300, 9000]),
            st.just(0),
            st.sampled_from([None, 2**31 - 1000]),
        ),
    ),
    st.sampled_from([2, 7, 8, 64, 70]),
    st.booleans(),
)
def test_energies_best_and_work_follow_their_definitions(instance, population, resample):
    table = {"schedule": "linear", "beta0": 0, "beta_final": 3, "resample": resample}
    engine = annealer(instance, 6, population=population, **table)
    first = np.concatenate([means.copy() for means in engine.run(5)])
    means = np.concatenate([means.copy() for means in engine.run(5)])  # on used scratch
    expected = np.array([instance.integer_energy(spins) for spins in engine.populations()])
    np.testing.assert_array_equal(engine.records.energies, expected)
    np.testing.assert_array_equal([first, means], [expected.sum(axis=1) / population] * 2)
    assert engine.best_energy == expected.min() == instance.integer_energy(engine.best_spins())
    work = population * (1 + instance.n * np.arange(7))
    np.testing.assert_array_equal(engine.records.statistics[:, -1], work)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"schedule": "power", "beta0": 0.5, "xi": 2}, [0, 0.5, 2, 4.5]),
        ({"schedule": "logarithmic", "beta0": 0.5}, [0, 0.5, np.log2(3) / 2, 1]),
        ({"schedule": "linear", "beta0": 1, "beta_final": 4}, [0, 1, 2.5, 4]),
        ({"schedule": "geometric", "beta0": 1, "beta_final": 4}, [0, 1, 2, 4]),
    ],
)
def test_schedules(table, expected):
    optimiser = Annealing(kind="annealing", generations=3, **table)
    np.testing.assert_allclose(optimiser.betas(next(optimiser.settings()), np.arange(4)), expected)


@pytest.mark.parametrize(
    "model", [{"kind": "chain", "n": 200, "j": 3}, {"kind": "sk", "n": 20}], ids=["chain", "sk"]
)
def test_both_thermometers_read_population_annealings_schedule(model):
    table = {"schedule": "linear", "beta0": 0, "beta_final": 1.5, "population": 500}
    optimisers = {"pa": {"kind": "annealing", "resample": True, **table}}
    sweep = {"generations": 100, "disorders": 4, "seeds": 16, "models": {"m": model}}
    summary = gibbsga.reduce(gibbsga.run(sweep | {"optimisers": optimisers}))
    later = summary.squeeze("model").sel(generation=slice(20, None))
    schedule = 1.5 * (later["generation"] - 1) / 99 / later["energy_scale"]
    for name in ("beta_matched", "beta_local"):
        np.testing.assert_allclose(later[name], schedule, rtol=0.03)
