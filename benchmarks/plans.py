"""What `gibbsga plan` says, beside what `gibbsga run` then takes."""

from pathlib import Path

import numpy as np

from commands import GENTLE, command, scratch
from gibbsga.api.planning import estimate
from gibbsga.sweep.reading import read_sweep
from printing import heading, row

GA = f"[ga]\n{GENTLE}\n"
ANNEALING = '[optimisers.sa]\nkind = "annealing"\nschedule = "linear"\nbeta0 = 0\nbeta_final = 3\n'
RATES = np.geomspace(1e-4, 0.1, 200).tolist()


def model(kind, keys):
    return f'[models.{kind}]\nkind = "{kind}"\n{keys}\n'


SWEEPS = {
    "one long run": f"generations = 5_000_000\n{GA}" + model("chain", "n = 2000"),
    "200 models": f"generations = 100\n{GA}" + model("chain", f"n = {list(range(20, 220))}"),
    "2,000 settings": "generations = 100\ndisorders = 4\n[ga]\npopulation = 20\nsigma = [2, 3]\n"
    f"p_c = [0, 0.2, 0.4, 0.6, 0.8]\np_m = {RATES}\n" + model("chain", "n = 64"),
    "50,000 small runs": f"generations = 100\ndisorders = 50\nseeds = 1000\n{GA}population = 10\n"
    + model("chain", "n = 32"),
    "searches of SK": f"generations = 100\ndisorders = 8\n{GA}" + model("sk", "n = 300"),
    "searches of lattices": f"generations = 100\ndisorders = 3\n{GA}"
    + model("lattice", "shape = [[20, 20], [6, 6, 6]]"),
    "a large chain": f"generations = 300\ndisorders = 2\n{GA}" + model("chain", "n = 1_000_000"),
    "a large population": f"generations = 1000\n{GA}population = 20_000\n"
    + model("sk", 'n = 200\ngibbs = "limit"'),
    "annealing and local search": "generations = 2000\ndisorders = 8\nseeds = 2\n"
    f"{GA}local_search = true\n{ANNEALING}population = [1, 256]\n"
    + model("regular", "n = 200\ndegree = 3"),
    "a file of 10⁶ spins": f"generations = 100\n{GA}"
    + model("file", 'path = "chain.txt"\nformat = "maxcut"'),
}


def calibration():
    """Each estimate over what was measured, for one core. All should lie between 0.5 and 2."""
    heading("sweep", "CPU s", "MB of memory", "MB of disk", "time", "memory", "disk")
    with scratch():
        sites, weights = np.arange(1, 10**6), np.random.default_rng(0).uniform(0.1, 2, 10**6 - 1)
        edges = np.column_stack([sites, sites + 1, weights])
        np.savetxt("chain.txt", edges, "%d %d %.5f", header=f"{10**6} {len(edges)}", comments="")
        # Kernels are compiled once for good, so that is no part of a sweep's cost.
        small = (
            model("chain", "n = 9"),
            model("sk", "n = 200"),
            model("lattice", "shape = [6, 6, 6]"),
        )
        Path("warm.toml").write_text(
            f"generations = 9\n{GA}local_search = [false, true]\n{ANNEALING}population = [1, 8]\n"
            + "".join(small)
        )
        command("run", "warm.toml")
        for number, (name, text) in enumerate(SWEEPS.items()):
            path, folder = Path(f"{number}.toml"), Path("results", str(number))
            path.write_text(text)
            plan = estimate(read_sweep(path), name, folder)
            usage = command("run", path, "--workers", 1)
            disk = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
            measured = usage.cpu, usage.megabytes, disk
            planned = (
                plan.seconds,
                (plan.driver_bytes + plan.core_bytes) / 1e6,
                plan.disk_bytes / 1e6,
            )
            ratios = np.divide(planned, measured)
            cells = (f"{ratio:.2f}" + " MISSED" * (not 0.5 <= ratio <= 2) for ratio in ratios)
            row(name, *(f"{value:.1f}" for value in measured), *cells)
