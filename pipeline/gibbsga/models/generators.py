"""The generated models: random couplings on a graph, in a uniform field."""

import math

import numpy as np
from scipy import special

from gibbsga.compiled.seeds import seed_from
from gibbsga.errors import InputError
from gibbsga.models.graphs import graph_pairs, uniforms
from gibbsga.models.instance import Instance, make_instance

_MOST_DRAWS = 100  # a model that passes its checks leaves a sample empty at most 4 times in 5


def generate_instance(
    kind: str,
    shape: tuple[int, ...],
    *,
    j0: float = 0.0,
    j: float = 1.0,
    h: float = 0.0,
    degree: float | None = None,
    couplings: str = "gaussian",
    root_seed: int = 0,
    disorder: int = 0,
) -> Instance:
    """One disorder sample. `shape` is (n,) for all but a lattice.

    The noise does not depend on j0, j and h, so scaling all three gives the same instance in
    other units. A sample with no energy at all has no temperature either, and is drawn again.
    """
    n = math.prod(shape)
    graph = shape if degree is None else (*shape, float(degree))
    seed = seed_from("instance", kind, *graph, couplings, root_seed, disorder)
    random = np.random.PCG64(seed % 2**64)
    mean, deviation = (j0 / n, j / math.sqrt(n)) if kind == "sk" else (j0, j)
    for _ in range(_MOST_DRAWS):
        first, second = graph_pairs(kind, shape, degree or 0, random)
        uniform = uniforms(random, len(first))
        noise = special.ndtri(uniform) if couplings == "gaussian" else np.sign(uniform - 0.5)
        values = mean + deviation * noise
        if h or values.any():
            scale = math.hypot(math.hypot(j0, j), h)
            return make_instance(first, second, values, np.full(n, float(h)), energy_scale=scale)
    raise InputError(f"disorder {disorder} has no couplings; raise j0, j or the degree")
