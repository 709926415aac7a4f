"""What a user puts into a folder or a store is kept, and what we put there is kept current."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr

import gibbsga
from gibbsga.analysis.report import Report
from support import COMMAND, cli, small_sweep, snapshot, stored, write_toml

pytestmark = [
    pytest.mark.usefixtures("no_report"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def save_derived(folder, dimensions):
    runs = xr.open_zarr(folder / "runs.zarr")
    mine = runs["beta"].mean([name for name in runs["beta"].dims if name not in dimensions])
    mine.load().to_dataset(name="mine").to_zarr(folder / "runs.zarr", mode="a")
    return mine.to_numpy()


def test_saving_a_derived_variable_erases_nothing(folder, finished, computed):
    mine = save_derived(folder, ["model", "seed"])
    assert "sweep" not in xr.open_zarr(folder / "runs.zarr").attrs
    assert gibbsga.couplings(gibbsga.open(folder), "sk").shape == (24, 24)
    assert cli("reduce", folder).exit_code == 0
    np.testing.assert_array_equal(gibbsga.run(small_sweep(), folder)["mine"], mine)
    xr.testing.assert_identical(stored(folder).drop_vars("mine"), stored(finished))
    assert computed == []

    before = snapshot(folder)
    with pytest.raises(gibbsga.InputError, match="holds mine, which gibbsga did not write"):
        gibbsga.run(small_sweep(seeds=3), folder)
    assert snapshot(folder) == before


@pytest.mark.parametrize("changes", [{"seeds": 3}, {"generations": 300}])
def test_an_extension_keeps_files_attributes_and_variables_that_still_fit(folder, changes):
    mine = save_derived(folder, ["model"])
    xr.Dataset(attrs={"author": "me"}).to_zarr(folder / "runs.zarr", mode="a")
    notes = [
        folder / name / "notes.txt" for name in (".", "runs.zarr", "runs.zarr/beta", "figures")
    ]
    for path in notes:
        path.write_text("mine")
    runs = gibbsga.run(small_sweep(**changes), folder)
    np.testing.assert_array_equal(runs["mine"], mine)
    assert runs.attrs["author"] == "me"
    assert [path.read_text() for path in notes] == ["mine"] * 4


def test_old_figures_go_and_edited_outputs_stay(folder, monkeypatch):
    edited, *others = sorted((folder / "figures").iterdir())
    edited.write_text("mine")
    (folder / "xi.csv").write_text("mine")
    xr.Dataset({"mine": 1}).to_zarr(folder / "summary.zarr", mode="a")
    monkeypatch.setattr("gibbsga.analysis.report.compose", lambda *_: Report("", {"new.svg": ""}))
    gibbsga.run(small_sweep(seeds=3), folder)
    assert others
    assert {path.name for path in (folder / "figures").iterdir()} == {"new.svg", edited.name}
    assert (folder / "xi-kept-1.csv").read_text() == edited.read_text() == "mine"
    assert xr.open_zarr(folder / "summary-kept-1.zarr")["mine"] == 1


def test_the_report_follows_tables_that_change(folder):
    before = (folder / "report.html").read_text()
    assert cli("reduce", folder).exit_code == 0
    assert (folder / "report.html").read_text() == before
    assert "report.html" in cli("reduce", folder, "--window", 5, 50).stdout
    assert (folder / "report.html").read_text() != before


def command(*arguments):
    """Root writes anywhere, until it gives that up."""
    humble = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if humble and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to heed permissions")
    line = [*humble, *COMMAND, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_read_only_stores_do_not_jam_their_folder(folder, tmp_path):
    sweep = write_toml(tmp_path / "s.toml", small_sweep(seeds=3))
    subprocess.run(["chmod", "-R", "a-w", *folder.glob("*.zarr")], check=True)
    before = snapshot(folder)
    assert "runs.zarr: is read-only" in command("run", sweep, "--out", folder).stderr
    assert snapshot(folder) == before
    assert command("reduce", folder).returncode == 0
    assert not list(folder.glob(".*.zarr*"))


def test_a_link_to_a_missing_store_is_not_taken_for_no_runs(folder, tmp_path):
    shutil.rmtree(folder / "runs.zarr")
    (folder / "runs.zarr").symlink_to(tmp_path / "unmounted" / "runs.zarr")
    with pytest.raises(gibbsga.InputError, match=r"is a link to .*, which is missing"):
        gibbsga.run(small_sweep(), folder)
    assert not (tmp_path / "unmounted").exists()


def test_a_read_only_folder_is_verified_and_reduced(folder, tmp_path):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    before = snapshot(folder)
    try:
        assert "No damage" in command("verify", folder).stdout
        assert "read-only, so nothing was written" in command("reduce", folder).stdout
        assert command("reduce", folder, "--out", tmp_path / "out").returncode == 0
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    assert (tmp_path / "out" / "xi.csv").read_text() == (folder / "xi.csv").read_text()
    assert snapshot(folder) == before


def test_runs_from_memory_keep_their_spins_and_instances_when_saved(tmp_path):
    (tmp_path / "graph").write_text("1 2 1\n2 3 -2\n1 3 4\n")
    models = {"mine": {"kind": "file", "path": tmp_path / "graph", "format": "ising"}}
    runs = gibbsga.run(small_sweep(models=small_sweep()["models"] | models))
    assert runs["done"].any("seed").sum("disorder").max(
        ["sigma", "p_c", "p_m"]
    ).values.tolist() == [3, 3, 1]
    runs.to_zarr(tmp_path / "saved.zarr")
    saved = xr.open_zarr(tmp_path / "saved.zarr")
    for model, disorder in (("sk", 2), ("mine", 0)):
        spins = gibbsga.best_spins(saved, model, disorder)
        energy = -spins @ gibbsga.couplings(saved, model, disorder) @ spins / 2 / len(spins)
        assert energy == pytest.approx(
            runs["best_energy"].sel(model=model, disorder=disorder).item()
        )


def test_a_summary_that_was_open_gives_no_numbers_of_the_extended_sweep(folder):
    old = xr.open_groups(folder / "summary.zarr", engine="zarr")
    gibbsga.run(small_sweep(generations=201), folder)
    for array in (old["/"]["residual"], old["/race"]["budget"]):
        with pytest.raises((ValueError, RuntimeError)):
            array.to_numpy()
