"""What a run depends on, and the Python functions around it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from gibbsga.execution import tasks
from gibbsga.schema import RUN_VARIABLES
from gibbsga.store.chunks import Chunks
from gibbsga.thermometer.survey import Survey
from support import cli, small_sweep, stored, write_toml

SETTING = {"sigma": 3, "p_c": 0.5, "p_m": 0.02}


@pytest.mark.parametrize(("kind", "n"), [("chain", 70), ("sk", 24)])
def test_a_run_is_the_same_alone_as_in_a_sweep_and_on_the_sweeps_instance(finished, kind, n):
    runs = stored(finished)
    alone = gibbsga.simulate(
        kind,
        n=n,
        generations=200,
        population=20,
        disorder=2,
        seed=1,
        keep_populations=True,
        **SETTING,
    )
    for name in (*RUN_VARIABLES, "ground_energy"):
        np.testing.assert_array_equal(
            alone[name], runs.sel(model=kind, disorder=2, seed=1, **SETTING)[name]
        )
    couplings, spins = (
        gibbsga.couplings(runs, kind, disorder=2).toarray(),
        alone["spins"].to_numpy(),
    )
    np.testing.assert_array_equal(couplings, couplings.T)
    energies = -np.einsum("gmi,ij,gmj->gm", spins, couplings, spins) / 2
    np.testing.assert_allclose(alone["energies"], energies, atol=1e-12)
    np.testing.assert_allclose(
        alone["energy_variance"], energies.var(axis=1, ddof=1) / n, atol=1e-12
    )
    best = gibbsga.best_spins(
        xr.open_zarr(finished / "runs.zarr").sel(model=kind), kind, disorder=2
    )
    assert -best @ couplings @ best / 2 / n == pytest.approx(alone["ground_energy"].item())


def test_names_curves_and_neighbours_in_the_grid_do_not_matter(finished):
    models = {"renamed": {"kind": "sk", "n": 24, "gibbs": "limit"}}
    other = gibbsga.run(
        small_sweep(ga={"sigma": [1, 3], "p_c": [0.1, 0.5], "elite": [0]}, models=models)
    )
    ours = stored(finished).sel(model="sk", **SETTING)
    np.testing.assert_array_equal(
        other.sel(model="renamed", elite=0, **SETTING)["energy_mean"], ours["energy_mean"]
    )
    assert len(np.unique(ours["energy_mean"].sel(generation=0))) == 6


def test_variance_ratio_is_one_for_the_random_first_population():
    runs = gibbsga.run(small_sweep(generations=1, seeds=200)).sel(generation=0)
    assert runs["diversity"].mean().item() == pytest.approx(0.5, abs=0.002)
    assert runs["variance_ratio"].mean().item() == pytest.approx(1, abs=0.03)


def test_the_ferromagnetic_chain_reaches_its_ground_state():
    run = gibbsga.simulate(
        "chain", n=12, j0=2, j=0, generations=200_000, sigma=50, p_c=0.5, p_m=0.001
    )
    assert run["ground_energy"] == run["energy_min"][-1] == -2 * 11 / 12
    warm = np.isfinite(run["beta_matched"])
    np.testing.assert_allclose(
        -2 * 11 / 12 * np.tanh(2 * run["beta_matched"][warm]), run["energy_mean"][warm], atol=1e-6
    )
    assert np.isposinf(run["beta_matched"]).any()


def file_sweep(tmp_path, scale=1, **keys):
    rng = np.random.default_rng(0)
    rows = [
        f"{i} {j} {scale * int(rng.integers(-9, 10))!r}\n"
        for i in range(30)
        for j in range(i + 1)
        if (i + j) % 3
    ]
    (tmp_path / "graph").write_text("".join(rows))
    model = {"kind": "file", "path": str(tmp_path / "graph"), "format": "ising"} | keys
    return small_sweep(disorders=1, seeds=4, models={"mine": model})


@pytest.mark.parametrize("scale", [1e5, 0.37])
def test_results_are_in_the_files_units_and_xi_in_none(tmp_path, scale):
    plain, scaled = (gibbsga.run(file_sweep(tmp_path, factor)) for factor in (1, scale))
    np.testing.assert_allclose(scaled["energy_mean"], scale * plain["energy_mean"], rtol=1e-12)
    np.testing.assert_allclose(
        gibbsga.fields(scaled, "mine")[0], scale * gibbsga.fields(plain, "mine")[0]
    )
    summary = gibbsga.reduce(scaled, window=(3, 50))
    np.testing.assert_allclose(
        summary["xi"], gibbsga.reduce(plain, window=(3, 50))["xi"], rtol=1e-6
    )
    assert (summary["disorders"] == 1).all()
    assert (summary["resampled"] == "seeds").all()


@pytest.mark.usefixtures("tables_only")
def test_an_edited_file_is_noticed_and_a_given_ground_energy_is_checked(tmp_path):
    def run(**keys):
        result = cli(
            "run",
            write_toml(tmp_path / "s.toml", file_sweep(tmp_path, **keys)),
            "--out",
            tmp_path / "out",
        )
        return result, pd.read_csv(tmp_path / "out" / "residual.csv")

    found = run()[1]
    ground = round(stored(tmp_path / "out")["ground_energy"].item() * 30)
    assert set(found["ground"]) == {"best-found"}
    result, table = run(ground_energy=ground + 1)
    assert "is wrong" in result.stdout
    assert table["note"].str.contains("ground_energy is wrong").all()
    assert table[["residual", "ground"]].equals(found[["residual", "ground"]])
    result, table = run(ground_energy=ground - 30)
    assert set(table["ground"]) == {"given"}
    np.testing.assert_allclose(table["residual"], found["residual"] + 1)
    assert "Nothing reached" in result.stdout
    assert "is impossible" in run(ground_energy=-99999)[0].stderr
    result = run(scale=2)[0]
    assert (result.exit_code, "edited file" in result.stderr) == (2, True)


@pytest.fixture
def careless_search(monkeypatch):
    def careless(instance, *_):
        spins = np.ones(instance.n, np.int8)
        return Survey(instance.aligned_energy, spins, exact=False, agreed=False)

    monkeypatch.setattr(tasks, "survey", careless)


@pytest.mark.usefixtures("careless_search", "tables_only")
@pytest.mark.parametrize("name", ["best_spins", "best_energy", "ground_energy", "records"])
def test_a_lowered_ground_energy_survives_a_failed_write(tmp_path, name):
    sweep, write = (
        small_sweep(models={"sk": {"kind": "sk", "n": 40, "gibbs": "limit"}}),
        Chunks.write,
    )

    def failing(self, region, values):
        if self.folder.name == name and self.file(region).exists():
            raise OSError("planted")
        write(self, region, values)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Chunks, "write", failing)
        with pytest.raises(OSError, match="planted"):
            gibbsga.run(sweep, tmp_path / "disturbed")
    for folder in ("disturbed", "calm"):
        gibbsga.run(sweep, tmp_path / folder)
    xr.testing.assert_identical(stored(tmp_path / "disturbed"), stored(tmp_path / "calm"))


@pytest.mark.usefixtures("careless_search")
def test_a_run_that_beats_the_search_lowers_the_ground_energy():
    runs = gibbsga.run(small_sweep(models={"sk": {"kind": "sk", "n": 40, "gibbs": "limit"}}))
    assert (runs["ground_energy"] <= runs["energy_min"]).all()
    assert (runs["ground_energy"] < runs["search_energy"]).all()
    best, couplings = gibbsga.best_spins(runs, "sk", 1), gibbsga.couplings(runs, "sk", 1)
    assert -best @ couplings @ best / 80 == pytest.approx(
        runs["ground_energy"].sel(disorder=1).item()
    )
    note = gibbsga.reduce(runs)["residual_note"].values.flat[0]
    assert "runs beat the search on 3 of 3" in note
    assert "repeats disagreed on 3 of 3" in note


@pytest.mark.usefixtures("careless_search", "tables_only")
def test_a_lower_energy_of_any_optimiser_counts_for_all(tmp_path):
    sweep = small_sweep(generations=3, models={"sk": {"kind": "sk", "n": 40, "gibbs": "limit"}})
    alone = gibbsga.run(sweep, tmp_path)["ground_energy"].load()
    assert cli("anneal", tmp_path, "--beta0", 5, "--xi", 0).exit_code == 0
    annealed = gibbsga.open(tmp_path)["ground_energy"].load()
    rival = {"kind": "annealing", "schedule": "power", "beta0": 0.1, "xi": 0.5, "generations": 999}
    runs = gibbsga.run(sweep | {"optimisers": {"sa": rival}}, tmp_path)
    lowest = runs["sa"]["energy_min_so_far"].min(["seed", "generation"])
    assert (lowest < annealed).all()
    assert (annealed <= alone).all()
    for name in ("ga", "sa", "anneal-beta5.0-xi0.0"):
        np.testing.assert_array_equal(gibbsga.open(tmp_path, name)["ground_energy"], lowest)
    residuals = pd.read_csv(tmp_path / "residual.csv").query("optimiser == 'ga'")["residual"]
    beside = pd.read_csv(tmp_path / "anneal-beta5.0-xi0.0.csv").query("generation == 3")
    np.testing.assert_allclose(beside["residual_ga"], residuals)


def test_holland_measures_a_schema_in_a_run():
    run = gibbsga.simulate(
        "chain", n=8, generations=5, population=500, keep_populations=True, **SETTING
    )
    sides = gibbsga.holland(run, "+*-")
    xr.testing.assert_identical(sides, gibbsga.holland(run, {0: 1, 2: -1}))
    inside, fitness = (run["spins"][..., 0] == 1) & (run["spins"][..., 2] == -1), -run["energies"]
    share, beta = inside.mean("member"), run["beta_matched"]
    assert sides["measured"][2] == pytest.approx((share[3] - share[1]).item() / 2)
    expected = (beta[3] - beta[1]) / 2 * xr.cov(inside * 1.0, fitness, "member")[2]
    assert sides["predicted"][2] == pytest.approx(expected.item())
    with pytest.raises(gibbsga.InputError, match="schema"):
        gibbsga.holland(run, {8: 1})
