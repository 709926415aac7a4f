"""What a worker computes: arrays in, arrays out, with no files and no Dask."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.aliases import Checkpoint, Floats
from gibbsga.generations import recorded_generations
from gibbsga.models.instance import Instance, spins_as_text
from gibbsga.optimisers.annealing import Schedule, anneal
from gibbsga.optimisers.ga.engine import Engine
from gibbsga.sweep.definition import Sweep
from gibbsga.sweep.models import Model
from gibbsga.thermometer.curve import Curve, chain_curve, matched_beta
from gibbsga.thermometer.learner import Learner
from gibbsga.thermometer.survey import survey

Record = Mapping[str, Any]  # an instance's variables in the store
Indices = NDArray[np.intp]  # (run, dimension): places in the grid. A batch's sweep has one model


class Results(NamedTuple):
    values: Floats  # (variable, run, generation)
    new_bests: list[tuple[int, float, str]]  # disorder, energy per spin, spins


def survey_instances(
    model: Model, root_seed: int, disorders: list[int], checkpoint: Checkpoint
) -> list[Record]:
    records: list[Record] = []
    for disorder in disorders:
        checkpoint()
        instance = model.instance(root_seed, disorder)
        found = survey(instance, model.stores_curve, model.effort, checkpoint)
        record = {
            schema.BEST_SPINS: spins_as_text(found.spins),
            "best_energy": instance.per_spin(found.energy),
            "search_energy": instance.per_spin(found.energy),
            "ground_exact": found.exact,
            "search_agreed": found.agreed,
            "curve_error": found.curve_error,
            "curve_beta_max": found.curve_beta_max,
            "checksum": instance.checksum,
        }
        records.append(record | dict(zip(schema.CURVE_VARIABLES, found.curve or (), strict=False)))
    return records


def gibbs_curve(model: Model, instance: Instance, record: Record) -> Curve:
    if model.stores_curve:
        return Curve(*(np.array(record[name]) for name in schema.CURVE_VARIABLES))
    if model.kind != "file" and model.gibbs == "limit":
        from gibbsga.thermometer.limits import limit_curve  # scipy.optimize is slow to import

        return limit_curve(model.kind, model.j0, model.j, model.couplings)
    return chain_curve(instance)


def run_batch(
    sweep: Sweep, indices: Indices, records: Mapping[int, Record], checkpoint: Checkpoint
) -> Results:
    """Run the GA and the learner. `records` holds each disorder sample's survey."""
    recorded, values, new_bests = recorded_generations(sweep.generations), [], []
    for disorder, instance, runs in _by_instance(sweep, indices, records):
        curve = gibbs_curve(sweep.model(0), instance, records[disorder])
        learner = Learner(curve, sweep.learning.t0, sweep.learning.rate, instance.energy_scale)
        statistics, betas = [], []
        for position, same_setting in itertools.groupby(runs, lambda run: run[1:-2]):
            engine = Engine(instance, sweep.setting(position), recorded)
            for run in same_setting:
                history = engine.run(sweep.root_seed, disorder, run[-1], checkpoint)
                betas.append(learner.follow(map(instance.per_spin, history), recorded))
                statistics.append(engine.statistics.copy())
                if found := beaten_record(instance, engine, records[disorder]):
                    new_bests.append((disorder, *found))
        values.append(run_variables(instance, curve, np.array(statistics), np.array(betas)))
    return Results(np.concatenate(values, axis=1), new_bests)


def beaten_record(instance: Instance, engine: Engine, record: Record) -> tuple[float, str] | None:
    """The last run's best energy per spin and its spins, if it did better than the search."""
    best = instance.per_spin(engine.best_energy)
    return (best, spins_as_text(engine.best_spins())) if best < record["search_energy"] else None


def run_variables(instance: Instance, curve: Curve, statistics: Floats, beta: Floats) -> Floats:
    """RUN_VARIABLES along a new first axis, from the engine's statistics along the last."""
    mean, lowest, variance, distance = np.moveaxis(statistics, -1, 0)
    variance = variance * instance.unit**2 / instance.n
    matched, gibbs_variance = matched_beta(curve, instance.per_spin(mean))
    variables = {
        "energy_mean": instance.per_spin(mean),
        "energy_min": instance.per_spin(lowest),
        "energy_variance": variance,
        "beta": beta,
        "beta_matched": matched,
        "variance_ratio": variance / gibbs_variance,
        "diversity": distance / instance.n,
    }
    return np.array([variables[name] for name in schema.RUN_VARIABLES])


def anneal_batch(
    sweep: Sweep,
    indices: Indices,
    records: Mapping[int, Record],
    schedules: Mapping[tuple[int, ...], Schedule],
    checkpoint: Checkpoint,
) -> Results:
    """Anneal in each run's place, under the schedule of its model and setting."""
    recorded, values = recorded_generations(sweep.generations), []
    for disorder, instance, runs in _by_instance(sweep, indices, records):
        for run in runs:
            setting, schedule = sweep.setting(run[1:-2]), schedules[tuple(run[:-2])]
            seed = setting.seed("anneal", instance.checksum, sweep.root_seed, disorder, run[-1])
            energies = anneal(instance, schedule, setting.population, recorded, seed, checkpoint)
            values.append([*instance.per_spin(energies.T), schedule(np.maximum(recorded, 1))])
    return Results(np.swapaxes(values, 0, 1), [])


def _by_instance(
    sweep: Sweep, indices: Indices, records: Mapping[int, Record]
) -> Iterator[tuple[int, Instance, Iterator[list[int]]]]:
    for disorder, runs in itertools.groupby(indices.tolist(), lambda run: run[-2]):
        instance = sweep.model(0).instance(sweep.root_seed, disorder)
        instance.confirm(records[disorder]["checksum"])
        yield disorder, instance, runs
