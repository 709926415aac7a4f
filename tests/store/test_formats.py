"""What released versions stored still opens, and the same sweeps still give the same runs."""

import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from gibbsga.store import building, swapping
from support import ROOT, cli, snapshot, stored

pytestmark = pytest.mark.usefixtures("no_report")

ENERGIES = ["energy_mean", "energy_min", "energy_variance", "diversity", "checksum"]
POWER_LAW = "anneal-beta0.1-xi0.5"


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def unpack(name):
        shutil.unpack_archive(ROOT / "tests" / "fixtures" / f"{name}.zip", tmp_path)
        return tmp_path

    return unpack


@pytest.fixture
def annealed(unpack):
    return unpack("format-1-annealed") / "annealed"


def annealed_sweep(folder, **changes):
    return tomllib.loads(folder.with_suffix(".toml").read_text()) | changes


def assert_holds(runs, before, names=None, redone=False):
    """`runs` has the values of `before`, under its labels.

    Temperatures that were `redone` may differ in their last digits, as exp does between CPUs.
    """
    runs = runs.sel({name: before[name] for name in before.indexes})
    for name in names or before.data_vars:
        if redone and name in ("beta", "beta_matched", "variance_ratio"):
            np.testing.assert_allclose(runs[name], before[name], 1e-9, 1e-12, err_msg=name)
        else:
            np.testing.assert_array_equal(runs[name], before[name], err_msg=name)


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_store_of_every_released_format_opens_whole_and_is_left_as_it_is(unpack, name):
    folder = unpack(name) / "results"
    before, files = stored(folder), snapshot(folder / "runs.zarr")
    residuals = pd.read_csv(folder / "residual.csv")["residual"]
    for command in ("status", "verify", "reduce", "report"):
        assert cli(command, folder).exit_code == 0
    assert cli("run", "sweep.toml", "--out", folder).exit_code == 0
    assert snapshot(folder / "runs.zarr") == files
    np.testing.assert_allclose(pd.read_csv(folder / "residual.csv")["residual"], residuals)
    assert not list(folder.glob("*kept*"))

    runs = gibbsga.open(folder, "ga")
    assert_holds(
        runs,
        before,
        [
            name
            for name in before.data_vars
            if "node" not in before[name].dims and name != "best_spins"
        ],
    )
    assert runs["beta_local"].isnull().all() == (name == "format-1")
    spins = gibbsga.best_spins(runs, "file")
    assert "".join("+" if spin > 0 else "-" for spin in spins) == before["best_spins"].sel(
        model="file", disorder=0
    )


@pytest.mark.parametrize(
    ("archive", "sweep", "folder"),
    [
        ("format-1", "sweep.toml", "results"),
        ("format-1-operators", "tournaments.toml", "tournaments"),
        ("format-1-operators", "boltzmann.toml", "boltzmann"),
    ],
)
def test_every_route_selection_and_crossover_gives_the_released_energies(
    unpack, archive, sweep, folder
):
    before, again = stored(unpack(archive) / folder), gibbsga.run(sweep)
    assert_holds(again, before, ENERGIES)
    exact = before["ground_exact"].all("disorder") | (before["gibbs"] == "limit")
    np.testing.assert_allclose(again["beta"][exact], before["beta"][exact], rtol=1e-9, atol=1e-12)


def test_other_optimisers_give_the_released_energies(unpack):
    folder, again = unpack("format-2") / "results", gibbsga.run("sweep.toml")
    assert len(again) > 3
    for name, runs in again.items():
        assert_holds(runs, gibbsga.open(folder, name), [*ENERGIES, "evaluations"])


