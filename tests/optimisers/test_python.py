"""A user's own optimiser."""

import functools
import random
import shutil

import numpy as np
import pytest
import xarray as xr

import gibbsga
from gibbsga.optimisers.python.code import from_file, from_function
from support import cli, snapshot, stored, write_toml

pytestmark = pytest.mark.usefixtures("tables_only")

SOURCE = """\
import numpy as np
from draws import uniform


def evolve(problem, rng, members, unlucky=-1.0):
    while True:
        spins = uniform(rng, (members, problem.n))
        if members == unlucky:
            raise KeyError("planted")
        problem.energy(spins)
        yield spins
"""


def sweep(function, **arguments):
    optimiser = {"kind": "python", "function": function, **arguments}
    models = {"chain": {"kind": "chain", "n": 70}}
    return {"generations": 12, "seeds": 3, "models": models, "optimisers": {"own": optimiser}}


def simulate(function, kind="sk", **keys):
    optimiser = {"kind": "python", "function": function}
    return gibbsga.simulate(kind, n=12, generations=4, optimiser=optimiser, **keys)


@pytest.fixture
def command(tmp_path):
    (tmp_path / "own.py").write_text(SOURCE)
    (tmp_path / "draws.py").write_text(
        "def uniform(rng, shape):\n    return rng.choice([-1, 1], shape)"
    )

    def command(name="run", **arguments):
        path = write_toml(
            tmp_path / "s.toml", sweep("own.py:evolve", **{"members": [2, 5]} | arguments)
        )
        return cli(name, path, "--out", tmp_path / "out")

    return command


def test_what_is_recorded_is_what_it_did():
    seen = []

    def evolve(problem, rng):
        couplings = problem.couplings.toarray()
        while True:
            tried, spins = rng.choice([-1.0, 1.0], (2, 3, problem.n))
            energies = [problem.energy(tried[0]), *problem.energy(tried[1:])]
            expected = (
                -np.einsum("mi,ij,mj->m", tried, couplings, tried) / 2 - tried @ problem.fields
            )
            np.testing.assert_allclose(energies, expected)
            problem.count(10)
            seen.append(1)
            yield spins.astype(int).tolist()

    run = simulate(evolve, keep_populations=True)
    couplings, spins = gibbsga.couplings(run, "sk").toarray(), run["spins"].to_numpy()
    energies = -np.einsum("gmi,ij,gmj->gm", spins, couplings, spins) / 2
    np.testing.assert_allclose(run["energy_mean"], energies.mean(axis=1) / 12)
    np.testing.assert_array_equal(run["evaluations"], 13 * np.arange(1, 6))
    assert (run["energy_min_so_far"] <= np.minimum.accumulate(run["energy_min"].values)).all()
    assert not seen  # it ran on a copy, as it would on a worker


def test_spins_that_change_in_place_are_evaluated_again():
    def nudging(problem, rng):
        spins, couplings = np.ones((3, problem.n), int), problem.couplings.toarray()
        while True:
            spins[rng.integers(3), rng.integers(problem.n)] *= -1
            expected = -((spins @ couplings) * spins).sum(axis=1) / 2
            np.testing.assert_allclose(problem.energy(spins), expected, atol=1e-9)
            yield spins

    assert gibbsga.run(sweep(nudging))["done"].all()


def test_the_best_so_far_includes_what_was_only_evaluated():
    def evolve(problem, rng):
        problem.energy(1 - 2 * (np.arange(4096)[:, None] >> np.arange(12) & 1))
        while True:
            yield np.ones((1, 12))

    run = simulate(evolve)
    assert (run["energy_min_so_far"] == run["ground_energy"]).all()
    assert run["energy_variance"].isnull().all()


def test_runs_that_use_the_global_generators_repeat_and_leave_them_alone():
    def evolve(problem, rng, sizes):
        while True:
            members = random.randint(1, sizes)
            yield np.sign(np.random.random((members, problem.n)) - 0.5)  # noqa: NPY002

    before = random.getstate()
    one, three = (gibbsga.run(sweep(evolve, sizes=[1, 9]), workers=count) for count in (1, 3))
    xr.testing.assert_identical(one, three)
    assert len(np.unique(one["energy_mean"].sel(sizes=9, generation=0))) == 3
    assert random.getstate() == before


