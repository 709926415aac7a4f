"""How well a sweep uses many cores. `python benchmarks/cores.py 0.02` runs it at 2% of its size."""

import contextlib
import ctypes
import functools
import os
import shutil
import signal
import sys
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numba
import numpy as np
from numba.extending import intrinsic

import gibbsga
from commands import SWEEPS, chain_sweep, command, scratch
from gibbsga.execution import driver, node, tasks
from printing import heading, row

NODE_CORES = 128
ROUNDS = 3
PURE_PYTHON = """\
import random


def evolve(problem, rng):
    members = [[random.choice((-1, 1)) for _ in range(problem.n)] for _ in range(20)]
    while True:
        yield members
        ranked = [member for _, member in sorted(zip(problem.energy(members).tolist(), members))]
        members = [
            [-spin if random.random() < 0.01 else spin for spin in parent]
            for parent in ranked[:10] * 2
        ]
"""


def python_sweep(name, scale):
    Path("own.py").write_text(PURE_PYTHON)
    Path(f"{name}.toml").write_text(
        f"generations = {round(1500 * scale) + 1}\ndisorders = 8\nseeds = 16\n"
        '[models.chain]\nkind = "chain"\nn = 200\n'
        '[optimisers.own]\nkind = "python"\nfunction = "own.py:evolve"\n'
    )
    return f"{name}.toml"


def small_runs(name, scale):
    ga = "population = 10\nsigma = [2, 3]\np_c = [0.5, 1.0]\np_m = 0.02"
    return chain_sweep(name, 100, 32, round(1000 * scale) + 1, 100, ga)


def two_against_one(scale):
    """The command with default options, granted one core and two in turn. A virtual machine's
    speed drifts from minute to minute, so the ratio is that of the sums over some rounds."""

    def seconds(sweep, count):
        grant = functools.partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:count])
        usage = command("run", sweep, "--out", "timed", preexec_fn=grant)
        shutil.rmtree("timed")
        return usage.wall

    heading("sweep", "one core: s", "two: s", "ratio", "in each round")
    with scratch():
        for label, write in (("a pure-Python optimiser", python_sweep), ("small runs", small_runs)):
            command("run", write(f"warm-{write.__name__}", 0))
            sweep = write(write.__name__, scale)
            times = np.array([[seconds(sweep, 1), seconds(sweep, 2)] for _ in range(ROUNDS)])
            one, two = times.mean(axis=0)
            rounds = ", ".join(f"{slow / fast:.2f}" for slow, fast in times)
            row(label, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", rounds)


@intrinsic
def _counters_at(_, address):
    def generate(context, builder, signature, arguments):
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.int64)(address), generate


@contextlib.contextmanager
def gil_samples():
    """Counts of CPU ticks without and with the GIL. Linux signals the thread that used the tick,
    so the counts do not depend on the machine's load."""
    counts = np.zeros(2, np.int64)
    address = counts.ctypes.data
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))

    @numba.cfunc("void(int32)")
    def tick(_):
        _counters_at(address)[holds_gil()] += 1

    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(tick.address))
    signal.setitimer(signal.ITIMER_PROF, 1e-3, 1e-3)
    try:
        yield counts
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)


def check_the_sampling():
    values = np.random.default_rng(0).random(10**7)
    for work, share in ((lambda: sum(range(2 * 10**7)), 1), (values.sort, 0)):
        with gil_samples() as counts:
            work()
        assert abs(counts[1] / counts.sum() - share) < 0.1, counts


def cost_of_runs(sweep, cores):
    """CPU seconds of a sweep's runs in one process, batched and saved as on so many cores.

    Two threads stand in for those cores, so the clock that times the saves is slowed to match.
    """
    fill, stage, run_batch = driver.Driver.fill, driver._Stage, tasks.run_batch
    cost, in_tasks = SimpleNamespace(), []

    @functools.wraps(run_batch)
    def timed_batch(*arguments):
        start = time.thread_time()
        results = run_batch(*arguments)
        in_tasks.append(time.thread_time() - start)
        return results

    def timed_fill(*arguments):
        with gil_samples() as counts:
            start = time.process_time()
            fill(*arguments)
            cost.total = time.process_time() - start
        cost.driver, cost.batches = cost.total - sum(in_tasks), len(in_tasks)
        cost.gil = cost.total * counts[1] / counts.sum()

    def wide_stage(workers, *costs):
        return stage(SimpleNamespace(cores=cores, expect=workers.expect), *costs)

    with (
        mock.patch.object(tasks, "run_batch", timed_batch),
        mock.patch.object(driver.Driver, "fill", timed_fill),
        mock.patch.object(driver, "_Stage", wide_stage),
        mock.patch.object(driver, "_SAVE_SECONDS", driver._SAVE_SECONDS * cores / 2),
        mock.patch.object(node, "processes_that_pay", return_value=1),
    ):
        gibbsga.run(sweep, workers=2)
    return cost


def serial_share(scale):
    sweep = tomllib.loads((SWEEPS / "paper.toml").read_text())
    sweep["disorders"] = max(round(sweep["disorders"] * scale), 1)
    check_the_sampling()
    gibbsga.run(sweep | {"generations": 20, "disorders": 1, "seeds": 1})  # loads the kernels
    cost = cost_of_runs(sweep, NODE_CORES)
    print(
        f"\nThe paper sweep's runs take {cost.total:.1f} CPU s, in the {cost.batches} batches of "
        f"{NODE_CORES} cores.\n\n| part | CPU s | share | speed on {NODE_CORES} cores, by Amdahl |"
    )
    print("|---" * 4 + "|")
    for label, seconds in (
        ("the driver's, which is always serial", cost.driver),
        ("all that holds the GIL, which is serial on threads alone", cost.gil),
    ):
        share = seconds / cost.total
        speed = 1 / (share + (1 - share) / NODE_CORES)
        print(f"| {label} | {seconds:.2f} | {share:.2%} | {speed:.0f} |")


def main(scale=1.0):
    """Two cores against one, and the serial share of the paper sweep's runs."""
    two_against_one(scale)
    serial_share(scale)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
