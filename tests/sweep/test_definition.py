"""Sweep files are checked before anything starts."""

import subprocess
import sys

import numpy as np
import pytest

from gibbsga.generations import recorded_generations
from gibbsga.sweep import stored
from gibbsga.sweep.reading import read_sweep
from support import ROOT, cli, small_sweep, write_toml


def model(**keys):
    return {"models": {"m": {"kind": "chain", "n": 10} | keys}}


def rival(**keys):
    return {"optimisers": {"sa": {"kind": "annealing", "schedule": "power", "beta0": 1} | keys}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generation": 5}, "unknown key 'generation'; did you mean generations?"),
        ({"ga": {"sigam": 2}}, "[ga] unknown key 'sigam'; did you mean sigma?"),
        ({"learning": {"x": 2}}, "[learning] unknown key 'x'; use only t0, rate"),
        (model(gibs="limit"), "[models.m] unknown key 'gibs'; did you mean gibbs?"),
        ({"ga": {"sigma": [2, 200]}}, "sigma = 200 exceeds population = 20; lower sigma"),
        ({"ga": {"sigma": 2.5}}, "ga.sigma = 2.5 is not a whole number"),
        ({"ga": {"sigma": True}}, "ga.sigma = True is not a number"),
        ({"ga": {"p_c": 1.5}}, "ga.p_c = 1.5 is too large; use at most 1"),
        ({"ga": {"p_m": [0.1, -0.1]}}, "ga.p_m = -0.1 is too small; use at least 0"),
        ({"ga": {"p_m": float("nan")}}, "ga.p_m = nan is not a finite number"),
        ({"ga": {"p_m": "0,5"}}, "ga.p_m = '0,5' must be a valid number"),
        ({"ga": {"p_m": []}}, "ga.p_m = [] is empty; give at least one"),
        ({"ga": {"p_m": [0.1, 0.1]}}, "repeats a value; give each once"),
        ({"ga": {"elite": 20}}, "lower elite"),
        ({"ga": {"selection": "boltzmann"}}, "takes beta_s; give it in place of sigma"),
        ({"ga": {"beta_s": 1}}, 'beta_s needs selection = "boltzmann"'),
        ({"ga": {"crossover": "1pt"}}, "ga.crossover = '1pt' is not known; use 'one-point'"),
        ({"ga": {"crossover": "two-point"}} | model(n=2), "needs n ≥ 3"),
        ({"generations": 0}, "generations = 0 is too small"),
        ({"learning": {"rate": 0}}, "learning.rate = 0 is too small; use more than 0"),
        ({"models": {}}, "models is empty"),
        ({"models": {"kind": "chain"}}, "models.kind is not a table"),
        ({"models": {"a\x1b[2J": {"kind": "chain", "n": 5}}}, "cannot name a model"),
        (model(kind="regular", n=5, degree=3), "no regular graph has n = 5 and degree = 3"),
        (model(kind="regular", n=4, degree=2.5), "the degree must be whole"),
        (model(kind="diluted", n=10), "needs a degree"),
        (model(kind="diluted", n=10, degree=0.1), "use 0.2 to 9"),
        (model(kind="regular", n=10**6, degree=12), "degree = 12 is out of range"),
        (model(kind="chain", n=10, degree=2), "takes no degree"),
        (model(kind="sk", n=10, h=0.5, gibbs="limit"), "does not exist at h = 0.5"),
        (model(kind="diluted", n=10, degree=2, gibbs="limit"), "not exist for a random graph"),
        (model(kind="sk", n=10, h=[]), "models.m.h = [] is empty"),
        (model(kind="sk", n=10, h=[1, 1.0]), "two models are named 'm-h=1'"),
        (model(kind="sk", n=[9] * 50, h=[0] * 50, j=[1] * 50), "make over 100,000 models"),
        (model(kind="ring"), "models.m.kind = 'ring' is not known; use one of chain, sk"),
        (model(n=1), "models.m.n = 1 is too small"),
        (model(n=[]), "models.m.n = [] is empty"),
        (model(n=[5, 5]), "two models are named 'm-n5'"),
        (model(j=0), "j0 and j are both 0"),
        (model(kind="sk", j=0, j0=1, gibbs="limit"), "no invertible limit curve"),
        (model(kind="sk", n=10**5), "too large for SK"),
        (model(kind="lattice"), "a lattice takes shape"),
        (
            {"models": {"m": {"kind": "lattice", "shape": [2, 8]}}},
            "models.m.shape = 2 is too small",
        ),
        (
            {"models": {"m": {"kind": "file", "path": "x", "format": "coo"}}, "disorders": 1},
            "models.m.path: ",
        ),
        ({"ga": {"mutations": 1}}, "p_m and mutations (n·p_m) say the same"),
        ({"ga": {"local_search": 1}}, "ga.local_search = 1 is neither true nor false"),
        ({"ga": {"beta_s_exponent": 1}}, 'beta_s_exponent needs selection = "boltzmann"'),
        ({"race": {"target": -1}}, "race.target = -1 is too small"),
        ({"optimisers": {"kind": "ga"}}, "optimisers.kind is not a table"),
        ({"optimisers": {"../x": {"kind": "ga"}}}, "cannot name an optimiser"),
        ({"optimisers": {"GA": {"kind": "ga"}}}, "two optimisers are named 'ga'"),
        (rival(kind="tabu"), "optimisers.sa.kind = 'tabu' is not known; use one of ga, annealing"),
        (rival(), 'schedule = "power" needs xi'),
        (rival(xi=0.5, beta_final=2), 'schedule = "power" takes no beta_final'),
        (rival(xi=0.5, beta0=0), "needs β above 0"),
        (rival(xi=0.5, resample=True), "resample needs several walkers"),
        (rival(xi=0.5, walkers=4), "[optimisers.sa] unknown key 'walkers'"),
        (rival(kind="python"), "optimisers.sa.function: is missing"),
        (rival(kind="python", function="evolve"), "names no function"),
        (rival(kind="python", function="none.py:evolve"), "none.py: No such file"),
        ({"seeds": 10**12}, "exceed the limit of 100,000,000; use fewer seeds"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, changes, message):
    path = write_toml(tmp_path / "bad.toml", small_sweep(**changes))
    result = cli("run", path, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: {path}: ")
    assert message in result.stderr
    assert result.output.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("a = \n", "line 1"),
        ("[ga]", "generations is missing"),
        ("seeds = 1", "has 0 optimisers"),
    ],
)
def test_a_missing_or_broken_file(tmp_path, text, message):
    if text:
        (tmp_path / "bad.toml").write_text(text)
    result = cli("run", tmp_path / "bad.toml", "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert "bad.toml: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(("resource", "workers"), [("memory", 4000), ("disk", 1)])
def test_a_sweep_too_large_for_the_machine(tmp_path, monkeypatch, resource, workers):
    sweep = small_sweep(models={"sk": {"kind": "sk", "n": 10_000}})
    if resource == "disk":
        monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 10**5}))
    result = cli(
        "run",
        write_toml(tmp_path / "big.toml", sweep),
        "--out",
        tmp_path / "out",
        "--workers",
        workers,
    )
    assert result.exit_code == 2
    assert f"of {resource}, and" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_mistake_is_found_without_the_slow_imports(tmp_path):
    script = (
        "import sys, gibbsga.cli.commands, gibbsga.sweep.reading, gibbsga.sweep.resources\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numba", "scipy", "pandas", "xarray", "dask", "zarr"} & set(loaded.split())


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = ROOT / "sweeps" / "paper.toml"
    text = (
        clean.read_text()
        .replace("[ga]", "[GA]")
        .replace("n = 500", "N = 5e2")
        .replace('"sk"', '"SK"')
    )
    text = text.replace("[2, 3, 4]", "[4, 2.0, 3,]").replace(" = ", "\t=\t").replace("\n", "\r\n")
    (tmp_path / "saved.toml").write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert read_sweep(tmp_path / "saved.toml") == read_sweep(clean)