def constant(value, generations=10):
    def evolve(problem, rng):
        for _ in range(generations):
            yield value

    return evolve


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (constant(np.ones(12)), r"line \d+, in generation 0: it yielded shape \(12,\), and not"),
        (constant(np.ones((12, 3))), r"shape \(12, 3\), and not \(members, n\) with n = 12"),
        (constant(np.eye(12)), "the value 0.0, but spins are"),
        (constant(np.eye(12, dtype=np.uint8)), "the value 0, but spins are"),
        (constant(np.ones((2, 12), bool)), "the value True"),
        (constant(np.full((2, 12), np.nan)), "the value nan"),
        (constant([[1] * 12, [1]]), "unequal lengths"),
        (constant(None), r"shape \(\)"),
        (
            constant(np.ones((2, 12)), 4),
            "in generation 4: it ended, but must yield generations 0 to 4",
        ),
        (lambda problem, rng: np.ones((2, 12)), "it is no generator"),
        (lambda problem: None, "TypeError: .*takes 1 positional argument"),
        (lambda problem, rng: problem.energy([0] * 12), r"test_python.py, line \d+, .*energy got"),
        (lambda problem, rng: exit(3), "SystemExit"),
    ],
)
def test_mistakes_are_named(function, message):
    with pytest.raises(gibbsga.WorkError, match=message):
        simulate(function)


def test_an_exception_names_file_line_and_run_and_the_other_runs_are_kept(command, tmp_path):
    result = command(unlucky=5)
    assert result.exit_code == 1
    assert "3 run(s) failed, such as own on chain, members = 5, disorder 0, seed " in result.stderr
    assert f"{tmp_path / 'own.py'}, line 9, in generation 0: KeyError: 'planted'" in result.stderr
    done = gibbsga.open(tmp_path / "out")["done"]
    assert done.all(["model", "disorder", "seed"]).values.tolist() == [True, False]


@pytest.mark.parametrize("name", ["own.py", "draws.py"])
def test_an_edit_is_noticed_but_not_a_comment(command, tmp_path, name):
    assert command().exit_code == 0
    before, text = stored(tmp_path / "out", "optimisers/own.zarr"), (tmp_path / name).read_text()
    (tmp_path / name).write_text(f"# A comment\n\n{text}")
    assert command(members=[2, 3, 5]).exit_code == 0
    after = stored(tmp_path / "out", "optimisers/own.zarr")
    xr.testing.assert_equal(after.sel(members=[2, 5]), before)
    (tmp_path / name).write_text(text.replace("-1", "-2"))
    result = command(members=[2, 3, 5])
    assert (result.exit_code, "the edited code" in result.stderr) == (2, True)


def test_an_edit_in_a_package_beside_the_file_is_noticed(tmp_path):
    (tmp_path / "own.py").write_text("from mine.rates import RATE\ndef evolve(): pass")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "__init__.py").touch()

    def digest(text):
        (tmp_path / "mine" / "rates.py").write_text(text)
        return from_file("own.py:evolve", tmp_path).digest

    assert digest("RATE = 1") == digest("RATE = 1  # one") != digest("RATE = 2")


def test_an_optimiser_that_never_finished_a_run_can_be_corrected(command, tmp_path, computed):
    store = tmp_path / "out" / "optimisers" / "own.zarr"
    (tmp_path / "own.py").write_text(SOURCE.replace("energy(spins)", "energy(spin)"))
    assert command(mistyped=[1, 2], generations=5).exit_code == 1
    (store / "notes.txt").write_text("mine")
    (tmp_path / "own.py").write_text(SOURCE)
    assert [command("plan").exit_code, command().exit_code] == [0, 0]
    assert computed == [1, 12, 0, 6]
    assert (store / "notes.txt").exists()
    assert cli("verify", tmp_path / "out").exit_code == 0

    shutil.rmtree(store / "done")  # lost flags do not make it unused
    assert "move own.zarr out of the folder" in command(unlucky=3).stderr


