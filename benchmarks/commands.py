"""Whole commands as users run them, each a process of its own."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

import gibbsga
import peers
from gibbsga.files.problems import read_problems
from gibbsga.optimisers.ga.parameters import Parameters
from gibbsga.sweep.reading import read_sweep
from printing import against, heading, row

SWEEPS = Path(__file__).resolve().parent.parent / "sweeps"
GENTLE = "sigma = 2\np_c = 0.1\np_m = 0.001"
SK_LIMIT = '[models.sk]\nkind = "sk"\nn = 500\ngibbs = "limit"\n'


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    first_report: float  # when the line that counts all runs as done appeared


def command(*arguments, status=0, interrupt_after=None, **options):
    """Run gibbsga, watching its memory. With `interrupt_after`, wall time counts from Ctrl-C."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak, stored = time.perf_counter(), 0, None
        before = os.times()
        line = [sys.executable, "-m", "gibbsga", *map(str, arguments)]
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=output, **options)
        for look in itertools.count():
            if process.poll() is not None:
                break
            with contextlib.suppress(psutil.NoSuchProcess):
                # At each look, this search would take a tenth of a core from the command.
                if not look % 25:
                    family = process, *process.children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in family))
            if interrupt_after and time.perf_counter() - start > interrupt_after:
                process.send_signal(signal.SIGINT)
                start, interrupt_after = time.perf_counter(), None
            last = os.pread(output.fileno(), 10**5, 0).decode().splitlines()[-1:]
            if not stored and last and last[0].startswith("runs:") and "left" not in last[0]:
                stored = time.perf_counter() - start
            time.sleep(0.02)
        after = os.times()
        assert process.returncode == status, os.pread(output.fileno(), 10**5, 0).decode()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return Usage(time.perf_counter() - start, cpu, peak / 1e6, stored)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def chain_sweep(name, generations, n=2000, disorders=1, seeds=1, ga=GENTLE, extra=""):
    Path(f"{name}.toml").write_text(
        f"generations = {generations}\ndisorders = {disorders}\nseeds = {seeds}\n"
        f'[ga]\n{ga}\n[models.chain]\nkind = "chain"\nn = {n}\n{extra}'
    )
    return f"{name}.toml"


def warm_up():
    command("run", SWEEPS / "quick.toml", "--out", "warm")


def paper_sweep():
    """All of sweeps/paper.toml, against the peer's time for its generations alone."""
    sweep, path = read_sweep(SWEEPS / "paper.toml"), SWEEPS / "paper.toml"
    theirs = sum(
        peers.genoxide_seconds({"kind": model.kind, "n": model.n}, Parameters(**setting), 2000)
        for model in sweep.models.values()
        for setting in sweep.optimisers["ga"].settings()
    )
    theirs *= sweep.optimisers["ga"].generations * sweep.disorders * sweep.seeds
    with scratch():
        warm_up()
        command("run", chain_sweep("limits", 10, extra=SK_LIMIT))
        usage = command("run", path, "--workers", 2)
    heading("our s on two cores", "our CPU s", "genoxide's CPU s", "ratio", "target")
    row(f"{usage.wall:.1f}", f"{usage.cpu:.1f}", f"{theirs:.0f}", *against(theirs / usage.cpu, 50))


def start_up():
    """The quick sweep with and without compiled kernels, and the quickest answers."""
    with scratch():
        cold = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
        for label in ("first", "later"):
            usage = command("run", SWEEPS / "quick.toml", "--out", label, env=cold)
            print(f"quick sweep, {label} time: {usage.wall:.1f} s")
        print(f"--help: {command('--help').wall:.2f} s")
        bad = chain_sweep("bad", 10, ga="sigma = 200\np_c = 0.1\np_m = 0.001")
        print(f"a bad sweep file: {command('run', bad, status=2).wall:.2f} s")


