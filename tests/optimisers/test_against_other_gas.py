"""Whole runs agree with GAs that share no code with ours."""

import numpy as np
import pytest

from gibbsga.compiled.seeds import seed_from
from gibbsga.models.generators import generate_instance
from gibbsga.optimisers.ga.engine import GaEngine
from gibbsga.optimisers.ga.parameters import Parameters
from support import plain_descent, reference, total_energy

KEYS = ["kind", "n", "j0", "population", "sigma", "p_c", "p_m", "runs"]
CASES = [
    pytest.param(selection, rows, id=f"{name}-{'-'.join(map(str, key))}")
    for name, selection in (
        ("ga_energy", "tournament"),
        ("deap_energy", "tournament-with-replacement"),
    )
    for key, rows in reference(name).groupby(KEYS)
]


def mean_energies(instances, setting, generations):
    curves = []
    for seed, instance in enumerate(instances):
        engine = GaEngine(instance, setting, np.asarray(generations))
        list(engine.run(seed_from(seed)))
        curves.append(instance.per_spin(engine.records.statistics[:, 0]))
    return mean_and_error(curves)


def mean_and_error(curves):
    return np.mean(curves, axis=0), np.std(curves, axis=0, ddof=1) / np.sqrt(len(curves))


@pytest.mark.parametrize(("selection", "rows"), CASES)
def test_reference_energies(selection, rows):
    kind, n, j0, population, sigma, p_c, p_m, runs = rows[KEYS].iloc[0].tolist()
    setting = Parameters(
        population=int(population), sigma=int(sigma), p_c=p_c, p_m=p_m, selection=selection
    )
    instances = (generate_instance(kind, (int(n),), j0=j0, disorder=at) for at in range(2 * runs))
    mean, error = mean_energies(instances, setting, rows["generation"].to_numpy().copy())
    assert (np.abs(mean - rows["energy_mean"]) < 4 * np.hypot(error, rows["standard_error"])).all()


def obvious_ga(instance, setting, generations, rng):
    """The definition of a generation, word for word."""
    size, n = setting.population, instance.n
    population = rng.choice([-1, 1], (size, n))
    for t in range(1, generations + 1):
        energies = total_energy(instance, population)
        elite = population[np.lexsort((rng.random(size), energies))[: setting.elite]]
        count = size - setting.elite
        if setting.selection == "boltzmann":
            beta_s = setting.beta_s * t**setting.beta_s_exponent
            weights = np.exp(-beta_s * (energies - energies.min()) / instance.energy_scale)
            children = population[rng.choice(size, count, p=weights / weights.sum())]
        else:
            entrants = rng.random((count, size)).argsort(axis=1)[:, : setting.sigma]
            children = population[entrants[range(count), energies[entrants].argmin(axis=1)]]
        for first in range(0, count - 1, 2):
            if rng.random() < setting.p_c:
                cuts = rng.permutation(n - 1)[: 1 + (setting.crossover == "two-point")] + 1
                swapped = (np.arange(n)[:, None] >= cuts).sum(axis=1) == 1
                swapped = rng.random(n) < 0.5 if setting.crossover == "uniform" else swapped
                children[first : first + 2, swapped] = children[first : first + 2, swapped][::-1]
        children[rng.random(children.shape) < setting.p_m * t**setting.p_m_exponent] *= -1
        for child in children if setting.local_search else ():
            plain_descent(instance, child)
        population = np.concatenate([elite, children])
        yield total_energy(instance, population).mean() / n


@pytest.mark.parametrize(
    "keys",
    [
        {"sigma": 2, "elite": 2, "crossover": "uniform", "p_m": 0.05},
        {"sigma": 6, "crossover": "two-point", "p_m": 0.02},
        {"selection": "boltzmann", "beta_s": 0.4, "elite": 1, "p_m": 0.02},
        {"sigma": 3, "p_m": 0.4, "p_m_exponent": -1.5},
        {"sigma": 3, "p_m": 0.005, "p_m_exponent": 2.5},
        {"selection": "boltzmann", "beta_s": 0.01, "beta_s_exponent": 2.0, "p_m": 0.05},
        {"sigma": 2, "elite": 1, "p_m": 0.2, "local_search": True},
    ],
)
@pytest.mark.slow
def test_other_operators_agree_with_an_obvious_ga(keys):
    instance, setting = (
        generate_instance("lattice", (5, 5), j=2.0),
        Parameters(population=9, p_c=0.7, **keys),
    )
    rng = np.random.default_rng(0)
    expected, doubt = mean_and_error(
        [
            list(obvious_ga(instance, setting, 10, rng))
            for _ in range(100 if setting.local_search else 600)
        ]
    )
    mean, error = mean_energies([instance] * 3000, setting, range(1, 11))
    assert (np.abs(mean - expected) < 4 * np.hypot(error, doubt)).all()
