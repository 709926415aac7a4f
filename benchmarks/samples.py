"""The intervals of `gibbsga.measure`, on samples drawn exactly from a Gibbs distribution."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

import gibbsga

Sampler = Callable[[float, int], NDArray[np.int64]]

BETAS, SIZES = (0.2, 0.7, 1.5), (1, 10, 300)  # β is in units of 1/E

rng = np.random.default_rng(0)


def enumerated(matrix: NDArray[np.float64]) -> Sampler:
    states = np.array(list(itertools.product([1, -1], repeat=len(matrix))))
    energies = -(states * (states @ np.triu(matrix, 1) + np.diag(matrix))).sum(axis=1)
    return lambda beta, size: rng.choice(states, size, p=special.softmax(-beta * energies))


def bond_by_bond(matrix: NDArray[np.float64]) -> Sampler:
    def draw(beta: float, size: int) -> NDArray[np.int64]:
        pulls = np.append(0, np.diag(matrix, 1))
        aligned = rng.random((size, len(matrix))) < special.expit(2 * beta * pulls)
        return np.cumprod(np.where(aligned, 1, -1), axis=1)

    return draw


def problems() -> Iterator[tuple[str, NDArray[np.float64], Sampler]]:
    dense = np.triu(rng.normal(size=(14, 14)))
    bimodal = np.triu(np.sign(dense) * (rng.random(dense.shape) < 0.3), 1)
    chain = np.diag(rng.normal(size=199), 1)
    yield "dense with fields, n = 14", dense, enumerated(dense)
    yield "sparse ±1, n = 14", bimodal, enumerated(bimodal)
    yield "chain, n = 200", chain, bond_by_bond(chain)


def coverage(trials: int = 300) -> None:
    """How often the 95% intervals hold the truth."""
    rows = {}
    for (name, matrix, draw), cold, size in itertools.product(problems(), BETAS, SIZES):
        beta = cold / np.sqrt(np.square(matrix).sum() / len(matrix))
        every = [gibbsga.measure(draw(beta, size), matrix, format="ising") for _ in range(trials)]
        found = pd.DataFrame([each.to_pandas() for each in every])
        rows[name, cold, size] = {
            key: ((found[f"{key}_low"] <= truth) & (truth <= found[f"{key}_high"]))[
                found[f"{key}_low"].notna()
            ].mean()
            for key, truth in (("beta_matched", beta), ("beta_local", beta), ("variance_ratio", 1))
        }
    table = pd.DataFrame(rows).T.rename_axis(["problem", "βE", "samples"])
    print(table.to_string(float_format="{:.3f}".format))
