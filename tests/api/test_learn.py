"""Learning from other optimisers' logs."""

import gzip
import itertools

import dimod
import dimod.serialization.coo
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate, optimize, sparse

import gibbsga
from support import ROOT, cli, every_configuration, gibbs_weights

LOGS = ROOT / "tests" / "fixtures" / "logs"
RING = "--instance", LOGS / "ring.txt", "--format", "maxcut", "--total"
CHAIN = {"limit": "chain", "quantity": "energy", "per_spin": True}
T = np.arange(0, 301)
ENERGY = np.round(-0.7 * T / (T + 20), 6)
CLEAN = "gen,avg\n" + "".join(f"{t},{energy}\n" for t, energy in zip(T, ENERGY, strict=True))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("gibbsga.analysis.figures.overview.overview", lambda _: {})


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
    variances = "variance_ratio", "ensemble_variance_ratio"
    for name in ("beta", "beta_high", "residual_curve", "residual_best_curve", *variances, "t_max"):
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


@pytest.mark.parametrize("window", [None, (250, 1000)])
def test_a_window_between_logged_generations_gives_no_xi(window):
    t = np.arange(0, 1001, 250)
    summary = gibbsga.learn(-0.7 * t / (t + 200), generations=t, window=window, **CHAIN).squeeze()
    assert (summary["verdict"], np.isnan(summary["xi"])) == ("short", True)
    assert "log more often" in summary["xi_note"].item()


def test_how_far_a_log_may_lie_below_a_limit_depends_on_n():
    summary = gibbsga.learn([0, -0.93], n=100, **CHAIN).squeeze()
    assert (summary["residual"], summary["ground"], summary["n"]) == (0, "limit", 100)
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
@pytest.mark.usefixtures("no_figures")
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


@pytest.mark.usefixtures("no_figures")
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
    return summary.squeeze(), ring


def gibbs_energy(energies, beta):
    return gibbs_weights(energies, beta) @ energies


def test_the_temperatures_of_a_log_are_those_of_enumeration(control):
    """The learned one ends at 1.270, as it lags behind that of the last mean energy."""
    first, second, weights = np.loadtxt(LOGS / "ring.txt", int, skiprows=1).T
    spins = every_configuration(8)
    levels = (spins[:, first - 1] * spins[:, second - 1]) @ weights / 8
    logged = (weights.sum() - 2 * pd.read_csv(LOGS / "cut.csv")["avg"].to_numpy()) / 8
    beta = 0.1  # E is 1
    for target in logged[1:]:
        [_, [beta]] = integrate.odeint(
            lambda beta, _, target: gibbs_energy(levels, 8 * beta) - target, beta, [0, 1], (target,)
        )
    matched = optimize.brentq(lambda beta: gibbs_energy(levels, 8 * beta) - logged[-1], 0, 9)
    assert control[0]["temperature"][-1].item() == pytest.approx(1 / beta, rel=1e-4)
    assert control[0]["temperature_final"].item() == pytest.approx(1 / matched, rel=1e-5)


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
    assert "random" in (tmp_path / "figures" / "temperature.svg").read_text("utf-8")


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


@pytest.mark.parametrize(("unit", "start"), [(1000, 0), (40, 0), (37, 1)])
def test_the_unit_of_time_does_not_choose_which_rows_of_a_noisy_log_are_read(unit, start):
    log = ENERGY + np.random.default_rng(0).normal(0, 0.01, (3, len(T)))
    rows = slice(start, None)  # evaluations that are counted from 1 begin a step later
    own = gibbsga.learn(log[:, rows], generations=T[rows], **CHAIN)
    other = gibbsga.learn(log[:, rows], generations=unit * T[rows] - start, **CHAIN)
    np.testing.assert_allclose(other["beta_matched"], own["beta_matched"], rtol=1e-12)


def test_optimisers_that_log_at_different_steps_are_drawn_without_gaps():
    tables = [pd.DataFrame({"gen": step * T, "value": ENERGY, "method": step}) for step in (30, 70)]
    [panel] = gibbsga.plot(gibbsga.learn(tables, **CHAIN), "residual").axes
    curves = [line.get_ydata() for line in panel.lines if line.get_label().startswith("method")]
    assert len(curves) == 2
    assert np.isfinite(curves).all()