def long_run():
    """One run of 10⁸ generations, against one of 10⁴."""
    with scratch():
        warm_up()
        for generations in (10**4, 10**8):
            usage = command("run", chain_sweep(generations, generations))
            print(f"{generations:.0e} generations: {usage.wall:.1f} s, {usage.megabytes:.0f} MB")
        usage = command("run", f"{10**8}.toml", "--out", "again", status=130, interrupt_after=5)
        print(f"Ctrl-C is answered in {usage.wall:.1f} s")


def million_runs():
    """10⁵ and 10⁶ small runs: n = 32, M = 10, 100 generations, 100 settings, 10 seeds."""
    rates = [round(0.005 * step, 3) for step in range(1, 11)]
    ga = f"population = 10\nsigma = [2, 3]\np_c = [0.0, 0.25, 0.5, 0.75, 1.0]\np_m = {rates}"
    print(
        "| runs | until stored: s | runs a second | whole command: s | MB | files | again: s "
        "| reduce: s | MB | verify: s |"
    )
    print("|---" * 10 + "|")
    with scratch():
        warm_up()
        for disorders in (100, 1000):
            path, runs = chain_sweep(disorders, 100, 32, disorders, 10, ga), 1000 * disorders
            first, again = command("run", path), command("run", path)
            folder = Path("results", str(disorders))
            files = sum(path.is_file() for path in folder.rglob("*"))
            reduced, verified = command("reduce", folder), command("verify", folder)
            print(
                f"| {runs:,} | {first.first_report:.1f} | {runs / first.first_report:,.0f} "
                f"| {first.wall:.1f} "
                f"| {first.megabytes:.0f} | {files:,} | {again.wall:.1f} | {reduced.wall:.1f} "
                f"| {reduced.megabytes:.0f} | {verified.wall:.1f} |",
                flush=True,
            )


def growth():
    """Seconds at a usual size and at ten times it."""

    def clock(function, *arguments, **options):
        start = time.perf_counter()
        function(*arguments, **options)
        return time.perf_counter() - start

    def measure(scale):
        rates = np.geomspace(1e-4, 1e-2, 5 * scale).tolist()
        ga = f"sigma = [2, 3, 4, 5, 6]\np_c = [0.1, 1.0]\np_m = {rates}"
        command("run", chain_sweep(scale, 1000, 200, 8, 2, ga))
        for name in ("reduce", "report", "verify", "anneal"):
            yield f"{name}, 50 settings × 16 runs", command(name, f"results/{scale}").wall
        keys = {"sigma": 2, "p_c": 0.1, "p_m": 0.001, "gibbs": "limit"}
        gibbsga.simulate("chain", n=2000, generations=1, **keys)
        yield (
            "simulate, 10⁴ generations",
            clock(gibbsga.simulate, "chain", n=2000, generations=10**4 * scale, **keys),
        )
        t = np.repeat(np.arange(1000 * scale), 100)
        pd.DataFrame({"gen": t, "F": -0.7 * t / (t + 20)}).to_csv("log.csv", index=False)
        options = "--column", "F", "--quantity", "energy", "--per-spin", "--limit", "chain"
        yield "learn, 10⁵ rows", command("learn", "log.csv", *options).wall
        sites = np.arange(1, 100_001 * scale // 2)
        edges = [f"{site} {site + step} {site % 19 - 9.5}\n" for site in sites for step in (1, 7)]
        Path("graph").write_text(f"{sites[-1] + 7} {len(edges)}\n" + "".join(edges))
        yield "reading an instance, 10⁵ edges", clock(read_problems, Path("graph"), "maxcut")

    print("| work | usual | ten times | ratio |\n|---|---|---|---|")
    with scratch():
        warm_up()
        command("anneal", "warm")
        for (name, usual), (_, large) in zip(list(measure(1)), measure(10), strict=True):
            print(f"| {name} | {usual:.3g} | {large:.3g} | {large / usual:.1f} |", flush=True)