@pytest.mark.parametrize("changes", [{"seeds": 3}, {"generations": 100}])
def test_format_1_extends_with_its_values_unchanged(annealed, computed, changes):
    before, early = stored(annealed), xr.open_zarr(annealed / "runs.zarr")
    annealings = snapshot(annealed / "anneal.zarr")
    runs = gibbsga.run(annealed_sweep(annealed, **changes), annealed)
    assert computed == [0, 8 if "seeds" in changes else 16]
    assert_holds(stored(annealed), before.isel(generation=slice(-1)), redone="seeds" not in changes)
    lacking = runs["evaluations"].isnull().any([name for name in runs.dims if name != "seed"])
    assert lacking.values.tolist() == ([True, True, False] if "seeds" in changes else [False] * 2)
    assert snapshot(annealed / "anneal.zarr") == annealings
    assert not [*annealed.glob("*.svg"), *annealed.glob("figures/*"), *annealed.glob("*kept*")]
    assert cli("verify", annealed).exit_code == 0
    with pytest.raises((RuntimeError, ValueError), match=r"Zstd|checksum"):
        early["energy_mean"].to_numpy()


def test_format_1_resumes_and_takes_another_optimiser(annealed, computed):
    before = stored(annealed)
    (annealed / "runs.zarr" / "beta" / "c.1.0.0.0.0.0.0").unlink()
    (annealed / "runs.zarr" / "given_refuted" / "c.0.0").unlink()
    rival = {"kind": "annealing", "schedule": "logarithmic", "beta0": 1}
    gibbsga.run(annealed_sweep(annealed, optimisers={"sa": rival}), annealed)
    assert computed == [0, 8 + 8]
    assert_holds(stored(annealed), before, redone=True)


def test_annealing_of_format_1_is_reported_extended_and_never_overwritten(annealed, computed):
    names = "anneal", POWER_LAW
    before = {name: xr.open_zarr(annealed / f"{name}.zarr").load() for name in names}
    differences = pd.read_csv(annealed / "anneal.csv")["difference"]
    assert cli("report", annealed).exit_code == 0
    np.testing.assert_allclose(
        pd.read_csv(annealed / "anneal.csv")["difference"], differences, atol=1e-12
    )
    for name in names:
        assert_holds(gibbsga.open(annealed, name), before[name])

    gibbsga.run(annealed_sweep(annealed, seeds=3), annealed)
    assert cli("anneal", annealed, "--beta0", 0.1, "--xi", 0.5).exit_code == 0
    assert computed == [0, 8, 0, 8]
    assert_holds(gibbsga.open(annealed, POWER_LAW), before[POWER_LAW])
    extended = gibbsga.open(annealed, POWER_LAW).load()
    shutil.rmtree(annealed / f"{POWER_LAW}.zarr")
    assert cli("anneal", annealed, "--beta0", 0.1, "--xi", 0.5).exit_code == 0
    assert_holds(gibbsga.open(annealed, POWER_LAW), extended, list(before[POWER_LAW].data_vars))

    assert cli("anneal", annealed).exit_code == 0  # the mean schedule gives way to each run's own
    assert_holds(gibbsga.open(annealed, "anneal-kept-1"), before["anneal"])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", ["_copy_runs", "_succeed", "rename", "rmtree"])
@pytest.mark.slow
def test_a_kill_during_migration_loses_nothing(annealed, step):
    """Once it has struck, nothing more is done, not even the clean-up."""
    before, dead, settle = stored(annealed), [], swapping.settle

    def strike(*_):
        dead.append(True)
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(swapping, "settle", lambda path: None if dead else settle(path))
        if step == "rename":
            rename = type(annealed).rename
            patch.setattr(
                type(annealed),
                "rename",
                lambda path, to: (strike if to.name == "runs.zarr" else rename)(path, to),
            )
        else:
            patch.setattr(shutil if step == "rmtree" else building, step, strike)
        gibbsga.run(annealed_sweep(annealed, seeds=3), annealed)
    assert_holds(gibbsga.open(annealed), before, ENERGIES)
    gibbsga.run(annealed_sweep(annealed, seeds=3), annealed)
    assert_holds(stored(annealed), before)


def test_a_half_refreshed_copy_of_format_1_is_refused(annealed):
    path = annealed / "runs.zarr" / "zarr.json"
    path.write_text(path.read_text().replace(r"\"n\":70", r"\"n\":71"))
    before = snapshot(annealed / "runs.zarr")
    for command in ("verify", "reduce"):
        result = cli(command, annealed)
        assert (result.exit_code, "files disagree" in result.stderr) == (2, True)
    assert snapshot(annealed / "runs.zarr") == before
