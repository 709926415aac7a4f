"""What many tests share: small sweeps, the real command, and slow, obvious physics."""

import contextlib
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from click.testing import CliRunner
from scipy import stats

from gibbsga.cli.commands import main
from gibbsga.models.instance import make_instance

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "gibbsga"]


def slow(case):
    """A case that only `make test-slow` runs."""
    return pytest.param(case, marks=pytest.mark.slow)


def reference(name):
    return pd.read_csv(ROOT / "tests" / "reference" / f"{name}.csv")


def small_sweep(**changes):
    """An exact model and a searched one. Tables in `changes` are merged key by key."""
    sweep = {
        "generations": 200,
        "disorders": 3,
        "seeds": 2,
        "ga": {"population": 20, "sigma": [2, 3], "p_c": 0.5, "p_m": [0.005, 0.02]},
        "models": {"chain": {"kind": "chain", "n": 70}, "sk": {"kind": "sk", "n": 24}},
    }
    return sweep | changes | {"ga": sweep["ga"] | changes.get("ga", {})}


def own_optimiser(folder):
    """Write a user's optimiser, in two files, and return its table."""
    (folder / "draws.py").write_text("from random import choices, seed\nseed(42)")
    (folder / "own.py").write_text(_OWN_OPTIMISER)
    return {"kind": "python", "function": "own.py:evolve", "members": [2, 5], "generations": 10}


# It draws from all three generators, and its import seeds one, as many scripts do.
# Under a `gate`, it signs in and waits until that is open.
_OWN_OPTIMISER = """\
import os, pathlib, time
import numpy as np
from draws import choices

def evolve(problem, rng, members, gate=""):
    if gate:
        job = os.environ.get("SLURM_JOB_ID") or os.environ.get("JOB_ID") or os.getpid()
        pathlib.Path(gate, f"{job}.in").touch()
        while not pathlib.Path(gate, "open").exists():
            time.sleep(0.05)
    while True:
        spins = rng.choice([-1, 1], (members, problem.n)) * choices([-1, 1], k=problem.n)
        problem.energy(spins * np.random.choice([-1, 1], problem.n))
        yield spins
"""


def write_toml(path, table):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {value(v)}" for k, v in item.items()) + "}"
        return json.dumps(item, ensure_ascii=False).replace("NaN", "nan")

    path.write_text("".join(f"{key} = {value(item)}\n" for key, item in table.items()), "utf-8")
    return path


def cli(*arguments):
    """The command, in this process. A traceback fails the test."""
    return CliRunner().invoke(main, [str(part) for part in arguments], catch_exceptions=False)


def start(*arguments, **options):
    """The command, as a real process."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def has_ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def listening(pid=None):
    links = psutil.Process(pid).net_connections()
    return {link.laddr.port for link in links if link.status == "LISTEN"}


def stored(folder, name="runs.zarr"):
    """All of a folder's arrays, the curves included."""
    runs = xr.open_zarr(folder / name, chunks=None)
    instances = xr.open_zarr(folder / name, group="instances", chunks=None)
    history = ("gibbsga_layout", "gibbsga_digest")  # these tell how often it was extended
    runs.attrs = {key: value for key, value in runs.attrs.items() if key not in history}
    return runs.assign(instances).load()


def assert_same_stores(folder, other, optimisers):
    for name in ("runs.zarr", *(f"optimisers/{name}.zarr" for name in optimisers)):
        assert stored(folder, name)["done"].all()
        xr.testing.assert_identical(stored(folder, name), stored(other, name))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def total_energy(instance, spins):
    """H from its definition, in floats."""
    matrix = np.zeros((instance.n, instance.n))
    matrix[instance.first, instance.second] = instance.weights
    spins = np.asarray(spins, float)
    return instance.offset - instance.unit * (
        ((spins @ matrix) * spins).sum(-1) + spins @ instance.fields
    )


def plain_descent(instance, spins):
    """Go round the spins, flipping those that lower the energy, until n in a row stay.

    Changes `spins`, and returns how many it looked at.
    """
    matrix, n = instance.padded_matrix[: instance.n, : instance.n].astype(np.int64), instance.n
    looks = stayed = 0
    while stayed < n:
        site, looks, stayed = looks % n, looks + 1, stayed + 1
        if spins[site] * (matrix[site] @ spins + instance.fields[site]) < 0:
            spins[site], stayed = -spins[site], 0
    return looks


def random_graph(n, edges, seed, largest=None):
    """With fields. `largest` makes whole couplings that nearly fill 32 bits."""
    rng = np.random.default_rng(seed)
    pairs = np.unique(np.sort(rng.integers(n, size=(edges, 2))), axis=0)
    first, second = pairs[pairs[:, 0] < pairs[:, 1]].T
    values = rng.normal(size=len(first) + n)
    if largest:
        degree = np.bincount(np.append(first, second), minlength=n).max() + 1
        values = (largest // degree - rng.integers(3, size=len(values))).astype(float)
    return make_instance(first, second, values[n:], values[:n])


def every_configuration(n):
    return np.array(list(itertools.product([1, -1], repeat=n)), np.int8)


def gibbs_weights(energies, beta):
    weights = np.exp(-beta * energies - (-beta * energies).max())
    return weights / weights.sum()


def assert_distributed(counts, probabilities):
    """A χ² test that a right sampler fails once in 10⁵ seeds."""
    counts, expected = np.ravel(counts), np.ravel(probabilities) * np.sum(counts)
    assert not counts[expected == 0].any(), "an impossible outcome occurred"
    rare = (expected > 0) & (expected < 10)
    common = expected >= 10
    counts, expected = (np.append(part[common], part[rare].sum()) for part in (counts, expected))
    if (expected > 0).sum() > 1:
        assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-5
