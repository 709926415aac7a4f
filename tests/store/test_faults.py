"""After any fault, running again ends in the arrays of an undisturbed sweep."""

import errno
import os
import resource
import shutil
import signal
import time

import numpy as np
import pytest
import xarray as xr

import gibbsga
from gibbsga.store import chunks
from gibbsga.store import folder as folders
from support import cli, slow, small_sweep, start, stored, wait_until, write_toml

pytestmark = pytest.mark.usefixtures("tables_only")

SMALLER = small_sweep(seeds=1, disorders=2, ga={"sigma": 3})
# Hours of work, in runs of milliseconds.
ENDLESS = small_sweep(
    generations=50_000, disorders=1, seeds=100_000, models={"chain": {"kind": "chain", "n": 70}}
)


@pytest.fixture(scope="session")
def smaller(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smaller")
    gibbsga.run(SMALLER, folder)
    return folder


def assert_rerun_heals(folder, finished):
    gibbsga.run(small_sweep(), folder)
    xr.testing.assert_identical(stored(folder), stored(finished))
    assert (folder / "xi.csv").read_text() == (finished / "xi.csv").read_text()
    assert not [*folder.glob(".runs.zarr.*"), *(folder / "runs.zarr").rglob("*.partial")]


# Each stage is known by a file that appears as it begins, and lasts about so many seconds.
STAGES = {
    "creating": (".runs.zarr.building", 0.12),
    "extending": (".runs.zarr.building", 0.2),
    "surveying": ("runs.zarr", 0.8),
    "running": ("runs.zarr/best_energy/c.0.0", 0.25),
    "saving": ("runs.zarr/energy_mean/c.0.0.0.0.0.0.0", 0.05),
}


@pytest.mark.parametrize("moment", [0, *map(slow, range(1, 15))])
def test_a_killed_driver(finished, smaller, tmp_path, moment):
    stage = list(STAGES)[moment % len(STAGES)]
    folder, (sign, seconds) = tmp_path / "results", STAGES[stage]
    if stage == "extending":
        shutil.copytree(smaller, folder)
    with start(
        "run", write_toml(tmp_path / "sweep.toml", small_sweep()), "--out", folder
    ) as driver:
        wait_until((folder / sign).exists)
        time.sleep(np.random.default_rng(moment).uniform(0, seconds))
        driver.kill()
    assert driver.returncode == -signal.SIGKILL
    assert_rerun_heals(folder, finished)


@pytest.mark.parametrize("renames", range(3))
def test_a_kill_between_the_renames_of_an_extension(finished, smaller, tmp_path, renames):
    folder = shutil.copytree(smaller, tmp_path / "results")
    shutil.copytree(finished / "runs.zarr", folder / ".runs.zarr.ready")
    for source, target in [("runs.zarr", ".runs.zarr.old"), (".runs.zarr.ready", "runs.zarr")][
        :renames
    ]:
        (folder / source).rename(folder / target)
    assert "48 of 48 runs are done" in cli("status", folder).stdout
    assert_rerun_heals(folder, finished)


@pytest.mark.parametrize("name", ["best_energy", "checksum", "records", "diversity", "digests"])
@pytest.mark.slow
def test_a_full_disk_never_leaves_done_without_its_data(finished, tmp_path, name):
    write, folder = chunks.Chunks.write, tmp_path / "results"

    def failing(self, region, values):
        if self.folder.name == name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(self, region, values)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks.Chunks, "write", failing)
        result = cli("run", write_toml(tmp_path / "sweep.toml", small_sweep()), "--out", folder)
    assert result.exit_code == 1
    assert "No space left on device" in result.stderr
    assert not stored(folder)["done"].any()
    assert_rerun_heals(folder, finished)


def test_a_write_that_the_system_refuses(finished, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    folder, path = tmp_path / "results", write_toml(tmp_path / "sweep.toml", small_sweep())
    shutil.copytree(finished, folder)
    (folder / "runs.zarr" / "beta" / "c.0.0.0.0.0.0.0").unlink()
    driver = start("run", path, "--out", folder, preexec_fn=limit_file_size)
    errors = driver.communicate()[1]
    assert driver.returncode == 1
    assert "File too large" in errors
    assert "Traceback" not in errors
    assert_rerun_heals(folder, finished)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_ctrl_c_keeps_finished_work_and_a_second_driver_is_refused(finished, tmp_path, number):
    path, folder = write_toml(tmp_path / "sweep.toml", ENDLESS), tmp_path / "results"
    with start("run", path, "--out", folder) as driver:
        try:
            wait_until((folder / "runs.zarr" / "checksum" / "c.0.0").exists)
            second = cli("run", path, "--out", folder)
            time.sleep(4)
            driver.send_signal(number)
            errors = driver.communicate(timeout=20)[1]
        finally:
            driver.kill()
    assert (second.exit_code, "another gibbsga is working here" in second.stderr) == (2, True)
    assert driver.returncode == 130
    assert errors.splitlines()[1:] == [
        "Interrupted. Finished work is kept; run the same command again to resume."
    ]
    assert folders.open_stores(folder)["ga"].done().any()


def test_ctrl_c_while_a_store_is_being_built(finished, tmp_path):
    folder = tmp_path / "results"
    with start("run", write_toml(tmp_path / "s.toml", small_sweep()), "--out", folder) as driver:
        wait_until((folder / ".runs.zarr.building" / "p_c").exists)
        driver.send_signal(signal.SIGINT)
        assert driver.wait(20) == 130
    assert not list(folder.glob(".runs.zarr.*"))
    assert_rerun_heals(folder, finished)


def test_ctrl_c_stops_a_run_that_would_take_hours(tmp_path):
    path = write_toml(tmp_path / "sweep.toml", ENDLESS | {"generations": 10**11, "seeds": 1})
    with start("run", path, "--out", tmp_path / "results") as driver:
        try:
            wait_until((tmp_path / "results" / "runs.zarr" / "checksum" / "c.0.0").exists)
            time.sleep(1.5)
            driver.send_signal(signal.SIGINT)
            assert driver.wait(20) == 130
        finally:
            driver.kill()
