"""CPU time for a generation on one core, with learning and recording, beside the peers'."""

import math
import secrets
import statistics
import time
from unittest import mock

import numpy as np

import peers
from commands import SWEEPS
from gibbsga.execution import tasks
from gibbsga.optimisers.ga.parameters import Parameters
from gibbsga.sweep.reading import read_sweep
from ours import Runner
from printing import against, heading, named, row

GENERATIONS = 10_000
CHAIN, SK = {"kind": "chain", "n": 2000}, {"kind": "sk", "n": 500}
GENTLE = Parameters(sigma=2, p_c=0.1, p_m=0.001)
VIGOROUS = Parameters(sigma=4, p_c=1.0, p_m=0.005)
COLUMNS = "model", "M", "selection", "p_c", "p_m", "crossover", "our µs", "genoxide µs"


def our_timer(model, setting):
    runner, keys = Runner(model), vars(setting) | {"kind": "ga"}
    del keys["sigma" if setting.selection == "boltzmann" else "beta_s"]
    runner.run(keys, 1)
    return lambda generations: runner.run(keys, generations)[0] / generations


def within(budget, timer):
    """Time 10,000 generations, or as many as fit a budget of seconds."""
    return timer(int(np.clip(budget / timer(3), 5, GENERATIONS)))


def show(model, setting, ours, theirs, target):
    selection = f"σ = {setting.sigma}" if setting.sigma else f"β_s = {setting.beta_s:.2g}"
    selection += ", replaced" * ("replacement" in setting.selection)
    selection += f", elite {setting.elite}" * bool(setting.elite)
    operators = selection, f"{setting.p_c:.2g}", f"{setting.p_m:.2g}", setting.crossover
    times = f"{1e6 * ours:.2f}", f"{1e6 * theirs:.1f}"
    row(named(model), setting.population, *operators, *times, *against(theirs / ours, target))


def paper_settings():
    """The paper's models, over 10,000 generations; medians of alternating runs."""
    heading(*COLUMNS, "ratio", "target")
    for model, setting, target in (
        (CHAIN, GENTLE, 50),
        (CHAIN, VIGOROUS, 15),
        (SK, GENTLE, 130),
        (SK, VIGOROUS, 40),
    ):
        timer, ours, theirs = our_timer(model, setting), [], []
        for _ in range(3):
            ours += [timer(GENERATIONS) for _ in range(7)]
            theirs.append(peers.genoxide_seconds(model, setting, GENERATIONS))
        show(model, setting, statistics.median(ours), statistics.median(theirs), target)


def second_thermometer():
    """Its share of the CPU time of one run of each of the paper's settings."""
    spent, read = [], tasks.local_beta

    def timed(*arguments):
        start = time.process_time()
        betas = read(*arguments)
        spent.append(time.process_time() - start)
        return betas

    settings = read_sweep(SWEEPS / "paper.toml").grids["ga"].settings
    timers = [our_timer(model, Parameters(**each)) for model in (CHAIN, SK) for each in settings]
    with mock.patch.object(tasks, "local_beta", timed):
        whole = GENERATIONS * sum(timer(GENERATIONS) for timer in timers)
    print(f"{sum(spent) / whole:.1%}")


def compare(cases, gentle_target):
    heading(*COLUMNS, "ratio", "target")
    ratios = {True: [], False: []}
    for model, setting in cases:
        ours = within(0.7, our_timer(model, setting))
        theirs = within(0.5, lambda count: peers.genoxide_seconds(model, setting, count))  # noqa: B023
        show(model, setting, ours, theirs, gentle_target if setting.p_m <= 0.01 else 1)
        ratios[setting.p_m <= 0.01].append(theirs / ours)
    print(
        f"\nlowest ratio {min(ratios[True]):.1f} at p_m ≤ 0.01 and {min(ratios[False]):.1f} above; "
        f"median {statistics.median(ratios[True] + ratios[False]):.1f}"
    )


def corners():
    """The edges of the ranges, where populations stay diverse and little can be reused."""
    models = [
        {"kind": kind, "n": n}
        for kind, n in (("chain", 32), ("chain", 20_000), ("sk", 32), ("sk", 2000))
    ]
    models += [{"kind": "lattice", "shape": shape} for shape in ([6, 6], [27, 27, 27])]
    cases = (
        (model, Parameters(population=size, p_c=1.0, **keys))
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
    compare(cases, 3)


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
        return {"kind": kind} | model, Parameters(
            population=size,
            selection=selection,
            crossover=str(rng.choice(["one-point", "two-point", "uniform"])),
            p_c=rng.uniform(),
            p_m=spread(0.01, 0.5) if vigorous else spread(1e-5, 0.01),
            **pressure,
        )

    compare((case(vigorous=index % 4 == 3) for index in range(count)), 8)