def test_lists_become_dimensions_and_sizes_become_models():
    ga = {"population": np.array([30, 20]), "elite": range(2), "crossover": ["uniform"]}
    grid = read_sweep(small_sweep(ga=ga, models={"sk": {"kind": "sk", "n": [50, 25]}})).grids["ga"]
    assert list(grid.axes)[1:-2] == ["sigma", "p_c", "p_m", "population", "elite", "crossover"]
    assert grid.axes["model"] == ("sk-n25", "sk-n50")
    assert grid.axes["population"] == (20, 30)
    assert stored.from_attributes(stored.as_attributes(grid)) == grid


@pytest.mark.parametrize(
    "name", ["quick", "paper", "race", "scaling", "lattices", "boltzmann", "findings"]
)
def test_bundled_sweeps_can_be_written_out_and_planned(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert cli("init", name).exit_code == 0
    assert "CPU time" in cli("plan", f"{name}.toml").stdout
    assert cli("init", name).exit_code == 2
    assert [path.name for path in tmp_path.iterdir()] == [f"{name}.toml"]


def test_recorded_generations():
    assert recorded_generations(3).tolist() == [0, 1, 2, 3]
    assert recorded_generations(21).tolist() == [*range(12), 13, 14, 16, 18, 20, 21]
    assert recorded_generations(10_000)[-2:].tolist() == [8913, 10_000]
