"""The GA's generations."""

from typing import Any, NamedTuple

import numpy as np

from gibbsga.aliases import Floats
from gibbsga.compiled.jit import kernel
from gibbsga.compiled.random import Indices
from gibbsga.models.energy.descent import descend_all
from gibbsga.models.energy.fields import Walkers, aligned_walkers
from gibbsga.models.energy.routes import energy_model
from gibbsga.models.energy.updates import evaluate, prepare
from gibbsga.models.genomes import Words, blank_genomes, randomise
from gibbsga.models.instance import Instance
from gibbsga.optimisers.engine import Engine
from gibbsga.optimisers.ga.costs import Costs, energy_costs, generation_cycles
from gibbsga.optimisers.ga.crossover import Crossover, cross, plan_crossover
from gibbsga.optimisers.ga.mutation import Scratch, mutate, mutation_scratch, plan_mutation
from gibbsga.optimisers.ga.parameters import Parameters
from gibbsga.optimisers.ga.selection import Selection, plan_selection, select
from gibbsga.optimisers.records import Records, observe

_PREPARE_EVERY = 16  # generations


class _Population(NamedTuple):
    genomes: Words
    energies: Words
    parents: Indices  # scratch: the row of each child, in the order drawn


class _Operators(NamedTuple):
    selection: Selection
    beta_s_exponent: float
    crossover: Crossover
    p_m: float
    p_m_exponent: float
    mutation: Scratch
    costs: Costs


class GaEngine(Engine):
    def __init__(
        self,
        instance: Instance,
        parameters: Parameters,
        recorded: Words,
        keep_populations: bool = False,
    ) -> None:
        n, size, children = (
            instance.n,
            parameters.population,
            parameters.population - parameters.elite,
        )
        cycles = generation_cycles(instance.size, parameters)
        super().__init__(instance, size, cycles, recorded, keep_populations)
        operators = _Operators(
            plan_selection(parameters, instance.unit / instance.energy_scale),
            parameters.beta_s_exponent,
            plan_crossover(parameters, n),
            parameters.p_m,
            parameters.p_m_exponent,
            mutation_scratch(children, n),
            energy_costs(instance.size, size),
        )
        population = _Population(
            blank_genomes(size, n), np.zeros(size, np.int64), np.zeros(children, np.uint32)
        )
        searcher = aligned_walkers(instance) if parameters.local_search else None
        self._arguments = energy_model(instance), operators, searcher, population, self.records

    def advance(self, first: int, means: Floats, state: int) -> int:
        return _evolve(*self._arguments, first, means, state)


@kernel
def _evolve(
    model: Any,
    operators: _Operators,
    searcher: Walkers | None,  # Numba compiles the local search only for those who ask for it
    population: _Population,
    records: Records,
    first: int,
    means: Floats,
    state: int,
) -> int:
    genomes, energies, parents = population
    elite, children = operators.selection.elite, len(parents)
    mutation = plan_mutation(operators.p_m, children, model.n, operators.mutation)
    costs, p_m, pressure, moved = operators.costs, operators.p_m, 1.0, 0
    afresh = costs.evaluate
    for generation in range(first, first + len(means)):
        if generation == 0:
            state = randomise(genomes, model.n, state)
        if searcher is None and (generation == first or generation % _PREPARE_EVERY == 0):
            afresh = min(prepare(model, genomes), costs.evaluate)
        if generation == 0:
            evaluations, tracking = len(genomes), False
        else:
            if operators.p_m_exponent:
                p_m = min(operators.p_m * float(generation) ** operators.p_m_exponent, 1.0)
                mutation = plan_mutation(p_m, children, model.n, operators.mutation)
            if operators.beta_s_exponent:
                pressure = float(generation) ** operators.beta_s_exponent
            updating = p_m * children * model.n * costs.flip + moved * costs.swap
            evaluations, tracking = children, searcher is None and updating <= afresh
            state = select(operators.selection, pressure, genomes, energies, parents, state)
            state, moved = cross(
                operators.crossover, model, genomes, energies, parents, tracking, state
            )
            state = mutate(mutation, model, genomes, energies, elite, tracking, state)
        if searcher is not None and generation > 0:
            evaluations += descend_all(searcher, genomes[elite:], energies[elite:])
        elif not tracking:
            evaluate(model, genomes, energies)
        means[generation - first] = observe(records, genomes, energies, evaluations)
    return state
