"""Windows, plateaus and the tests of a Gibbs sample, on real runs whose answer is known."""

import itertools

import numpy as np
import pytest
import xarray as xr
from scipy import optimize

import gibbsga
from gibbsga.analysis import findings

PASSES = "behave there as a Gibbs sample"


def run(model, generations, disorders=16, seeds=2, **optimiser):
    sweep = {"generations": generations, "disorders": disorders, "seeds": seeds}
    optimisers = {"optimisers": {"own": optimiser}} if "kind" in optimiser else {"ga": optimiser}
    return gibbsga.run(sweep | optimisers | {"models": {"model": model}}, workers=1)


def chain(n):
    return {"kind": "chain", "n": n}


@pytest.fixture(scope="module")
def chain_runs():
    """The weaker mutation gives an S-shaped curve, and ends trapped."""
    return run(chain(500), 10_000, sigma=4, p_c=1.0, p_m=[0.0001, 0.02])


@pytest.mark.parametrize(("population", "beta_s"), [(10, 0.02), (10, 0.05), (20, 0.02)])
def test_a_gibbsian_ga_reads_its_predicted_beta_on_both_thermometers(population, beta_s):
    """With rare mutation, Boltzmann selection samples β = 2(M − 1) β_s in the diffusion limit."""
    setting = {"population": population, "beta_s": beta_s, "p_m": 0.001 / population}
    runs = run(chain(100), 100_000, 8, 8, selection="boltzmann", p_c=0, **setting)
    row = gibbsga.reduce(runs).squeeze()
    late = row[["beta_matched", "beta_local", "variance_ratio"]].sel(generation=slice(30_000, None))
    for name in ("beta_matched", "beta_local"):
        assert late[name].mean().item() == pytest.approx(2 * (population - 1) * beta_s, rel=0.1)
    assert (row["t_gibbs"], row["parted"]) == (100_000, False)
    assert row["gibbs_variance_ratio_low"] < 1 < row["gibbs_variance_ratio_high"]
    assert late["variance_ratio"].max() < 0.1  # each population alone is inbred
    assert PASSES in findings.gibbsianity(row)


def test_population_annealing_is_gibbsian_and_is_not_told_to_run_longer():
    schedule = {"schedule": "linear", "beta0": 0, "beta_final": 1.5}
    runs = run(chain(100), 100, kind="annealing", population=32, resample=True, **schedule)
    row = gibbsga.reduce(runs).squeeze()
    assert (row["t_gibbs"], row["still_cooling"]) == (100, True)
    assert row["temperature_final"].item() == pytest.approx(1 / 1.5, rel=0.05)
    assert PASSES in findings.gibbsianity(row)
    unproven = findings.gibbsianity(row.assign(t_gibbs_low=4))  # only noise keeps them together
    assert PASSES not in unproven
    assert "cannot show whether the thermometers agree" in unproven
    assert "end of its schedule" in row["xi_note"].item()
    assert "generations" not in " ".join([row["xi_note"].item(), *findings.warnings(row)])


def test_a_hot_annealers_noise_is_no_plateau_that_widens_its_interval():
    schedule = {"schedule": "power", "beta0": 0.05, "xi": 0.2}
    row = gibbsga.reduce(run(chain(1000), 2000, seeds=1, kind="annealing", **schedule)).squeeze()
    assert 0.15 < row["xi_low"] < row["xi_high"] < 0.25


def test_a_trapped_ga_is_no_gibbs_sample(chain_runs):
    row = gibbsga.reduce(chain_runs.sel(p_m=0.0001)).squeeze()
    assert row["parted"]
    assert 0 < row["t_gibbs_high"] < row["t_plateau"]
    assert row["beta_local"][-1] > 3 * row["beta_matched"][-1]
    assert PASSES not in findings.gibbsianity(row)


def test_clones_are_no_gibbs_sample_though_the_thermometers_agree():
    runs = run(chain(100), 100, seeds=4, population=20, sigma=20, p_c=0, p_m=0)
    row = gibbsga.reduce(runs).squeeze()
    assert (row["t_gibbs"], row["variance_ratio"][-1]) == (100, 0)
    assert row["gibbs_variance_ratio_high"] < 0.6
    assert "no Gibbs sample" in findings.gibbsianity(row)


def test_the_ensembles_variance_ratio_is_its_definition(chain_runs):
    runs = chain_runs.sel(p_m=0.02, generation=[10, 100, 10_000]).squeeze()
    within, means = runs["energy_variance"], runs["energy_mean"]
    total = (1 - 1 / 100) * within.mean("seed") + 500 * means.var("seed", ddof=1)
    expected = total.mean("disorder") / (within / runs["variance_ratio"]).mean(["disorder", "seed"])
    found = gibbsga.reduce(chain_runs.sel(p_m=0.02))["ensemble_variance_ratio"].squeeze()
    np.testing.assert_allclose(found.sel(generation=runs["generation"]), expected, rtol=0.01)


def test_a_cut_changes_no_fit_once_a_row_has_levelled_off(chain_runs):
    fits = ["xi", "xi_low", "xi_high", "t_min", "t_max", "verdict", "residual_exponent"]
    whole, states = gibbsga.reduce(chain_runs)[fits], set()
    for last in (100, 300, 1000, 2000, 3000, 5000, 8000):
        cut = gibbsga.reduce(chain_runs.sel(generation=slice(last)))
        assert (cut["plateau"] != cut["still_cooling"]).all()
        xr.testing.assert_equal(cut[fits].where(cut["plateau"]), whole.where(cut["plateau"]))
        states |= set(cut["plateau"].sel(p_m=0.0001).values.flat)
    assert states == {False, True}


def test_few_samples_of_a_curved_setting_make_no_power_law(chain_runs):
    runs = chain_runs.sel(p_m=0.0001)
    assert gibbsga.reduce(runs)["verdict"].item() == "curved"
    pairs = xr.DataArray(list(itertools.combinations(range(12), 2)), dims=("trial", "disorder"))
    verdicts = gibbsga.reduce(runs.drop_vars("disorder").isel(disorder=pairs))["verdict"]
    assert (verdicts == "power-law").mean() <= 0.05
    assert not (verdicts == "no-growth").any()


def test_a_plateaus_temperature_is_that_of_the_stationary_state(chain_runs):
    runs = chain_runs.sel(p_m=0.02)
    row = gibbsga.reduce(runs).squeeze()
    stationary = 1 / runs["beta_matched"].sel(generation=slice(3000, None)).mean()
    assert row["temperature_plateau_low"] < stationary < row["temperature_plateau_high"]
    assert row["temperature_plateau"].item() == pytest.approx(stationary.item(), rel=0.02)
    assert not row["cools_on"]


def test_the_final_temperature_is_that_of_the_mean_energy_though_some_runs_are_frozen():
    runs = run(chain(16), 2000, sigma=4, p_c=0.1, p_m=0.0003)
    last = runs.isel(generation=-1)
    assert np.isinf(last["beta_matched"]).any()
    bonds = np.array([np.diag(gibbsga.couplings(runs, "model", k).toarray(), 1) for k in range(16)])
    beta = optimize.brentq(
        lambda beta: (bonds * np.tanh(beta * bonds)).sum() / 16**2 + last["energy_mean"].mean(),
        0.1,
        100,
    )
    row = gibbsga.reduce(runs).squeeze()
    assert row["temperature_final_low"] < 1 / beta < row["temperature_final_high"]
    assert row["temperature_final"].item() == pytest.approx(1 / beta, rel=0.1)