def test_a_log_with_the_wrong_sign_is_pointed_out(caplog):
    gibbsga.learn(ENERGY, **CHAIN)
    assert not caplog.text
    gibbsga.learn(-ENERGY, **CHAIN)
    assert "check the sign" in caplog.text


def test_a_table_without_a_named_column_asks_for_one():
    with pytest.raises(gibbsga.InputError, match=r"--column.*'avg'"):
        gibbsga.learn(pd.DataFrame({"gen": T, "avg": ENERGY}), **CHAIN)


def test_a_cut_that_is_too_large_is_refused_with_the_energy_that_it_means():
    ring = {"instance": nx.cycle_graph(4), "format": "maxcut", "per_spin": False}
    with pytest.raises(gibbsga.InputError, match=r"cut 5 means an energy of -1.5 per spin"):
        gibbsga.learn([2, 5], quantity="cut", **ring)


def test_the_unit_of_time_leaves_xi_as_it_is():
    """A fast learner has no lag in either unit."""
    keys = {"n": 1000, "gibbs": "limit", "generations": 2000, "sigma": 2, "p_c": 0.1, "p_m": 0.0003}
    logs = [
        gibbsga.simulate("chain", seed=seed, record=range(2001), **keys)["energy_mean"].to_numpy()
        for seed in range(4)
    ]
    sweeps, evaluations = (
        gibbsga.learn(logs, generations=unit * np.arange(2001), rate=100, **CHAIN).squeeze()
        for unit in (1, 1000)
    )
    assert sweeps["xi"] > 0.3
    for name in ("xi", "xi_matched"):
        assert evaluations[name].item() == pytest.approx(sweeps[name].item(), abs=0.02)
    for name in ("t_min", "t_max"):  # the grid's points are 12% apart
        assert evaluations[name].item() == pytest.approx(1000 * sweeps[name].item(), rel=0.13)


@pytest.mark.usefixtures("no_figures")
def test_a_slow_starter_is_fitted_from_where_beta_has_left_zero(tmp_path):
    options = "--column", "avg", "--quantity", "energy", "--per-spin", "--limit", "sk"
    row = learned_table(tmp_path, "late_start.csv", *options).iloc[0]
    log = pd.read_csv(LOGS / "late_start.csv", index_col="gen")["avg"]
    assert row["verdict"] != "no-growth"
    assert row["xi"] > 0
    assert log.index[log >= 0].max() < row["t_min"] < row["t_max"]
    # Above its transition, SK has u = −β/2.
    assert row["temperature_final"] == pytest.approx(-0.5 / log.iloc[-1], rel=1e-4)


def test_the_unit_of_energy_changes_only_the_unit_of_temperature():
    bonds = np.random.default_rng(0).normal(size=49)
    log = -np.tanh(np.multiply.outer([2 * T / (T + 300), 4 * T / (T + 300)], bonds)) @ bonds
    small, large = (
        gibbsga.learn(
            unit * log,
            quantity="energy",
            per_spin=False,
            instance=np.diag(unit * bonds, 1),
            format="ising",
        )
        for unit in (1e-4, 1e4)
    )
    assert small["xi"] > 0.5
    for name in ("xi", "t_min", "t_max", "t_plateau", "verdict"):
        xr.testing.assert_allclose(small[name].variable, large[name].variable, rtol=1e-6)
    final = optimize.brentq(lambda beta: log[:, -1].mean() + np.tanh(beta * bonds) @ bonds, 0, 9)
    for summary, unit in ((small, 1e-4), (large, 1e4)):
        assert summary["temperature_final"].item() == pytest.approx(unit / final, rel=5e-3)


class Qubo:
    """Eight bits, and a log whose mean is the Gibbs energy at β = t/100."""

    def __init__(self, seed):
        self.matrix = np.triu(np.random.default_rng(seed).integers(-9, 10, (8, 8)))
        bits = np.array(list(itertools.product([0, 1], repeat=8)))
        self.values = ((bits @ self.matrix) * bits).sum(axis=1)
        self.log = np.array([gibbs_energy(self.values, t / 100) for t in range(41)])

    def write(self, path):
        entries = sparse.coo_array(self.matrix)
        np.savetxt(path, np.c_[entries.row, entries.col, entries.data], "%d")
        return path


