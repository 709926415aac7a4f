"""Users' problems and the generated models' keys, through whole sweeps."""

import itertools
import pickle
import shutil
import tomllib
import tracemalloc
from pathlib import Path

import dimod
import networkx as nx
import numpy as np
import pytest
import xarray as xr

import gibbsga
from gibbsga.sweep.model_tables import read_model
from gibbsga.sweep.reading import read_sweep
from support import ROOT, cli, every_configuration, gibbs_weights, stored, write_toml

pytestmark = pytest.mark.usefixtures("tables_only")

FIXTURES = ROOT / "tests" / "fixtures" / "problems"
GA = {"population": 10, "sigma": 2, "p_c": 0.1, "p_m": 0.05}


def sweep(disorders=1, **models):
    return {"generations": 20, "disorders": disorders, "ga": GA, "models": models}


def files(path, format="maxcut", **keys):
    return {"kind": "file", "path": path, "format": format, **keys}


def totals(runs, name="ground_energy"):
    return (runs[name] * runs["n"]).values


def write_ring(path, weight, labels=(1, 2, 3, 4, 5, 6)):
    """Its lowest energy is −5 − weight."""
    edges = zip(labels, np.roll(labels, 1), [weight, 1, 1, 1, 1, 1], strict=True)
    path.write_text("".join(f"{i} {j} {value}\n" for i, j, value in edges))


def test_plan_and_run_say_what_was_read_and_what_was_found(tmp_path):
    table = sweep(
        3,
        chain={"kind": "chain", "n": 8},
        ring=files(str(FIXTURES / "ring.txt.gz")),
        orlib=files(str(FIXTURES / "orlib_two.txt"), "qubo-symmetric", maximise=True),
        gaps={"kind": "file", "path": str(FIXTURES / "gaps.coo")},
        twice=files(str(FIXTURES / "both_ways.txt"), "ising", layout="both-ways"),
    )
    path, out = write_toml(tmp_path / "s.toml", table), tmp_path / "out"
    planned, ran = (
        " ".join(cli(command, path, "--out", out).stdout.split()) for command in ("plan", "run")
    )
    for line in (
        "ring: read 8 spins, 8 couplings and 0 fields; H = +Σ w s s = Σ w − 2 cut",
        "orlib: read 2 instances of ",
        "H = −(+Σ Q x x with pairs counted twice, x = 0 or 1)",
        "twice: read 3 spins, 2 couplings and 0 fields; H = −Σ J s s − Σ h s",
    ):
        assert line in planned
        assert line in ran
    assert "ring: best total energy -8 (a cut of 4)" in ran
    assert "orlib: best total energies -3 (a maximum of 3), -7 (a maximum of 7)" in ran
    assert "gaps: best total energy -3 twice: best total energy -2" in ran
    runs = gibbsga.open(out)
    assert runs["done"].sum(["disorder", "seed"]).values.ravel().tolist() == [3, 1, 2, 1, 1]
    assert gibbsga.labels(runs, "gaps") == [100, 104, 230, 231]
    assert gibbsga.labels(runs, "ring") == list(range(1, 9))
    assert gibbsga.labels(runs, "chain", 2) == list(range(8))


def test_more_files_extend_an_ensemble_and_other_changes_are_noticed(tmp_path, computed):
    def run(path="g*", out="out", **keys):
        table = write_toml(tmp_path / "s.toml", sweep(it=files(path, **keys)))
        return gibbsga.run(table, tmp_path / out).load()

    write_ring(tmp_path / "g2", 2)
    run("g2")
    write_ring(tmp_path / "g10", 10)
    write_ring(tmp_path / "g3", 3)
    np.testing.assert_allclose(totals(run()), [[-7, -8, -15]])
    assert computed == [1, 1, 2, 2]
    run(out="fresh")
    xr.testing.assert_equal(stored(tmp_path / "out"), stored(tmp_path / "fresh"))

    del computed[:]
    runs = run(["g10", "g[23]"], ground_energy=[-15, -7, -6])
    assert runs["given_refuted"].values.tolist() == [[False, True, False]]
    assert run("g2")["done"].sum() == 3
    assert not any(computed)

    for name, weight, first_label, message in [
        ("g1", 4, 1, r"disorder 0 is \S*g1 .* stored runs have \S*g2 "),
        ("g3", 4, 1, r"edited file.* disorder 1 is \S*g3 "),
        ("g3", 3, 0, "disorder 1's checksum of labels"),
    ]:
        write_ring(tmp_path / name, weight, range(first_label, first_label + 6))
        with pytest.raises(gibbsga.InputError, match=message):
            run()
        (tmp_path / name).unlink()


