"""Real Dask clusters, all on loopback."""

import asyncio
import copy
import logging
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import dask
import distributed
import numpy as np
import psutil
import pytest
import xarray as xr

import gibbsga
from gibbsga.execution import driver, node, threads
from gibbsga.execution.child import Child
from gibbsga.optimisers.ga.keys import Ga
from support import (
    assert_same_stores,
    cli,
    own_optimiser,
    small_sweep,
    start,
    stored,
    wait_until,
    write_toml,
)

pytestmark = pytest.mark.usefixtures("tables_only")

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


@pytest.fixture(scope="module")
def processes():
    with (
        distributed.LocalCluster(**LOOPBACK, n_workers=2, threads_per_worker=1) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def every_optimiser(tmp_path_factory):
    """Checks that a sweep of them all gives the arrays that it gives on one thread."""
    folder = tmp_path_factory.mktemp("every")
    own = own_optimiser(folder)

    def evolve(problem, rng, members):
        while True:
            yield rng.choice([-1, 1], (members, problem.n)) * random.choice([-1, 1])

    cooling = {"kind": "annealing", "schedule": "power", "beta0": 0.1, "xi": [0.5, 1]}
    optimisers = {
        "memetic": {"kind": "ga", "population": 6, "selection": "boltzmann", "beta_s": [0.1, 1]}
        | {"beta_s_exponent": 0.5, "p_c": 0.5, "mutations": 9, "p_m_exponent": -0.5}
        | {"local_search": True},
        "file": own | {"function": str(folder / own["function"])},
        "annealer": cooling,
        "walkers": cooling | {"population": 70, "resample": True},
        "function": own | {"function": evolve},
    }
    sweep = small_sweep(generations=30, disorders=2, optimisers=optimisers)

    def run(out, **placement):
        with (
            mock.patch("gibbsga.api.results.analyse"),
            mock.patch("gibbsga.api.results.write_outputs"),
        ):
            gibbsga.run(sweep, out, **placement)

    def check(out, **placement):
        run(out, **placement)
        assert_same_stores(out, folder / "one", optimisers)

    run(folder / "one", workers=1)
    return check


@pytest.fixture
def batches_of(monkeypatch):
    def cut(seconds):
        for name in ("_SHORTEST_BATCH", "_LONGEST_BATCH", "_SHORTEST_PER_CORE"):
            monkeypatch.setattr(driver, name, seconds)
        monkeypatch.setattr(driver, "_SETUP_SHARE", 1e9)

    return cut


def test_threads_with_a_run_in_each_batch_change_nothing(every_optimiser, batches_of, tmp_path):
    batches_of(1e-9)
    every_optimiser(tmp_path, workers=3)


def test_child_processes_with_whole_models_in_a_batch_change_nothing(
    every_optimiser, batches_of, tmp_path, monkeypatch
):
    def children_only(self, order):
        host = free_host(self, order)
        return host if isinstance(host, Child) else None

    free_host = node.Node._free_host
    monkeypatch.setattr(node.Node, "_free_host", children_only)
    monkeypatch.setattr(node, "processes_that_pay", lambda *_: 2)
    monkeypatch.setattr(driver.Job, "pace", lambda *_: 1.0)
    batches_of(1e9)
    every_optimiser(tmp_path, workers=2)


def test_a_dask_cluster_changes_nothing(every_optimiser, processes, tmp_path):
    every_optimiser(tmp_path, client=processes)


def test_a_users_optimiser_never_runs_in_the_driver_even_beside_a_dearer_one(tmp_path, monkeypatch):
    for name in ("SLURM_JOB_ID", "JOB_ID"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "open").touch()
    own = own_optimiser(tmp_path) | {"gate": str(tmp_path)}
    sweep = small_sweep(generations=5000, disorders=1, optimisers={"own": own})
    assert gibbsga.run(write_toml(tmp_path / "sweep.toml", sweep), workers=1)["own"]["done"].all()
    (process,) = tmp_path.glob("*.in")
    assert process.stem != str(os.getpid())


@pytest.mark.parametrize(("generations", "overlap"), [(100, False), (100_000, True)])
def test_tiny_instances_do_not_set_threads_fighting_for_the_gil(generations, overlap, monkeypatch):
    def note(self, *task):
        beside.append(len(self._running))
        start(self, *task)

    beside, start = [], threads.Threads.start
    monkeypatch.setattr(threads.Threads, "start", note)
    ga = {"population": 10, "sigma": 2, "p_c": 0.5, "p_m": 0.02}
    models = {"chain": {"kind": "chain", "n": 16}}
    sweep = {"generations": generations, "disorders": 30 if overlap else 500, "seeds": 1}
    gibbsga.run(sweep | {"ga": ga, "models": models}, workers=8)
    assert len(beside) > 4
    assert any(beside) == overlap


def test_a_cheap_setting_of_a_users_code_does_not_size_the_batches_of_a_dear_one(monkeypatch):
    def evolve(problem, rng, seconds):
        time.sleep(seconds)
        while True:
            yield np.ones((2, problem.n))

    def note(self, filling, runs, *rest):
        sizes[runs[-1].setting].append(len(runs))
        receive(self, filling, runs, *rest)

    sizes, receive = ([], []), driver.Driver._receive
    monkeypatch.setattr(driver.Driver, "_receive", note)
    own = {"kind": "python", "function": evolve, "seconds": [0, driver._SHORTEST_BATCH]}
    models = {"chain": {"kind": "chain", "n": 70}}
    sweep = {"generations": 1, "seeds": 12, "models": models, "optimisers": {"own": own}}
    gibbsga.run(sweep, workers=1)
    assert max(sizes[1]) <= 2


@pytest.mark.slow
def test_a_generic_cpu_gives_the_same_energies(tmp_path):
    sweep = small_sweep(ga={"sigma": [2, 7], "p_m": [0.005, 0.2]}, disorders=1)
    sweep["models"]["lattice"] = {"kind": "lattice", "shape": [9, 9]}
    path = write_toml(tmp_path / "sweep.toml", sweep)
    command = start(
        "run", path, "--out", tmp_path / "generic", env=os.environ | {"NUMBA_CPU_NAME": "generic"}
    )
    native = gibbsga.run(sweep)
    errors = command.communicate()[1]
    assert command.returncode == 0, errors
    assert all(line.startswith(("instances: ", "runs: ")) for line in errors.splitlines())
    names = ["energy_mean", "energy_min", "energy_variance", "diversity", "ground_energy"]
    xr.testing.assert_equal(stored(tmp_path / "generic")[names], native[names])


@pytest.mark.slow
def test_a_killed_worker(processes, tmp_path):
    own = own_optimiser(tmp_path) | {"gate": str(tmp_path)}
    sweep = write_toml(tmp_path / "sweep.toml", small_sweep(disorders=1, optimisers={"own": own}))
    workers = processes.run(os.getpid).values()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(gibbsga.run, sweep, client=processes)
        try:
            wait_until(lambda: list(tmp_path.glob("*.in")))
            for worker in workers:
                psutil.Process(worker).kill()
        finally:
            (tmp_path / "open").touch()
    for name, runs in gibbsga.run(sweep).items():
        xr.testing.assert_identical(running.result()[name], runs)
    processes.wait_for_workers(2)


def test_a_result_that_is_slow_to_arrive(processes):
    async def slow_down(dask_worker):
        send = dask_worker.handlers["get_data"]

        async def slowly(comm, **request):
            dask_worker.handlers["get_data"] = send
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
    def pretend(number):
        import gibbsga.version

        gibbsga.version.__version__ = number

    processes.run(pretend, "0.0.1")
    try:
        with pytest.raises(gibbsga.InputError, match=r"is 0\.0\.1 .* install the same version"):
            gibbsga.run(small_sweep(), tmp_path, processes)
    finally:
        processes.run(pretend, gibbsga.__version__)
    assert not stored(tmp_path)["done"].any()


def test_a_failing_task_is_reported_and_the_other_runs_are_kept(finished, tmp_path, monkeypatch):
    engine = Ga.engine

    def faulty(self, instance, *rest):
        if instance.n == 70:
            raise ZeroDivisionError("planted")
        return engine(self, instance, *rest)

    monkeypatch.setattr(Ga, "engine", faulty)
    result = cli(
        "run", write_toml(tmp_path / "sweep.toml", small_sweep()), "--out", tmp_path / "out"
    )
    assert result.exit_code == 1
    assert "ZeroDivisionError: planted" in result.stderr
    assert stored(tmp_path / "out")["done"].sum(
        ["sigma", "p_c", "p_m", "disorder", "seed"]
    ).values.tolist() == [0, 24]
    monkeypatch.setattr(Ga, "engine", engine)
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
