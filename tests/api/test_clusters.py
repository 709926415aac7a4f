"""Real Dask clusters, all on loopback."""

import asyncio
import copy
import logging
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import distributed
import psutil
import pytest
import xarray as xr

import gibbsga
from gibbsga.execution import driver, node, tasks
from gibbsga.execution.child import Child
from support import cli, small_sweep, start, stored, wait_until, write_toml

pytestmark = pytest.mark.usefixtures("no_report")

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


@pytest.fixture
def processes(request):
    options = {"n_workers": 2, "threads_per_worker": 1} | getattr(request, "param", {})
    with (
        distributed.LocalCluster(**LOOPBACK, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(("workers", "seconds"), [(3, 1e-9), (2, 1e9)])
def test_workers_and_batching_change_nothing(finished, tmp_path, monkeypatch, workers, seconds):
    monkeypatch.setattr(driver, "_SHORTEST_BATCH", seconds)
    monkeypatch.setattr(driver, "_LONGEST_BATCH", seconds)
    gibbsga.run(small_sweep(), tmp_path, workers=workers)
    xr.testing.assert_identical(stored(tmp_path), stored(finished))


def test_a_generic_cpu_gives_the_same_energies(tmp_path):
    sweep = small_sweep(ga={"sigma": [2, 7], "p_m": [0.005, 0.2]}, disorders=1)
    sweep["models"]["lattice"] = {"kind": "lattice", "shape": [9, 9]}
    path = write_toml(tmp_path / "sweep.toml", sweep)
    command = start(
        "run", path, "--out", tmp_path / "generic", env=os.environ | {"NUMBA_CPU_NAME": "generic"}
    )
    native = gibbsga.run(sweep)
    assert (command.communicate()[1], command.returncode) == (
        "instances: 3 of 3\nruns: 24 of 24\n",
        0,
    )
    names = ["energy_mean", "energy_min", "energy_variance", "diversity", "ground_energy"]
    xr.testing.assert_equal(stored(tmp_path / "generic")[names], native[names])


def test_a_killed_worker(processes, tmp_path):
    sweep = small_sweep(generations=100_000)
    workers = processes.run(os.getpid)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(gibbsga.run, sweep, tmp_path, processes)
        wait_until((tmp_path / "runs.zarr" / "checksum" / "c.0.0").exists)
        busy = wait_until(
            lambda: [address for address, keys in processes.processing().items() if keys]
        )
        psutil.Process(workers[busy[0]]).kill()
        disturbed = running.result().load()
    assert processes.status == "running"
    xr.testing.assert_identical(disturbed, gibbsga.run(sweep))


def test_a_result_that_is_slow_to_arrive(processes):
    async def slow_down(dask_worker):
        send = dask_worker.handlers["get_data"]

        async def slowly(comm, **request):
            await asyncio.sleep(0.6)
            return await send(comm, **request)

        dask_worker.handlers["get_data"] = slowly

    processes.run(slow_down)
    sweep = small_sweep(models={"chain": {"kind": "chain", "n": 70}})
    assert gibbsga.run(sweep, client=processes)["done"].all()


def test_workers_need_no_access_to_an_instance_file(processes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which the workers, started earlier, are not in
    Path("graph").write_text("1 2 1\n2 3 -2\n1 3 4\n")
    sweep = small_sweep(
        disorders=1, models={"mine": {"kind": "file", "path": "graph", "format": "ising"}}
    )
    result = cli(
        "run", write_toml(Path("sweep.toml"), sweep), "--scheduler", processes.scheduler.address
    )
    assert result.exit_code == 0
    assert stored(Path("results", "sweep"))["ground_energy"].item() == -5 / 3


def test_a_worker_with_another_version_is_refused(processes, tmp_path):
    def downgrade():
        import gibbsga.version

        gibbsga.version.__version__ = "0.0.1"

    processes.run(downgrade)
    with pytest.raises(gibbsga.InputError, match=r"gibbsga is 0\.0\.1 .* install the same version"):
        gibbsga.run(small_sweep(), tmp_path, processes)
    assert not stored(tmp_path)["done"].any()


def test_a_failing_task_is_reported_and_the_other_runs_are_kept(finished, tmp_path, monkeypatch):
    engine = tasks.Engine

    def faulty(instance, setting, recorded):
        if instance.n == 70:
            raise ZeroDivisionError("planted")
        return engine(instance, setting, recorded)

    monkeypatch.setattr(tasks, "Engine", faulty)
    result = cli(
        "run", write_toml(tmp_path / "sweep.toml", small_sweep()), "--out", tmp_path / "out"
    )
    assert result.exit_code == 1
    assert "ZeroDivisionError: planted" in result.stderr
    assert stored(tmp_path / "out")["done"].sum(
        ["sigma", "p_c", "p_m", "disorder", "seed"]
    ).values.tolist() == [0, 24]
    monkeypatch.setattr(tasks, "Engine", engine)
    gibbsga.run(small_sweep(), tmp_path / "out")
    xr.testing.assert_identical(stored(tmp_path / "out"), stored(finished))


def test_a_script_needs_no_main_guard_and_leaves_nothing_behind(tmp_path):
    script = f"""
import asyncio, gibbsga, psutil
async def as_in_a_notebook():
    return gibbsga.run({small_sweep()})
print(int(gibbsga.run({small_sweep()}).done.sum()), int(asyncio.run(as_in_a_notebook()).done.sum()))
me = psutil.Process()
print(me.children(), [link for link in me.net_connections() if link.status == "LISTEN"])
"""
    (tmp_path / "script.py").write_text(script)
    result = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (result.stdout, result.stderr) == ("48 48\n[] []\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_calls_from_several_threads_leave_the_settings_of_the_process_alone():
    def settings():
        loggers = map(logging.getLogger, ["", "distributed", "gibbsga"])
        return [(log.level, log.handlers[:]) for log in loggers], copy.deepcopy(dask.config.config)

    sweep = small_sweep(models={"chain": {"kind": "chain", "n": 70}}, generations=20_000)
    before = settings()
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(gibbsga.run, sweep, workers=1) for _ in range(2)]
        while not all(call.done() for call in calls):
            assert settings() == before
            time.sleep(0.02)
    assert all(call.result()["done"].all() for call in calls)
    assert settings() == before


def test_child_processes_give_the_same_arrays(finished, tmp_path, monkeypatch):
    def children_only(self, share):
        host = free_host(self, share)
        return host if isinstance(host, Child) else None

    free_host = node.Node._free_host
    monkeypatch.setattr(node.Node, "_free_host", children_only)
    monkeypatch.setattr(node, "processes_that_pay", lambda *_: 2)
    gibbsga.run(small_sweep(), tmp_path, workers=2)
    xr.testing.assert_identical(stored(tmp_path), stored(finished))
