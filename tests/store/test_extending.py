"""Resuming and extending compute only what is missing, and refusals change nothing."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from gibbsga.execution import dispatch
from gibbsga.store import folder as folders
from gibbsga.store import layout
from gibbsga.store.runs import RunStore
from support import cli, small_sweep, snapshot, stored, write_toml

pytestmark = pytest.mark.usefixtures("tables_only")

SA = "optimisers/sa.zarr"
ANNEALING = {
    "kind": "annealing",
    "generations": 30,
    "schedule": "power",
    "beta0": 1,
    "xi": [0.3, 0.5],
}


def test_plain_xarray_opens_the_store_without_a_warning(finished):
    with warnings.catch_warnings(action="error"):
        runs = xr.open_zarr(finished / "runs.zarr")
        assert runs.chunksizes["model"] == (2,)
        runs.load()
        xr.open_zarr(finished / "summary.zarr").load()
    assert runs["beta"].dims == ("model", "sigma", "p_c", "p_m", "disorder", "seed", "generation")
    assert set(runs.dims) == set(runs["beta"].dims)
    assert runs["n"].values.tolist() == [70, 24]
    assert runs.sel(model="sk")["kind"].item() == "sk"
    assert runs["ground_exact"].values.tolist() == [[True] * 3, [False] * 3]
    assert runs.attrs["gibbsga_format"] == 2
    assert json.loads(runs.attrs["versions"])[0]["numpy"] == np.__version__
    assert json.loads(runs.attrs["sweep"])["ga"]["sigma"] == [2, 3]


def test_a_finished_sweep_starts_no_cluster(folder, monkeypatch):
    monkeypatch.setattr("gibbsga.execution.driver.Driver", None)
    before = snapshot(folder / "runs.zarr")
    gibbsga.run(small_sweep(), folder)
    assert snapshot(folder / "runs.zarr") == before


@pytest.mark.parametrize("runs_per_chunk", [2048, 5])
def test_extending_computes_only_new_runs_and_ends_like_a_fresh_sweep(
    finished, tmp_path, computed, monkeypatch, runs_per_chunk
):
    monkeypatch.setattr(layout, "_RUNS_PER_CHUNK", runs_per_chunk)
    monkeypatch.setattr(layout, "_RUNS_PER_INSTANCE", min(runs_per_chunk, 4))
    only_sk = {"sk": small_sweep()["models"]["sk"]}
    gibbsga.run(
        small_sweep(seeds=1, disorders=2, ga={"sigma": 3, "p_m": 0.02}, models=only_sk), tmp_path
    )
    gibbsga.run(small_sweep(seeds=1, disorders=2, ga={"p_m": 0.02}), tmp_path)
    gibbsga.run(small_sweep(), tmp_path)
    assert computed == [2, 2, 2, 6, 2, 40]
    xr.testing.assert_identical(stored(tmp_path), stored(finished))
    assert (tmp_path / "xi.csv").read_text() == (finished / "xi.csv").read_text()


def test_asking_for_fewer_drops_nothing(folder, finished):
    gibbsga.run(small_sweep(seeds=1, ga={"sigma": 3}), folder)
    xr.testing.assert_identical(stored(folder), stored(finished))
    assert (folder / "xi.csv").read_text() == (finished / "xi.csv").read_text()


def sk(**keys):
    return {"models": small_sweep()["models"] | {"sk": {"kind": "sk", "n": 24} | keys}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ga": {"sigma": [3, 4]}}, "adds sigma = 4 but drops sigma = 2"),
        ({"seeds": 1, "disorders": 4}, "keep the old values, or use another --out"),
        ({"ga": {"elite": [0, 1]}}, "dimensions"),
        ({"generations": 100}, "generations is 100, but the stored runs have 200"),
        ({"generations": 300, "seeds": 1}, "adds generations beyond 200 but drops seeds"),
        ({"seeds": 1, "optimisers": {"sa": ANNEALING}}, "adds the optimiser 'sa' but drops seeds"),
        ({"ga": {"local_search": True}}, "ga.local_search is True"),
        ({"root_seed": 1}, "root_seed is 1, but the stored runs have 0"),
        ({"learning": {"rate": 2}}, "learning.rate is 2.0, but the stored runs have 1.0"),
        ({"ga": {"population": 30}}, "ga.population is 30, but the stored runs have 20"),
        (sk(j=2), "models.sk.j is 2.0, but the stored runs have 1.0"),
        (sk(effort=2), "models.sk.effort is 2.0"),
        (sk(gibbs="limit"), "models.sk.gibbs is 'limit'"),
        ("stream", "random stream is version 2, but the stored runs have 1"),
    ],
)
def test_a_change_of_meaning_is_refused(folder, tmp_path, monkeypatch, changes, message):
    if changes == "stream":
        monkeypatch.setattr("gibbsga.store.updates.STREAM_VERSION", 2)
    path = write_toml(
        tmp_path / "edited.toml", small_sweep(**{} if changes == "stream" else changes)
    )
    before = snapshot(folder)
    result = cli("run", path, "--out", folder)
    assert result.exit_code == 2
    assert message in result.stderr
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", ["xi.csv", "runs.zarr"])
def test_someone_elses_files_are_never_overwritten(tmp_path, name):
    if name == "runs.zarr":
        xr.Dataset({"a": 1}).to_zarr(tmp_path / name, consolidated=False)
    else:
        (tmp_path / name).write_text("my thesis")
    before = snapshot(tmp_path)
    with pytest.raises(gibbsga.InputError, match="--out"):
        gibbsga.run(small_sweep(), tmp_path)
    assert snapshot(tmp_path) == before


def test_an_unfinished_store_is_reduced_only_with_partial(folder, tmp_path):
    store = folders.open_stores(folder)["ga"]
    block = store.salvage(store.regions()[0]).block
    block.done[0, 0, 0, 0, 0], block.done[0, 0, 0, 1, 1, 1], block.done[0, 1, 0, 1] = (
        False,
        False,
        False,
    )
    store.write_block(block)
    assert "39 of 48 runs are done" in cli("status", folder).stdout
    assert (
        "9 to do"
        in cli("plan", write_toml(tmp_path / "s.toml", small_sweep()), "--out", folder).stdout
    )
    refusal = cli("reduce", folder)
    assert (refusal.exit_code, "--partial" in refusal.stderr) == (2, True)

    assert cli("reduce", folder, "--partial").exit_code == 0
    table = pd.read_csv(folder / "xi.csv")
    assert table["runs"].tolist() == [4, 5, 6, 0, 6, 6, 6, 6]
    assert table["disorders"].tolist() == [2, 3, 3, 0, 3, 3, 3, 3]
    runs = stored(folder).sel(model="chain", sigma=2, p_m=0.02, generation=200)
    beta = runs["beta"].where(runs["done"]).mean("seed").mean("disorder")
    summary = gibbsga.reduce(runs, partial=True)
    assert summary["beta"].item() == pytest.approx(beta.item())


def test_adding_an_optimiser_computes_only_that_one(folder, tmp_path, computed):
    before, sweep = snapshot(folder / "runs.zarr"), small_sweep(optimisers={"sa": ANNEALING})
    runs = gibbsga.run(sweep, folder)
    assert computed == [0, 24]
    assert snapshot(folder / "runs.zarr") == before
    assert runs["sa"]["beta"].dims == ("model", "set_xi", "disorder", "seed", "generation")
    gibbsga.run(sweep, tmp_path / "fresh")
    for name in ("xi.csv", "residual.csv", "race.csv"):
        assert pd.read_csv(folder / name)["optimiser"].value_counts().to_dict() == {
            "ga": 8,
            "sa": 4,
        }
        assert (folder / name).read_text() == (tmp_path / "fresh" / name).read_text()
    xr.testing.assert_identical(stored(folder, SA), stored(tmp_path / "fresh", SA))

    gibbsga.run(small_sweep(ga={"sigma": [2, 3, 4]}), folder)  # leaving it out drops nothing
    assert (pd.read_csv(folder / "race.csv")["optimiser"] == "sa").sum() == 4
    with pytest.raises(gibbsga.InputError, match="but drops the optimiser 'sa'"):
        gibbsga.run(small_sweep(ga={"sigma": [2, 3, 4]}, seeds=3), folder)


def test_raising_generations_keeps_the_shorter_runs_until_the_longer_are_complete(
    finished, tmp_path, computed, monkeypatch
):
    monkeypatch.setattr(layout, "_RUNS_PER_CHUNK", 12)
    gibbsga.run(small_sweep(generations=50, seeds=1), tmp_path)
    shorter, write = stored(tmp_path), RunStore.write_block

    def failing(store, block):
        if block.region[0].start == 1:
            raise OSError("planted")
        write(store, block)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunStore, "write_block", failing)
        patch.setattr(dispatch, "_TASKS_PER_CORE", 1)  # so that results arrive in order
        with pytest.raises(OSError, match="planted"):
            gibbsga.run(small_sweep(), tmp_path, workers=1)
    xr.testing.assert_identical(stored(tmp_path), shorter)
    assert cli("reduce", tmp_path).exit_code == 0
    assert "ga to generation 200 on chain: 24 of 24 runs" in cli("status", tmp_path).stdout
    gibbsga.run(small_sweep(), tmp_path)
    assert computed == [6, 24, 0, 48, 0, 24]
    xr.testing.assert_identical(stored(tmp_path), stored(finished))
    assert (tmp_path / "xi.csv").read_text() == (finished / "xi.csv").read_text()
    assert not list(tmp_path.glob(".runs*"))


def test_the_race_can_be_changed_without_a_run(folder, computed):
    gibbsga.run(small_sweep(race={"budget": 1000}), folder)
    assert cli("reduce", folder).exit_code == 0
    assert (computed, set(pd.read_csv(folder / "race.csv")["budget"])) == ([], {1000})


def test_a_store_that_is_a_link_is_extended_where_it_stands(finished, tmp_path):
    folder, real = tmp_path / "results", tmp_path / "scratch" / "big.zarr"
    gibbsga.run(small_sweep(seeds=1, generations=100), folder)
    real.parent.mkdir()
    (folder / "runs.zarr").rename(real)
    (folder / "runs.zarr").symlink_to(real)
    for generations in (100, 200):
        gibbsga.run(small_sweep(generations=generations), folder)
    assert ((folder / "runs.zarr").is_symlink(), list(real.parent.iterdir())) == (True, [real])
    xr.testing.assert_identical(stored(folder), stored(finished))
