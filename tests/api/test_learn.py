"""Learning from other optimisers' logs."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from support import ROOT, cli

LOGS = ROOT / "tests" / "fixtures" / "logs"
RING = "--instance", LOGS / "ring.txt", "--format", "maxcut", "--total"
CHAIN = {"limit": "chain", "quantity": "energy", "per_spin": True}
T = np.arange(0, 301)
ENERGY = np.round(-0.7 * T / (T + 20), 6)
CLEAN = "gen,avg\n" + "".join(f"{t},{energy}\n" for t, energy in zip(T, ENERGY, strict=True))


@pytest.fixture
def graph(tmp_path):
    rows = [(i + 1, j + 1, (i * j) % 7 - 2) for i in range(14) for j in range(i)]
    (tmp_path / "graph").write_text(
        f"14 {len(rows)}\n" + "".join("{} {} {}\n".format(*row) for row in rows)
    )
    return {"path": tmp_path / "graph", "format": "maxcut"}, sum(row[2] for row in rows)


def test_a_log_of_our_own_run_gives_back_its_beta_and_xi():
    keys = {"n": 300, "gibbs": "limit", "generations": 1000, "sigma": 2, "p_c": 0.1, "p_m": 0.001}
    own = gibbsga.reduce(gibbsga.simulate("chain", **keys))
    log = gibbsga.simulate("chain", **keys, record=range(1001))["energy_mean"].to_numpy()
    learned = gibbsga.learn(log, **CHAIN).squeeze("model")
    assert own["xi"] > 0.3
    for name in ("beta", "beta_matched", "xi", "xi_matched", "t_min", "t_max"):
        np.testing.assert_allclose(learned[name], own[name], rtol=1e-10)


@pytest.mark.parametrize("quantity", ["energy", "fitness", "cut", "minus-cut"])
def test_member_logs_of_several_runs_on_an_instance(graph, quantity):
    model, total_weight = graph
    keys = {"generations": 60, "population": 10, "sigma": 2, "p_c": 0.1, "p_m": 0.05, **model}
    every = [
        gibbsga.simulate("file", seed=seed, record=range(61), keep_populations=True, **keys)
        for seed in range(3)
    ]
    table = (
        xr.concat([run["energies"] for run in every], "seed")
        .to_dataframe()["energies"]
        .reset_index()
    )
    energy = table["energies"]
    cut = (total_weight - energy) / 2
    table["F"] = {"energy": energy, "fitness": -energy, "cut": cut, "minus-cut": -cut}[quantity]
    learned = gibbsga.learn(
        table,
        column="F",
        quantity=quantity,
        per_spin=False,
        instance=model["path"],
        format="maxcut",
    )
    own = gibbsga.reduce(
        xr.concat([gibbsga.simulate("file", seed=seed, **keys) for seed in range(3)], "seed")
    )
    assert learned["resampled"].item() == "seeds"
    for name in ("beta", "beta_high", "residual_curve", "residual_best_curve", "variance_ratio"):
        assert own[name].notnull().any()
        np.testing.assert_allclose(learned[name].squeeze(), own[name], rtol=1e-9, atol=1e-12)


def test_gaps_and_other_starts_keep_the_grid_and_xi():
    whole = gibbsga.learn(ENERGY, **CHAIN)
    sparse = gibbsga.learn(ENERGY[::3], generations=T[::3], **CHAIN)
    xr.testing.assert_equal(sparse["generation"], whole["generation"])
    assert sparse["xi"].item() == pytest.approx(whole["xi"].item(), abs=0.005)
    xr.testing.assert_identical(
        gibbsga.learn(ENERGY, generations=T + 1, counted_from=1, **CHAIN), whole
    )
    late = gibbsga.learn(ENERGY[1:], generations=T[1:], **CHAIN)
    xr.testing.assert_equal(late["beta"], whole["beta"].sel(generation=slice(1, None)))


def test_labelled_arrays_carry_their_generations_and_runs_may_differ_in_length():
    expected, series = (
        gibbsga.learn(ENERGY[::2], generations=T[::2], **CHAIN),
        pd.Series(ENERGY[::2], T[::2]),
    )
    for log in (
        series,
        series.rename_axis("generation").to_xarray(),
        series.rename_axis("gen").to_frame("value"),
    ):
        xr.testing.assert_identical(gibbsga.learn(log, **CHAIN), expected)
    both = gibbsga.learn([ENERGY, ENERGY[:101]], **CHAIN)
    assert (both["runs"].item(), both["generation"][-1].item()) == (2, 100)


def test_a_window_between_logged_generations_gives_no_xi():
    t = np.arange(0, 1001, 250)
    summary = gibbsga.learn(-0.7 * t / (t + 200), generations=t, **CHAIN).squeeze()
    assert (summary["verdict"], np.isnan(summary["xi"])) == ("short", True)
    assert "are logged" in summary["xi_note"].item()


def test_how_far_a_log_may_lie_below_a_limit_depends_on_n():
    assert gibbsga.learn([0, -0.93], n=100, **CHAIN)["residual"].item() == 0
    with pytest.raises(gibbsga.InputError, match="n = 2000 allows"):
        gibbsga.learn([0, -0.93], n=2000, **CHAIN)


def test_energies_below_an_instances_ground_state_are_refused(graph):
    with pytest.raises(gibbsga.InputError, match=r"row 1: .*below the ground state"):
        gibbsga.learn(
            [0, -1e3], quantity="energy", per_spin=False, instance=graph[0]["path"], format="maxcut"
        )


@pytest.mark.parametrize(
    ("name", "options", "last"),
    [
        ("deap_logbook.csv", ["--column", "avg"], None),
        ("deap_logbook.txt", ["--column", "avg"], None),
        ("pymoo_population.csv", ["--column", "F"], 1),
    ],
)
def test_real_logs_are_read_as_they_are(published, tmp_path, name, options, last):
    instance = "--instance", published / "instances" / "t2g10_5555", "--format", "maxcut"
    log = published / "logs" / name
    result = cli(
        "learn", log, *options, "--quantity", "energy", "--total", *instance, "--out", tmp_path
    )
    assert result.exit_code == 0, result.output
    if last:
        final = pd.read_csv(log).groupby("n_gen")["F"].mean().iloc[-1]
    else:
        final = float(log.read_text().splitlines()[-1].split("[")[1].split("]")[0])
    assert pd.read_csv(tmp_path / "residual.csv")["residual"].item() == pytest.approx(
        (final + 12933724) / 100
    )
    assert 0.2 < pd.read_csv(tmp_path / "xi.csv")["xi"].item() < 1.5
    assert len(list((tmp_path / "figures").glob("*.svg"))) == 3


def test_the_command_writes_tables_and_keeps_off_other_files(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN)
    command = (
        "learn",
        tmp_path / "log.csv",
        "--column",
        "avg",
        "--quantity",
        "energy",
        "--limit",
        "chain",
    )
    assert cli(*command, "--out", tmp_path / "out").exit_code == 2
    assert cli(*command, "--per-spin", "--out", tmp_path).exit_code == 2
    assert cli(*command, "--per-spin", "--out", tmp_path / "out").exit_code == 0
    curves = pd.read_csv(tmp_path / "out" / "curves.csv", index_col="generation")
    assert curves.loc[100, "beta"] == pytest.approx(0.9033358, rel=1e-3)


def learned_table(folder, name, *options):
    result = cli("learn", LOGS / name, *options, "--out", folder)
    assert result.exit_code == 0, result.output
    return pd.read_csv(folder / "xi.csv", index_col="optimiser")


@pytest.fixture(scope="module")
def control():
    ring = {"instance": LOGS / "ring.txt", "format": "maxcut", "per_spin": False}
    summary = gibbsga.learn(LOGS / "cut.csv", column="avg", quantity="cut", **ring)
    assert summary["temperature_final"].item() == pytest.approx(1.270, abs=5e-4)
    return summary.squeeze(), ring


@pytest.mark.parametrize(
    ("name", "column", "quantity", "runs"),
    [
        ("minus_cut.csv", "f_avg", "minus-cut", 1),
        ("pymoo_table.txt", "f_avg", "minus-cut", 1),
        ("repeated_heading.dat", "raw_y", "cut", 2),
        ("chapters.txt", "fitness.avg", "cut", 1),
        ("one_column.txt", None, "cut", 1),
    ],
)
def test_one_run_gives_the_same_result_in_every_kind_of_log(control, name, column, quantity, runs):
    expected, ring = control
    summary = gibbsga.learn(LOGS / name, column=column, quantity=quantity, **ring).squeeze()
    assert summary["runs"] == runs
    for variable in ("beta", "xi", "residual_curve"):
        xr.testing.assert_allclose(summary[variable], expected[variable], rtol=2e-4)
    assert summary["variance_ratio"].isnull().all()


def test_two_algorithms_in_one_table_get_a_row_each(control, tmp_path):
    rows = learned_table(
        tmp_path, "two_algorithms.csv", "--column", "avg", "--quantity", "cut", *RING
    )
    assert list(rows.index) == ["fast", "random"]
    for name in ("xi", "temperature_final"):
        assert rows.loc["fast", name] == pytest.approx(control[0][name].item())
    assert rows.loc["random", "verdict"] == "no-growth"


def test_optimisers_keep_their_own_lengths():
    table = pd.DataFrame({"gen": T, "value": ENERGY})
    both = pd.concat([table.assign(solver="long"), table[:48].assign(solver="short")])
    summary = gibbsga.learn(both, **CHAIN)
    for name, energies in (("long", ENERGY), ("short", ENERGY[:48])):
        alone = gibbsga.learn(energies, **CHAIN).assign_coords(optimiser=name)
        xr.testing.assert_equal(summary.sel(optimiser=name, generation=alone["generation"]), alone)


def test_a_log_of_a_million_million_evaluations_gives_its_exponent():
    t = np.unique(np.rint(np.logspace(0, 12, 200)))
    energy = gibbsga.internal_energy("chain", 1e-6 * np.sqrt(t))
    summary = gibbsga.learn(energy, generations=t, window=(1e4, 1e12), **CHAIN)
    assert summary["xi"].item() == pytest.approx(0.5, abs=0.002)
    assert summary["temperature_final"].item() == pytest.approx(1, rel=1e-4)


def test_a_ground_state_that_is_rounded_down_in_print_is_not_refused(tmp_path):
    (tmp_path / "bond").write_text("2 1\n1 2 1000005.1\n")
    options = {"instance": tmp_path / "bond", "format": "maxcut", "per_spin": False}
    summary = gibbsga.learn([0, float(f"{-1000005.1:n}")], quantity="energy", **options)
    assert summary["residual"].item() == 0