def test_an_optimiser_that_always_fails_does_not_hold_up_the_others(tmp_path):
    failing = sweep(constant(None)) | {"ga": {"sigma": 2, "p_c": 0, "p_m": 0.1}}
    with pytest.raises(gibbsga.WorkError):
        gibbsga.run(failing, tmp_path)
    assert "own.zarr: has no finished run" in cli("reduce", tmp_path).stderr
    assert cli("reduce", tmp_path, "--partial").exit_code == 0
    assert gibbsga.run(failing | {"optimisers": {}, "seeds": 4}, tmp_path)["done"].sum() == 4


def test_only_run_executes_it_and_no_folder_holds_it(command, tmp_path):
    witness = tmp_path / "executed"
    (tmp_path / "own.py").write_text(f"{SOURCE}\nopen({str(witness)!r}, 'w').close()")
    assert command("plan").exit_code == 0
    assert not witness.exists()
    assert command().exit_code == 0
    witness.unlink()
    for name in ("status", "verify", "reduce", "report"):
        assert cli(name, tmp_path / "out").exit_code == 0
    assert not witness.exists()
    assert not any(b"planted" in contents for contents in snapshot(tmp_path / "out").values())


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("def evolve(:", {}, "is not valid Python"),
        ("def other(): pass", {}, "defines no evolve"),
        (SOURCE, {"members": [1, "a"]}, "members = [1, 'a'] must be a finite number"),
        (SOURCE, {"members": {"a": 1}}, "must be a finite number"),
        (SOURCE, {"a/b": 1}, "'a/b' cannot name an argument"),
    ],
)
def test_a_bad_table_is_refused_before_anything_runs(command, tmp_path, text, arguments, message):
    (tmp_path / "own.py").write_text(text)
    result = command(**arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_an_argument_never_shadows_a_result(tmp_path):
    def evolve(problem, rng, beta, seed, Style):
        while True:
            yield np.ones((2, problem.n))

    runs = gibbsga.run(sweep(evolve, beta=[1, 2.5], seed=7, Style=["=a", "b"]), tmp_path)
    assert runs["beta"].dims[1:3] == ("Style", "set_beta")
    assert runs["set_seed"].item() == 7
    assert ",'=a," in (tmp_path / "xi.csv").read_text()


def test_a_notebooks_function_is_known_by_all_that_it_uses():
    def digest(body="return helper() * RATE", helper="return 1", rate="0.5", filename="<cell 1>"):
        space = {"__name__": "__main__"}
        text = f"RATE = {rate}\ndef helper():\n {helper}\ndef evolve():\n {body}"
        exec(compile(text, filename, "exec"), space)
        return from_function(functools.partial(space["evolve"])).digest

    assert digest() == digest(filename="<cell 2>") == digest(helper="return 1  # one")
    edits = digest(body="return helper() + RATE"), digest(helper="return 2"), digest(rate="0.6")
    assert len({digest(), *edits}) == 4


ANNOTATED = """
import dataclasses, typing
if typing.TYPE_CHECKING:
    from numpy.random import Generator

@dataclasses.dataclass
class Draw:
    rng: Generator
    def __call__(self, n: int, *, members: int = 2) -> Generator:
        return self.rng.choice([-1, 1], (members, n))

def evolve(problem, rng: Generator):
    while True:
        yield Draw(rng)(problem.n)
"""


def test_a_notebooks_annotations_may_name_what_only_a_type_checker_sees():
    def defined(text):
        exec(text, space := {"__name__": "__main__"})
        return space["evolve"]

    assert gibbsga.run(sweep(defined(ANNOTATED)))["done"].all()
    texts = ANNOTATED, f"# A comment\n{ANNOTATED}", ANNOTATED.replace("= 2", "= 3")
    plain, moved, edited = (from_function(defined(text)).digest for text in texts)
    assert plain == moved != edited
