"""Rough costs in CPU cycles. They steer batching and the choice of route, never a result."""

from typing import NamedTuple

from gibbsga.models.sizes import Size, dense_evaluation_cycles
from gibbsga.optimisers.ga.parameters import Parameters


class Costs(NamedTuple):
    flip: float  # for each mutation
    swap: float  # for each spin that a crossover moves
    evaluate: float  # for the whole population


def energy_costs(size: Size, population: int) -> Costs:
    words = size.words
    if size.is_chain:
        return Costs(3.0, 0.1, population * (30.0 + 4 * words))
    if size.is_dense:
        per_word = 14 if words <= 8 else 18  # a larger matrix leaves the second cache
        evaluate = dense_evaluation_cycles(words, population)
        return Costs(15.0 + per_word * words, 10.0 + per_word * words, evaluate)
    degree = 2 * size.edges / size.n
    per_block = (2 if population <= 16 else 3.5) * size.edges + 200 * words + 1500
    return Costs(6 + 3 * degree, 15 + 5 * degree, -(-population // 64) * per_block)


def generation_cycles(size: Size, parameters: Parameters) -> float:
    members, costs = parameters.population, energy_costs(size, parameters.population)
    flips, pairs = members * size.n * parameters.p_m, members * parameters.p_c / 2
    # Two members differ by the mutations since their common ancestor, which selection makes recent.
    ancestry = 2 * members / max(parameters.sigma, 1) ** 2
    moved = pairs * size.n * min(parameters.p_m * ancestry, 0.5) / 4
    energies = min(flips * costs.flip + moved * costs.swap, costs.evaluate)
    if parameters.local_search:  # a mutation is made and undone, and members differ besides
        changes = 2 * flips + moved + members * size.n / 50
        energies = changes * (30 + costs.flip) + 50 * members * size.words
    selection = members * ((15 if 0 < parameters.sigma <= 4 else 80) + size.words / 6)
    operators = pairs * (150 + 3 * size.words) + min(4 * flips, 20 * members * size.words)
    return 200 + selection + operators + energies