def assert_reads_the_schedule(summary):
    np.testing.assert_allclose(
        summary["beta_matched"].squeeze(), summary["generation"] / 100, atol=1e-6
    )


def test_a_problem_may_come_in_any_form(tmp_path):
    qubo, totals = Qubo(0), {"per_spin": False}
    model = dimod.BinaryQuadraticModel(qubo.matrix, "BINARY")
    (tmp_path / "q.coo.gz").write_bytes(
        gzip.compress(dimod.serialization.coo.dumps(model, True).encode())
    )
    for problem, keys in (
        (qubo.matrix, {"format": "qubo"}),
        (sparse.csr_array(qubo.matrix), {"format": "qubo"}),
        (nx.from_numpy_array(qubo.matrix), {"format": "qubo"}),
        (qubo.write(tmp_path / "q.txt"), {"format": "qubo"}),
        (model, {}),
        (model.spin.copy(), {}),
        (tmp_path / "q.coo.gz", {}),
    ):
        summary = gibbsga.learn(qubo.log, quantity="energy", instance=problem, **totals, **keys)
        assert_reads_the_schedule(summary)
    negated = {"instance": -qubo.matrix, "format": "qubo", "maximise": True}
    assert_reads_the_schedule(gibbsga.learn(-qubo.log, quantity="fitness", **totals, **negated))


def test_logs_on_several_instances_average_over_disorder(tmp_path):
    qubos, options = [Qubo(seed) for seed in range(3)], {"quantity": "energy", "per_spin": False}
    paths = [
        qubo.write(tmp_path / name) for qubo, name in zip(qubos, ("q10", "q1", "q2"), strict=True)
    ]
    logs = [qubo.log for qubo in qubos]
    table = pd.concat(
        pd.DataFrame({"gen": range(41), "value": logs[at], "problem": paths[at].name, "run": run})
        for run, at in enumerate([1, 0, 0, 2])
    )
    residual = np.mean([qubo.log[-1] - qubo.values.min() for qubo in qubos]) / 8
    for log, instances, runs in (
        (logs, [qubo.matrix for qubo in qubos], 3),
        (logs, paths, 3),
        ([*logs[1:], logs[0]], tmp_path / "q*", 3),
        (table, tmp_path / "q*", 4),
    ):
        summary = gibbsga.learn(log, instance=instances, format="qubo", **options).squeeze()
        assert_reads_the_schedule(summary)
        assert (summary["resampled"], summary["disorders"], summary["runs"]) == (
            "disorders",
            3,
            runs,
        )
        assert summary["residual"].item() == pytest.approx(residual)


@pytest.mark.usefixtures("no_figures")
def test_the_command_takes_an_ensemble_that_is_maximised(tmp_path):
    arguments = ["--format", "qubo", "--maximise", "--quantity", "fitness", "--total"]
    for name, seed in (("b", 0), ("a", 1)):
        qubo = Qubo(seed)
        qubo.matrix *= -1
        np.savetxt(tmp_path / f"run{seed}.log", -qubo.log)
        arguments += [tmp_path / f"run{seed}.log", "--instance", qubo.write(tmp_path / name)]
        arguments += ["--ground-energy", qubo.values.min()]
    result = cli("learn", *arguments, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert "is wrong" not in result.output
    curves = pd.read_csv(tmp_path / "out" / "curves.csv")
    np.testing.assert_allclose(curves["beta_matched"], curves["generation"] / 100, atol=1e-6)
    assert set(curves["n"]) == {8}


def test_a_given_ground_energy_is_unreached_only_if_the_log_missed_it():
    keys = {"quantity": "energy", "per_spin": False, "format": "ising", "effort": 1e-3}
    matrix = np.triu(np.random.default_rng(0).normal(size=(40, 40)), 1)
    for last, unreached in ((-300, True), (-400, False)):
        summary = gibbsga.learn([0, last], instance=matrix, ground_energy=-400, **keys)
        assert summary["given_unreached"].item() == unreached