def test_a_file_in_a_store_of_format_1_grows_into_an_ensemble(tmp_path, monkeypatch, computed):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(ROOT / "tests" / "fixtures" / "format-1.zip")
    table, before = tomllib.loads(Path("sweep.toml").read_text()), gibbsga.open("results").load()
    with pytest.raises(gibbsga.InputError, match="format 1 keeps no labels"):
        gibbsga.labels(gibbsga.open("results"), "file")
    model = table["models"]["file"]
    model["path"] = [model["path"], shutil.copy(model["path"], "z")]
    runs = gibbsga.run(table, "results").sel(model="file")
    assert computed == [1, runs["done"].sel(disorder=1).size]
    assert runs["done"].all()
    for name in ("energy_mean", "beta"):
        old = before[name].sel(model="file", disorder=0)
        np.testing.assert_array_equal(runs[name].sel(disorder=0), old)
    assert len(gibbsga.labels(runs, "file")) == runs["n"]


def test_chains_and_other_graphs_share_an_ensemble(tmp_path):
    """Only the others' curves are stored, even when the records are restored from them."""
    graphs = [nx.path_graph(6), nx.cycle_graph(6)]
    table = sweep(it={"kind": "data", "data": graphs, "format": "ising"})
    gibbsga.run(table, tmp_path / "out")
    shutil.rmtree(tmp_path / "out" / "runs.zarr" / "backup" / "records")
    runs = gibbsga.run(table | {"seeds": 2}, tmp_path / "out")
    alone = gibbsga.simulate("data", data=graphs[0], format="ising", generations=20, seed=1, **GA)
    np.testing.assert_array_equal(runs["beta"].sel(disorder=0, seed=1).squeeze(), alone["beta"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (files(["a", "b"]), r"models.it.path: b has 3 spins, but a has 2"),
        (files(["a", "./a"]), "names a twice"),
        (files([]), "is empty"),
        (files("c*"), "matches no file"),
        (files(["a", 3]), "models.it.path = 3"),
        (files("a", ground_energy=[-1, -1]), r"has 2 value\(s\) for 1 problem"),
        (files("a", ground_energy=-2), "ground_energy = -2 is impossible"),
        (files("a", maximise=True), "leave out maximise"),
        (files("a", None), "give its format"),
        ({"kind": "data", "data": "a", "format": "ising"}, 'use kind = "file"'),
        ({"kind": "data", "format": "ising"}, "models.it.data is missing"),
        ({"kind": "data", "data": [np.eye(2)] * 4, "format": "ising"}, "over 3 problems"),
    ],
)
def test_a_wrong_model_is_refused(tmp_path, monkeypatch, model, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gibbsga.sweep.models.sources.MOST_PROBLEMS", 3)
    (tmp_path / "a").write_text("1 2 1")
    (tmp_path / "b").write_text("1 2 1\n2 3 1")
    with pytest.raises(gibbsga.InputError, match=message):
        read_sweep(sweep(it=model))


def test_a_task_carries_only_its_own_instances():
    matrices = list(np.triu(np.random.default_rng(0).normal(size=(20, 30, 30))))
    model = read_model({"kind": "data", "data": matrices, "format": "ising"}, "test")
    part = model.only([17, 3])
    assert len(pickle.dumps(part)) < len(pickle.dumps(model)) / 5
    for disorder in (3, 17):
        found = part.instance(0, disorder)
        bonds = matrices[disorder][found.first, found.second]
        np.testing.assert_allclose(found.weights * found.unit, bonds, atol=1e-6)


def test_dimod_models_come_back_under_their_labels_with_their_ground_states():
    names = ["b", "a", ("q", (1, 2)), 7, 0.5, "é"]
    models = [dimod.generators.ran_r(9, nx.complete_graph(names), seed=seed) for seed in (1, 2)]
    models[0].add_linear_from({"a": 2.5, 7: -11})
    models[1].change_vartype("BINARY")
    runs = gibbsga.run(sweep(it={"kind": "data", "data": models}))
    assert runs["ground_exact"].all()
    for disorder, model in enumerate(models):
        lowest = dimod.ExactSolver().sample(model).first.energy
        values = np.maximum(gibbsga.best_spins(runs, "it", disorder), min(model.vartype.value))
        best = dict(zip(gibbsga.labels(runs, "it", disorder), values, strict=True))
        assert model.energy(best) == lowest == pytest.approx(totals(runs)[0, disorder])
    alone = gibbsga.simulate("data", data=models, disorder=1, generations=20, **GA)
    np.testing.assert_array_equal(alone["beta"], runs["beta"].sel(disorder=1).squeeze())
    assert gibbsga.labels(alone, "data", 1) == list(models[1].variables)


@pytest.mark.parametrize(("digits", "exact"), [(3, True), (15, False)])
def test_an_energy_is_called_exact_only_if_no_value_was_rounded(digits, exact):
    matrix = np.random.default_rng(0).normal(size=(8, 8)).round(digits)
    keys = {"kind": "data", "data": matrix, "format": "qubo"}
    run, model = gibbsga.simulate(**keys, generations=1, **GA), read_model(keys, "test")
    x = (every_configuration(8) + 1) // 2
    error = abs(totals(run) - ((x @ matrix) * x).sum(1).min())
    assert (run["ground_exact"], error < 1e-13) == (exact, exact)
    assert error < model.instance(0, 0).rounding + 1e-13
    assert ("rounded" in model.describe()) == ("rounded" in model.describe_best([0])) != exact


def test_lists_make_models_with_coordinates_whose_curves_are_those_of_enumeration(tmp_path):
    table = sweep(
        2,
        r={"kind": "regular", "n": 8, "degree": [4, 3], "H": [0.5, 0]},
        d={"kind": "diluted", "n": [9], "degree": 1.5, "j0": [-0.25], "j": [2]},
        c={"kind": "chain", "n": 7, "h": -0.3},
        p={"kind": "sk", "n": 5, "j": 0, "h": 1},
        ea={"kind": "lattice", "shape": [[3, 3], [5]]},
    )
    runs = gibbsga.run(table, tmp_path / "out")
    assert runs["model"].values.tolist() == [
        *(f"r-degree={degree}-h={h}" for degree, h in itertools.product((3, 4), (0, 0.5))),
        *("d-n9-j0=-0.25-j=2", "c", "p", "ea-shape=3x3", "ea-shape=5"),
    ]
    np.testing.assert_array_equal(runs["degree"], [3, 3, 4, 4, 1.5, *[np.nan] * 4])
    assert runs["h"].values.tolist() == [0, 0.5, 0, 0.5, 0, -0.3, 1, 0, 0]
    assert runs["shape"].values.tolist() == [""] * 7 + ["3x3", "5"]
    assert (runs["j0"][4], runs["j"][4]) == (-0.25, 2)
    for name in runs["model"].values.tolist():
        run = runs.sel(model=name, disorder=1).squeeze().load()
        spins = every_configuration(n := run["n"].item()).astype(float)
        bonds = (spins @ gibbsga.couplings(runs, name, 1) * spins).sum(1) / 2
        energies = (-bonds - run["h"].item() * spins.sum(1)) / n
        assert run["ground_energy"] == pytest.approx(energies.min(), abs=1e-6)
        early = run.sel(generation=1)
        gibbs = gibbs_weights(energies * n, early["beta_matched"].item()) @ energies
        assert early["energy_mean"] == pytest.approx(gibbs, abs=1e-4)


def test_samples_that_would_have_no_couplings_do_not_stop_a_sweep():
    keys = {"j0": 1, "couplings": "bimodal"}
    chain, graph = {"kind": "chain", "n": 3}, {"kind": "diluted", "n": 4, "degree": 0.5}
    runs = gibbsga.run(sweep(24, chain=chain | keys, graph=graph | keys))
    assert (runs["ground_energy"] < 0).all()
    assert np.isfinite(runs["beta"]).all()


def test_the_memory_of_reading_is_foreseen(tmp_path):
    first, second = np.triu_indices(600, 1)
    np.savetxt(tmp_path / "big", np.transpose([first, second, first % 7 + 1]), "%d")
    read_model(files(FIXTURES / "ring.txt"), "imports come first")
    tracemalloc.start()
    model = read_model(files(tmp_path / "big"), "test")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.5 < model.reading_bytes / peak < 2


@pytest.mark.parametrize(("name", "optimum"), [("bqp50-1", -2098), ("bqp250-1", -45607)])
def test_published_qubos_reach_their_optima_unedited(published, name, optimum):
    path = published / "instances" / f"{name}.sparse"
    run = gibbsga.simulate(**files(path, "qubo-symmetric"), generations=1, **GA)
    assert totals(run) == pytest.approx(optimum, rel=1e-13)
    x = dict(zip(gibbsga.labels(run, "file"), gibbsga.best_spins(run, "file") > 0, strict=True))
    rows = np.loadtxt(path, int, skiprows=1)
    assert sum(q * x[i] * x[j] * (1 + (i != j)) for i, j, q in rows) == optimum


def test_a_problem_in_the_place_of_a_kind_is_refused_with_the_right_call():
    with pytest.raises(gibbsga.InputError, match=r'simulate\("data", data='):
        gibbsga.simulate(np.eye(3), generations=1, **GA)
