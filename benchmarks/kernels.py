"""CPU time for a generation on one core, with learning and recording, beside the peers'."""

import math
import secrets
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from gibbsga.optimisers.ga.setting import Setting

import peers
from gibbsga.execution.tasks import run_variables
from gibbsga.generations import recorded_generations
from gibbsga.models.generators import generate_instance
from gibbsga.optimisers.ga.engine import Engine
from gibbsga.thermometer.learner import Learner
from gibbsga.thermometer.limits import limit_curve

GENERATIONS = 10_000
CHAIN, SK = {"kind": "chain", "n": 2000}, {"kind": "sk", "n": 500}
GENTLE, VIGOROUS = Setting(sigma=2, p_c=0.1, p_m=0.001), Setting(sigma=4, p_c=1.0, p_m=0.005)


def our_timer(model, setting):
    """As for the peers, building the instance is left out. A lattice borrows the chain's curve."""
    instance = generate_instance(model["kind"], tuple(model.get("shape") or [model["n"]]))
    curve = limit_curve("sk" if model["kind"] == "sk" else "chain", 0.0, 1.0)
    seeds = iter(range(10**6))

    def seconds(generations):
        start, recorded = time.process_time(), recorded_generations(generations)
        engine = Engine(instance, setting, recorded)
        history = map(instance.per_spin, engine.run(0, 0, next(seeds)))
        beta = Learner(curve, 10.0, 1.0, 1.0).follow(history, recorded)
        run_variables(instance, curve, engine.statistics, beta)
        return (time.process_time() - start) / generations

    seconds(1)
    return seconds


def within(budget, timer):
    """Time 10,000 generations, or as many as fit a budget of seconds."""
    return timer(int(np.clip(budget / timer(3), 5, GENERATIONS)))


def heading(*extra):
    print(
        "| model | M | selection | p_c | p_m | crossover | gibbsga µs | genoxide µs | ratio "
        "| target |",
        *extra,
    )
    print("|---" * (10 + len(extra)) + "|")


def row(model, setting, ours, theirs, target, *extra):
    size = "×".join(map(str, model["shape"])) if "shape" in model else model["n"]
    selection = f"σ = {setting.sigma}" if setting.sigma else f"β_s = {setting.beta_s:.2g}"
    selection += ", replaced" * (
        "replacement" in setting.selection
    ) + f", elite {setting.elite}" * bool(setting.elite)
    verdict = f"{target}" + " MISSED" * (theirs / ours < target)
    print(
        f"| {model['kind']} {size} | {setting.population} | {selection} | {setting.p_c:.2g} "
        f"| {setting.p_m:.2g} "
        f"| {setting.crossover} | {1e6 * ours:.2f} | {1e6 * theirs:.1f} | {theirs / ours:.1f} "
        f"| {verdict} |",
        *extra,
        flush=True,
    )


def paper_settings(with_deap=True):
    """The paper's models, over 10,000 generations; medians of alternating runs."""
    heading(*["DEAP µs |"] * with_deap)
    for model, setting, target in (
        (CHAIN, GENTLE, 50),
        (SK, GENTLE, 100),
        (CHAIN, VIGOROUS, 10),
        (SK, VIGOROUS, 10),
    ):
        timer, ours, theirs = our_timer(model, setting), [], []
        for _ in range(3):
            ours += [timer(GENERATIONS) for _ in range(7)]
            theirs.append(peers.genoxide_seconds(model, setting, GENERATIONS))
        deap = [f"{1e6 * peers.deap_seconds(model, setting, 100):.0f} |"] if with_deap else []
        row(model, setting, statistics.median(ours), statistics.median(theirs), target, *deap)


def with_avx2():
    """The same, with Numba and the peer's BLAS held to AVX2."""
    subprocess.run([sys.executable, Path(__file__).with_name("run.py"), "avx2-only"], check=True)


def compare(cases):
    heading()
    ratios = []
    for model, setting in cases:
        ours = within(1.5, our_timer(model, setting))
        theirs = within(0.7, lambda count: peers.genoxide_seconds(model, setting, count))  # noqa: B023
        row(model, setting, ours, theirs, 3 if setting.p_m <= 0.01 else 1)
        ratios.append(theirs / ours)
    print(f"\nlowest ratio {min(ratios):.1f}, median {statistics.median(ratios):.1f}")


def corners():
    """The edges of the ranges, where populations stay diverse and little can be reused."""
    models = [
        {"kind": kind, "n": n}
        for kind, n in (("chain", 32), ("chain", 20_000), ("sk", 32), ("sk", 2000))
    ]
    models += [{"kind": "lattice", "shape": shape} for shape in ([6, 6], [27, 27, 27])]
    compare(
        (model, Setting(population=size, p_c=1.0, **keys))
        for model in models
        for size in (10, 1000)
        for keys in (
            {"sigma": 1, "p_m": 0.01},
            {"sigma": 1, "p_m": 0.01, "crossover": "uniform"},
            {"sigma": min(size, 25), "p_m": 0.01, "crossover": "two-point", "elite": 1},
            {"selection": "boltzmann", "beta_s": 0.01, "p_m": 0.01},
            {"sigma": 2, "p_m": 0.03},
            {"sigma": 2, "p_m": 0.49},
        )
    )


def random_settings(count=60):
    """Settings drawn with a fresh seed, a quarter of them with p_m above 0.01."""
    seed = secrets.randbits(32)
    print(f"seed {seed}\n")
    rng = np.random.default_rng(seed)

    def spread(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    def case(vigorous):
        kind, size = str(rng.choice(["chain", "sk", "lattice"])), round(spread(10, 1000))
        n, dimensions = round(spread(32, 2000 if kind == "sk" else 20_000)), int(rng.choice([2, 3]))
        model = (
            {"shape": [round(n ** (1 / dimensions))] * dimensions}
            if kind == "lattice"
            else {"n": n}
        )
        selection = str(rng.choice(["tournament", "tournament-with-replacement", "boltzmann"]))
        pressure = (
            {"beta_s": spread(0.01, 10)}
            if selection == "boltzmann"
            else {"sigma": round(spread(1, size))}
        )
        return {"kind": kind} | model, Setting(
            population=size,
            selection=selection,
            crossover=str(rng.choice(["one-point", "two-point", "uniform"])),
            p_c=rng.uniform(),
            p_m=spread(0.01, 0.5) if vigorous else spread(1e-5, 0.01),
            **pressure,
        )

    compare(case(vigorous=index % 4 == 3) for index in range(count))
