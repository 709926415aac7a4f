"""The fastest other GA on the same work, with its own operators and a float32 NumPy batch fitness.

Times are CPU seconds a generation, from the first evaluated population to the last.
"""

import math
import time

import genoxide
import numpy as np


def batch_energy(model):
    """The energies of rows of booleans, in the quickest NumPy that we know for the model."""
    rng, kind = np.random.default_rng(0), model["kind"]
    if kind == "chain":
        bonds = rng.standard_normal(model["n"] - 1, np.float32)
        total = bonds.sum()
        return lambda bits: 2 * ((bits[:, 1:] ^ bits[:, :-1]).astype(np.float32) @ bonds) - total
    if kind == "sk":
        upper = np.triu(rng.standard_normal((model["n"],) * 2, np.float32), 1) / math.sqrt(
            model["n"]
        )
        matrix = upper + upper.T

        def sk(bits):
            spins = (2 * bits.view(np.int8) - 1).astype(np.float32)
            return -0.5 * np.einsum("ij,ij->i", spins @ matrix, spins)

        return sk
    shape = model["shape"]
    layers = rng.standard_normal((len(shape), math.prod(shape)), np.float32)
    total = layers.sum()

    def lattice(bits):
        grid = bits.reshape(len(bits), *shape)
        walls = (
            (grid ^ np.roll(grid, -1, axis + 1)).reshape(bits.shape) for axis in range(len(shape))
        )
        return (
            2
            * sum(
                wall.astype(np.float32) @ bonds for wall, bonds in zip(walls, layers, strict=True)
            )
            - total
        )

    return lattice


def spins_of(model):
    return model.get("n") or math.prod(model["shape"])


def genoxide_seconds(model, setting, generations):
    """genoxide has no Boltzmann selection; its roulette wheel, with no exponentials, stands in."""
    energy, clock, means = batch_energy(model), [], []

    def record(progress):
        means.append(float(np.mean(progress.scores)))
        clock.append(time.process_time())

    crossovers = {
        "one-point": genoxide.PointCrossover(1),
        "two-point": genoxide.PointCrossover(2),
        "uniform": genoxide.UniformCrossover(),
    }
    genoxide.Ga(
        genoxide.Binary(spins_of(model)),
        population_size=setting.population,
        select=genoxide.Tournament(setting.sigma) if setting.sigma else genoxide.Roulette(),
        crossover=crossovers[setting.crossover],
        crossover_rate=setting.p_c,
        mutation=genoxide.BitFlip(rate=setting.p_m),
        scheme=genoxide.Generational(setting.elite),
        objective="minimize",
        seed=0,
    ).run(
        lambda bits: energy(bits).astype(float),
        batch=True,
        generations=generations,
        on_generation=record,
    )
    return (clock[-1] - clock[0]) / (len(clock) - 1)
