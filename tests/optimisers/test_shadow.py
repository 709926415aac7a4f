"""`gibbsga anneal`: its annealer, and the command around it."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from gibbsga.models.generators import generate_instance
from gibbsga.optimisers.shadow import Shadow
from support import cli, every_configuration, gibbs_weights, small_sweep, stored, total_energy

pytestmark = pytest.mark.usefixtures("tables_only")


def shadow(**keys):
    return Shadow(kind="shadow", generations=100, sigma=1, p_c=0, p_m=0, **keys)


def statistics(instance, beta, proposals, recorded, seeds):
    engine = shadow(beta0=beta, xi=0).engine(instance, {"population": proposals}, recorded, False)
    for seed in seeds:
        list(engine.run(seed))
        assert engine.best_energy == instance.integer_energy(engine.best_spins())
        yield instance.total(engine.records.statistics[:, :2])


@pytest.mark.parametrize("kind", ["chain", "sk"])
@pytest.mark.parametrize("beta", [-0.4, 1.2])
def test_at_a_fixed_temperature_it_samples_gibbs(kind, beta):
    instance = generate_instance(kind, (10,), j=2.0)
    levels = total_energy(instance, every_configuration(10))
    [records] = statistics(instance, beta / 2, 20_000, np.arange(1, 101), [1])
    means = records[:, 0]
    assert abs(means.mean() - gibbs_weights(levels, beta / 2) @ levels) < 4 * means.std() / 10
    assert records[:, 1].min() >= levels.min() - 1e-9


def test_a_generation_is_m_proposals_at_random_sites():
    """At β = 0 every proposal is taken, and a bond keeps its sign with probability 1 − 2/n."""
    runs = statistics(generate_instance("chain", (50,)), 0, 20, np.array([0, 2]), range(4000))
    start, after = np.transpose([records[:, 0] for records in runs])
    expected = np.mean((1 - 4 / 50) ** np.arange(21, 41))
    assert start @ after / (start @ start) == pytest.approx(expected, abs=4 / 4000**0.5)


def test_each_run_is_annealed_under_its_own_schedule(folder):
    assert cli("anneal", folder).exit_code == 0
    runs, annealed = stored(folder), xr.open_zarr(folder / "anneal.zarr")
    np.testing.assert_allclose(annealed["beta"][..., 1:], runs["beta"][..., 1:])
    np.testing.assert_array_equal(annealed["evaluations"][..., -1], 1 + 20 * 200)
    keys = ["model", "sigma", "p_c", "p_m", "generation"]
    table = pd.read_csv(folder / "anneal.csv").set_index(keys).to_xarray()
    summary = xr.open_zarr(folder / "summary.zarr")
    np.testing.assert_allclose(table["residual_ga"], summary["residual_curve"])
    expected = (annealed["energy_mean"] - runs["ground_energy"]).mean(["disorder", "seed"])
    np.testing.assert_allclose(table["residual_annealing"], expected)
    # Near equilibrium, the annealer has the GA's energy by construction.
    assert abs(table["difference"].sel(generation=slice(50, None)).mean()) < 0.02

    assert cli("anneal", folder, "--beta0", 0.1).exit_code == 2
    assert cli("anneal", folder, "--beta0", "nan", "--xi", 1).exit_code == 2
    assert cli("anneal", folder, "--beta0", 0.1, "--xi", 0.5).exit_code == 0
    table = pd.read_csv(folder / "anneal-beta0.1-xi0.5.csv").query("generation == 100")
    np.testing.assert_allclose(table["beta"], 1)


def test_annealing_follows_an_extension_and_leaves_no_stale_table(folder, tmp_path):
    gibbsga.run(small_sweep(seeds=1), tmp_path / "grown")
    assert cli("anneal", tmp_path / "grown").exit_code == 0
    gibbsga.run(small_sweep(), tmp_path / "grown")
    assert not (tmp_path / "grown" / "anneal.csv").exists()
    for each in (folder, tmp_path / "grown"):
        assert cli("anneal", each).exit_code == 0
    assert (tmp_path / "grown" / "anneal.csv").read_text() == (folder / "anneal.csv").read_text()


def test_annealing_of_other_runs_is_never_reused(tmp_path, caplog):
    def sweep(j):
        models = {"c": {"kind": "chain", "n": 30, "j": j}}
        return small_sweep(ga={"sigma": 2, "p_m": 0.02}, models=models)

    gibbsga.run(sweep(1), tmp_path)
    assert cli("anneal", tmp_path).exit_code == 0
    before = pd.read_csv(tmp_path / "anneal.csv")
    shutil.rmtree(tmp_path / "runs.zarr")
    gibbsga.run(sweep(3), tmp_path)
    assert "older than the runs" in caplog.text
    assert cli("anneal", tmp_path).exit_code == 0
    after = pd.read_csv(tmp_path / "anneal.csv")
    np.testing.assert_allclose(after["residual_annealing"], 3 * before["residual_annealing"])
    assert (tmp_path / "anneal-kept-1.zarr").exists()
