"""Any one file can be lost, and no mixture of two states of a store gives wrong tables."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import gibbsga
from gibbsga import schema
from gibbsga.schema import RUN_VARIABLES
from gibbsga.store import folder as folders
from gibbsga.store import layout
from gibbsga.store.updates import mend
from support import cli, slow, small_sweep, snapshot, stored

pytestmark = pytest.mark.usefixtures("tables_only")

TABLES = ("xi.csv", "residual.csv", "race.csv")


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def tables(folder):
    return [(folder / name).read_text() for name in TABLES]


@pytest.mark.slow
def test_every_file_but_the_runs_is_restored_from_the_others(tmp_path):
    """Each suffers one kind of damage in turn. Mending must give back every byte that matters."""
    (tmp_path / "graph").write_text("".join(f"{i} {i + 1} {i % 5 - 2.5}\n" for i in range(30)))
    models = small_sweep()["models"] | {
        "own": {"kind": "file", "path": tmp_path / "graph", "format": "ising"}
    }
    gibbsga.run(small_sweep(models=models, generations=20), folder := tmp_path / "results")

    def contents():
        files = snapshot(folder / "runs.zarr").items()
        return {
            path: json.loads(data) if path.name == "zarr.json" else data for path, data in files
        }

    before = contents()
    victims = [
        path
        for path in sorted(before)
        if path.name == "zarr.json" or path.parent.name not in RUN_VARIABLES
    ]
    assert len(victims) > 90
    for number, victim in enumerate(victims):
        (truncate, flip_a_bit, Path.unlink)[number % 3](victim)
        faults = mend(folders.open_stores(folder)["ga"])[1]
        assert [(fault.file, fault.loses_runs) for fault in faults] == [(victim, False)]
        after = contents()
        assert after.keys() == before.keys()
        assert [path for path in before if before[path] != after[path]] == [], victim


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize("name", [slow("beta"), "variance_ratio"])
def test_a_chunk_of_runs_is_refused_and_then_redone(finished, tmp_path, computed, damage, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "_RUNS_PER_CHUNK", 8)
        gibbsga.run(small_sweep(), tmp_path)
    victim = max((tmp_path / "runs.zarr" / name).glob("c*"))
    damage(victim)
    refusal = cli("reduce", tmp_path, "--partial")
    assert (refusal.exit_code, str(victim) in refusal.stderr) == (1, True)
    if damage is not truncate:  # `run` must also manage without `verify`
        check = cli("verify", tmp_path)
        assert (check.exit_code, check.stdout) == (1, f"damaged: {victim}\n")
        assert cli("verify", tmp_path).exit_code == 0
        runs = stored(tmp_path)
        assert runs["beta"].where(~runs["done"]).isnull().all()
    gibbsga.run(small_sweep(), tmp_path)
    assert computed == [6, 48, 0, 8]
    xr.testing.assert_identical(stored(tmp_path), stored(finished))
    assert tables(tmp_path) == tables(finished)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize("name", ["beta", "ground_energy"])
def test_damage_does_not_pass_the_python_function_either(folder, damage, name):
    damage(max((folder / "runs.zarr" / name).glob("c*")))
    with pytest.raises(gibbsga.WorkError, match="damaged"):
        gibbsga.reduce(xr.open_zarr(folder / "runs.zarr"))


@pytest.mark.parametrize("name", ["zarr.json", "backup/zarr.json"])
def test_a_changed_definition_is_not_believed(folder, finished, computed, name):
    path = folder / "runs.zarr" / name
    edited = path.read_text().replace(r"\"n\": 70", r"\"n\": 71", 1)
    assert edited != path.read_text()
    path.write_text(edited)
    assert "48 of 48" in cli("status", folder).stdout
    gibbsga.run(small_sweep(), folder)
    assert computed == []
    xr.testing.assert_identical(stored(folder), stored(finished))


def test_instances_whose_record_and_view_are_both_lost_are_searched_again(
    folder, finished, computed
):
    for name in ("backup/records", "best_energy"):
        (folder / "runs.zarr" / name / "c.0.0").unlink()
    gibbsga.run(small_sweep(), folder)
    assert computed == [6, 0]
    xr.testing.assert_identical(stored(folder), stored(finished))


def test_a_newer_format_is_refused_by_name(folder):
    shutil.rmtree(folder / "runs.zarr" / "backup")
    path = folder / "runs.zarr" / "zarr.json"
    path.write_text(path.read_text().replace('"gibbsga_format": 2', '"gibbsga_format": 3'))
    result = cli("status", folder)
    assert (result.exit_code, "has format 3" in result.stderr) == (2, True)


def chains(*sizes):
    models = {"chain": {"kind": "chain", "n": list(sizes)}}
    return small_sweep(generations=20, disorders=2, ga={"sigma": 2}, models=models)


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """A store before and after an extension that moves every run, in chunks of one shape."""
    before, after = tmp_path_factory.mktemp("before"), tmp_path_factory.mktemp("after")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "_RUNS_PER_CHUNK", 8)
        gibbsga.run(chains(90), before)
        shutil.copytree(before, after, dirs_exist_ok=True)
        gibbsga.run(chains(30, 90), after)
    return before, after


@pytest.mark.parametrize("seed", [*range(2), *map(slow, range(2, 40))])
def test_a_mixture_of_two_states_gives_the_right_tables_or_a_refusal(states, tmp_path, seed):
    rng, (before, after) = np.random.default_rng(seed), states
    folder = shutil.copytree(before, tmp_path / "mixed")
    share = rng.choice([0.05, 0.5, 0.95])
    headers_alike = [rng.random() < share] * 2 if seed % 4 else rng.random(2) < 0.5
    chosen = dict(zip(("zarr.json", "backup/zarr.json"), headers_alike, strict=True))
    for path in sorted(snapshot(after / "runs.zarr")):
        name = path.relative_to(after / "runs.zarr").as_posix()
        if chosen.get(name, rng.random() < share):
            (folder / "runs.zarr" / name).parent.mkdir(exist_ok=True)
            shutil.copy(path, folder / "runs.zarr" / name)
    if cli("reduce", folder).exit_code == 0:
        assert tables(folder) in (tables(before), tables(after))
    if len(set(headers_alike)) == 1:
        gibbsga.run(chains(30, 90), folder)
        assert tables(folder) == tables(after)
    else:
        with pytest.raises(gibbsga.InputError, match="partly refreshed"):
            gibbsga.run(chains(30, 90), folder)


@pytest.mark.parametrize("name", ["variance_ratio", "backup/digests"])
def test_a_chunk_that_is_older_than_its_flags_is_noticed(folder, finished, name):
    store = folders.open_stores(folder)["ga"]
    [region] = store.regions()
    values = store.arrays[name].read_intact(region)
    values[0, 0, 0, 0, 0, 0] = schema.FILLS[store.arrays[name].spec.variable.dtype]
    store.arrays[name].write(region, values)
    assert "47 of 48 runs stand" in cli("verify", folder).stderr
    gibbsga.run(small_sweep(), folder)
    xr.testing.assert_identical(stored(folder), stored(finished))


@pytest.mark.parametrize("runs_per_chunk", [8, 2048])
def test_a_reader_from_before_an_extension_gets_its_own_numbers_or_an_error(
    tmp_path, monkeypatch, runs_per_chunk
):
    monkeypatch.setattr(layout, "_RUNS_PER_CHUNK", 8)
    returned = gibbsga.run(chains(60, 90), tmp_path)
    plain, loaded = (
        xr.open_zarr(tmp_path / "runs.zarr"),
        xr.open_zarr(tmp_path / "runs.zarr").load(),
    )
    spins = gibbsga.best_spins(loaded, "chain-n90", 1)
    monkeypatch.setattr(layout, "_RUNS_PER_CHUNK", runs_per_chunk)
    gibbsga.run(chains(30, 60, 90), tmp_path)
    for name in ("energy_mean", "ground_energy", "done", "n"):
        for model in range(2):
            with pytest.raises((ValueError, RuntimeError)):
                plain[name][model].to_numpy()
            with pytest.raises(gibbsga.InputError, match="reopen it"):
                returned[name][model].to_numpy()
    for runs in (plain, returned):
        for function in (gibbsga.reduce, lambda runs: gibbsga.best_spins(runs, "chain-n90")):
            with pytest.raises((gibbsga.InputError, gibbsga.WorkError), match="reopen it"):
                function(runs)
    np.testing.assert_array_equal(gibbsga.best_spins(loaded, "chain-n90", 1), spins)
