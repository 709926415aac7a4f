"""The GA's rivals beside their own peers, in CPU time on one core."""

import statistics
import sys
import time

import dimod
import numba
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

from ours import Runner
from printing import against, heading, named, row

CHAIN, SK = {"kind": "chain", "n": 2000}, {"kind": "sk", "n": 500}
SPARSE = [
    {"kind": "lattice", "shape": [32, 32]},
    {"kind": "lattice", "shape": [10, 10, 10], "couplings": "bimodal"},
    {"kind": "regular", "n": 1000, "degree": 3},
    {"kind": "diluted", "n": 1000, "degree": 6},
]
SWEEPS, BETAS, READS = 1000, (0.1, 5.0), 256
SPENT = []  # seconds of each generation in a user's own code, and in problem.energy


def dwave(instance):
    """Seconds a read, not counting the conversion of the problem, and the mean final energy."""
    bonds = instance.first, instance.second, -instance.weights * instance.unit
    model = dimod.BQM.from_numpy_vectors(np.zeros(instance.n), bonds, 0, "SPIN")
    found = SimulatedAnnealingSampler().sample(
        model, num_reads=READS, num_sweeps=SWEEPS, beta_range=BETAS
    )
    return found.info["timing"][
        "sampling_ns"
    ] / 1e9 / READS, found.record.energy.mean() / instance.n


def annealing():
    """dwave-samplers' 1,000 sweeps, against as many of ours as end at least as low."""
    heading(
        "model", "walkers", "our sweeps", "our energy", "theirs", "our ms a walker", "theirs",
        "ratio", "target",
    )  # fmt: skip
    for model in (*SPARSE, CHAIN, SK):
        runner = Runner(model)
        their_seconds, their_energy = dwave(runner.instance)
        for walkers, target in ((64, 10 if model is SK else 20), (1, 2)):
            keys = {"kind": "annealing", "schedule": "geometric", "population": walkers}
            keys |= {"beta0": BETAS[0], "beta_final": BETAS[1]}
            runner.run(keys, 2)
            for sweeps in np.rint(SWEEPS * 1.1 ** np.arange(1, 13)).astype(int).tolist():
                seconds, energy = runner.run(keys, sweeps, READS // walkers)
                if energy <= their_energy:
                    break
            times = f"{1e3 * seconds / walkers:.3g}", f"{1e3 * their_seconds:.3g}"
            ratio = their_seconds * walkers / seconds if energy <= their_energy else 0
            energies = f"{energy:.4f}", f"{their_energy:.4f}"
            row(named(model), walkers, sweeps, *energies, *times, *against(ratio, target))


@numba.njit
def plain_memetic(starts, neighbours, weights, members, p_m, generations):
    """Tournaments of two, one-point crossover, mutation, and descent with the fields kept."""
    rng, n = np.random, len(starts) - 1
    spins = 2 * rng.randint(0, 2, (members, n)).astype(np.int8) - np.int8(1)
    energies, fields = np.zeros(members), np.zeros(n)
    for _ in range(generations):
        children = np.empty_like(spins)
        for child in range(members):
            first, second = rng.randint(members), rng.randint(members)
            children[child] = spins[first if energies[first] < energies[second] else second]
        for child in range(0, members - 1, 2):
            for site in range(rng.randint(1, n), n):
                held = children[child, site]
                children[child, site] = children[child + 1, site]
                children[child + 1, site] = held
        for child in range(members):
            own = children[child]
            for site in range(n):
                if rng.random() < p_m:
                    own[site] = -own[site]
            for site in range(n):
                field = 0.0
                for edge in range(starts[site], starts[site + 1]):
                    field += weights[edge] * own[neighbours[edge]]
                fields[site] = field
            site = stayed = 0
            while stayed < n:
                stayed += 1
                if own[site] * fields[site] < 0:
                    own[site], stayed = -own[site], 0
                    for edge in range(starts[site], starts[site + 1]):
                        fields[neighbours[edge]] += 2 * own[site] * weights[edge]
                site = site + 1 if site + 1 < n else 0
            energies[child] = -0.5 * (own * fields).sum()
        spins = children
    return energies.mean() / n


def local_search():
    """The GA with local search, beside the same written plainly in Numba; M = 100."""
    heading("model", "p_m", "our energy", "theirs", "our µs", "theirs", "ratio", "target")
    for model in (CHAIN, *SPARSE[:2], SK):
        runner, generations = Runner(model), 100
        starts, neighbours, weights = runner.instance.adjacency
        graph = starts, neighbours, weights * runner.instance.unit
        for p_m in (0.002, 0.02):
            keys = {"kind": "ga", "sigma": 2, "p_c": 1, "p_m": p_m, "local_search": True}
            runner.run(keys, 1), plain_memetic(*graph, 2, p_m, 1)
            start = time.process_time()
            their_energy = plain_memetic(*graph, 100, p_m, generations)
            theirs = time.process_time() - start
            ours, energy = runner.run(keys, generations, 5)
            times = (f"{1e6 * seconds / generations:.0f}" for seconds in (ours, theirs))
            energies = f"{energy:.3f}", f"{their_energy:.3f}"
            row(named(model), p_m, *energies, *times, *against(theirs / ours, 5))


def own_optimiser():
    """The share of the manual's EDA that goes to our code, apart from the energies it asks for."""

    def evolve(problem, rng, population):
        up = np.full(problem.n, 0.5)
        while True:
            start = time.perf_counter()
            spins = np.where(rng.random((population, problem.n)) < up, 1, -1)
            drawn = time.perf_counter()
            energies = problem.energy(spins)
            evaluated = time.perf_counter()
            best = spins[np.argsort(energies)[: population // 2]]
            up = np.clip((best > 0).mean(axis=0), 1 / problem.n, 1 - 1 / problem.n)
            own = time.perf_counter() - evaluated + drawn - start
            sys.modules["rivals"].SPENT.append((own, evaluated - drawn))  # this code runs as a copy
            yield spins

    heading("model", "M", "µs a generation", "in problem.energy", "in our other code")
    for model in ({"kind": "chain", "n": 100}, CHAIN, SPARSE[0], SK):
        for population in (100, 400):
            runner = Runner(model)
            keys = {"kind": "python", "function": evolve, "population": population}
            runner.run(keys, 2)
            SPENT.clear()
            whole = statistics.fmean(runner.run(keys, 300)[0] for _ in range(3))
            own, energies = np.sum(SPENT, axis=0) / 3 / whole
            shares = f"{energies:.1%}", f"{1 - own - energies:.1%}"
            row(named(model), population, f"{1e6 * whole / 301:.0f}", *shares)
