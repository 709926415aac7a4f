"""Selections, edge cases, and what people read."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from support import cli, small_sweep, stored, write_toml

XI = """xi xi_low xi_high t_min t_max verdict xi_first_half xi_second_half xi_tail xi_matched
    xi_matched_low xi_matched_high plateau temperature_final disorders runs"""


def test_the_tables_have_their_columns(finished):
    xi, residual = (pd.read_csv(finished / name, dtype=str) for name in ("xi.csv", "residual.csv"))
    assert list(xi)[:7] == ["model", "sigma", "p_c", "p_m", "optimiser", "n", "xi"]
    assert set(XI.split()) <= set(xi)
    assert set(xi["plateau"]) <= {"true", "false"}
    assert residual["ground"].tolist() == ["exact"] * 4 + ["best-found"] * 4
    last = stored(finished).isel(generation=-1)
    for column, name in (("residual", "energy_mean"), ("residual_best", "energy_min")):
        expected = (last[name] - last["ground_energy"]).mean(["disorder", "seed"])
        np.testing.assert_allclose(
            residual[column].astype(float), expected.values.ravel(), atol=1e-14
        )


def test_with_a_window_xi_is_numpys_slope_and_the_report_keeps_it(folder):
    assert cli("reduce", folder, "--window", 5, 50).exit_code == 0
    beta = stored(folder)["beta"].mean(["disorder", "seed"]).sel(generation=slice(5, 50))
    slopes = np.polyfit(np.log(beta["generation"]), np.log(beta.values.reshape(8, -1).T), 1)[0]
    assert cli("report", folder).exit_code == 0
    np.testing.assert_allclose(pd.read_csv(folder / "xi.csv")["xi"], slopes, rtol=1e-10)
    assert "generations 5 to 50" in (folder / "report.html").read_text()
    assert cli("reduce", folder, "--window", 50, 5).exit_code == 2
    assert cli("reduce", folder, "--window", 500, 900).exit_code == 2


@pytest.mark.parametrize(
    "selection",
    [
        {"model": "sk"},
        {"model": "chain", "sigma": 2, "p_c": 0.5, "p_m": 0.02},
        {"p_m": [0.02, 0.005], "model": ["sk"]},
        {
            "sigma": xr.DataArray([2, 3], dims="point"),
            "p_m": xr.DataArray([0.02, 0.005], dims="point"),
        },
    ],
)
def test_selecting_settings_commutes_with_reducing(finished, selection):
    runs = xr.open_zarr(finished / "runs.zarr")
    part, whole = gibbsga.reduce(runs.sel(selection)), gibbsga.reduce(runs).sel(selection)
    xr.testing.assert_allclose(part, whole)


def test_other_selections(finished):
    runs = xr.open_zarr(finished / "runs.zarr")
    whole = gibbsga.reduce(runs)
    xr.testing.assert_allclose(
        gibbsga.reduce(runs.transpose()).transpose(*whole["beta"].dims), whole
    )
    masked = gibbsga.reduce(runs.where(runs["disorder"] < 2))
    xr.testing.assert_allclose(masked, gibbsga.reduce(runs.sel(disorder=[0, 1])))
    assert (gibbsga.reduce(runs.sel(disorder=1))["resampled"] == "seeds").all()
    assert (gibbsga.reduce(runs.sel(seed=1))["runs"] == 3).all()
    assert (gibbsga.reduce(runs.sel(generation=slice(0, 50)))["t_max"] <= 50).all()
    xr.testing.assert_allclose(
        gibbsga.reduce(runs.sel(generation=200))["residual"], whole["residual"]
    )
    single = gibbsga.reduce(runs.sel(disorder=0, seed=0))
    assert single["xi_low"].isnull().all()
    assert all("no intervals" in note for note in single["xi_note"].values.flat)
    assert (gibbsga.reduce(runs.sel(disorder=1, drop=True))["runs"] == 2).all()
    with pytest.raises(gibbsga.InputError, match="averaged over disorder"):
        gibbsga.reduce(runs.mean("disorder"))
    with pytest.raises(gibbsga.InputError, match="lack beta_matched"):
        gibbsga.reduce(runs[["beta"]])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "changes",
    [
        {"generations": 1, "disorders": 1, "seeds": 1, "ga": {"sigma": 2, "p_m": 0.1}},
        {"generations": 11, "ga": {"sigma": [1, 20], "p_m": [0, 1]}},
        {"generations": 3000, "ga": {"sigma": [1, 20], "p_m": 1e-5}},
    ],
)
def test_extreme_sweeps_explain_every_empty_cell(tmp_path, changes):
    models = {"pair": {"kind": "sk", "n": 2}, "ferro": {"kind": "chain", "n": 5, "j0": 1, "j": 0}}
    gibbsga.run(small_sweep(models=models, **changes), tmp_path)
    for name in ("xi.csv", "residual.csv"):
        table = pd.read_csv(tmp_path / name)
        assert table["note"][table.drop(columns="note").isna().any(axis=1)].notna().all()
    drift = pd.read_csv(tmp_path / "xi.csv").query("sigma == 1")
    assert drift["xi"].isna().all()
    assert changes["generations"] < 16 or set(drift["verdict"]) <= {"no-growth", "undecided"}
    assert (pd.read_csv(tmp_path / "residual.csv")["residual"] >= 0).all()


def test_a_models_name_stays_text_everywhere(tmp_path):
    names = ["=cmd|' /C calc'!A0", "../../<script>alert(1)</script> $\\frac{$ [bold]链[/x]"]
    sweep = small_sweep(models={name: {"kind": "chain", "n": 30} for name in names})
    result = cli("run", write_toml(tmp_path / "s.toml", sweep), "--out", tmp_path / "out")
    assert all(name in result.stdout for name in names)
    assert pd.read_csv(tmp_path / "out" / "xi.csv")["model"].unique().tolist() == [
        "'" + names[0],
        names[1],
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "s.toml"]
    assert all(
        re.fullmatch(r"[a-z0-9_.-]+", path.name)
        for path in (tmp_path / "out" / "figures").iterdir()
    )


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    "more",
    [
        {},
        {
            "population": [20],
            "elite": [0, 1],
            "crossover": ["two-point"],
            "selection": ["tournament-with-replacement"],
        },
    ],
)
def test_the_terminal_summary_fits_80_columns(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    output = cli("run", write_toml(tmp_path / "s.toml", small_sweep(ga=more))).stdout
    assert max(map(len, output.splitlines())) <= 80
    assert re.search(r"xi ± 95% +slopes .*verdict", output)
    assert "…" not in output
    assert re.search(r"shown to hold for a decade or more in \d+ of \d+ settings", output)
    assert output.endswith("results/s\n")


@pytest.mark.parametrize("command", ["status", "verify", "reduce", "report", "anneal"])
def test_a_folder_without_results_is_refused_and_left_alone(tmp_path, command):
    result = cli(command, tmp_path)
    assert (result.exit_code, "holds no runs.zarr" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())
