"""What a worker computes: arrays in, arrays out, with no files and no Dask."""

import itertools
import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.aliases import Checkpoint, Floats
from gibbsga.errors import RunError
from gibbsga.execution.sharing import shared
from gibbsga.generations import recorded_generations
from gibbsga.models.energy.descent import quench_energy
from gibbsga.models.instance import Instance, spins_as_text
from gibbsga.optimisers.engine import Engine
from gibbsga.optimisers.keys import Optimiser, Sample, Setting
from gibbsga.optimisers.records import STATISTICS
from gibbsga.sweep.definition import Learning, RunKey
from gibbsga.sweep.models import Model
from gibbsga.sweep.record import Record
from gibbsga.thermometer.curve import Curve, chain_curve
from gibbsga.thermometer.local import local_beta
from gibbsga.thermometer.reading import Thermometer
from gibbsga.thermometer.survey import survey


class Prepared(NamedTuple):
    """One instance, with all that it takes to measure runs on it."""

    instance: Instance
    record: Record
    curve: Curve

    def thermometer(self, learning: Learning) -> Thermometer:
        return Thermometer(self.curve, self.instance.energy_scale, learning.t0, learning.rate)


class Batch(NamedTuple):
    """Runs of one optimiser on one model. Those on one instance stand together."""

    optimiser: Optimiser
    model: Model
    root_seed: int
    learning: Learning
    settings: Mapping[int, Setting]
    records: Mapping[int, Record]  # by disorder
    runs: Sequence[RunKey]

    def seed(self, run: RunKey) -> int:
        sample = Sample(self.records[run.disorder].checksum, self.root_seed, run.disorder, run.seed)
        return self.optimiser.seed(self.settings[run.setting], self.model.size.n, sample)


class Results(NamedTuple):
    values: Floats  # (RUN_VARIABLES, run, generation)
    failures: dict[RunKey, str]
    new_bests: dict[int, Record]  # by disorder
    seconds: float


def survey_instances(
    model: Model, root_seed: int, disorders: Sequence[int], checkpoint: Checkpoint
) -> list[Record]:
    return [_survey(model, model.instance(root_seed, at), checkpoint) for at in disorders]


def _survey(model: Model, instance: Instance, checkpoint: Checkpoint) -> Record:
    checkpoint()
    found = survey(instance, model.stores_curve, model.effort, checkpoint)
    return Record(
        checksum=instance.checksum,
        search_energy=float(instance.per_spin(found.energy)),
        best_energy=float(instance.per_spin(found.energy)),
        best_spins=spins_as_text(found.spins),
        # A generated model is its integer couplings, but a user's problem is the values given.
        ground_exact=bool(found.exact) and not (model.is_given and instance.is_rounded),
        search_agreed=bool(found.agreed),
        curve_error=float(found.curve_error),
        curve_beta_max=float(found.curve_beta_max),
        quench_energy=instance.per_spin(quench_energy(instance)),
        curve=None if found.curve is None else np.array(found.curve),
    )


def prepare(model: Model, root_seed: int, disorder: int, record: Record | None = None) -> Prepared:
    """Build an instance and its curve. Without its `record`, it is surveyed first."""
    instance = model.instance(root_seed, disorder)
    record = record or _survey(model, instance, lambda: None)
    instance.confirm(record.checksum)
    if record.curve is not None and not instance.size.is_chain:
        curve = Curve(*np.array(record.curve))
    elif model.gibbs == "limit":
        from gibbsga.thermometer.limits import limit_curve  # scipy.optimize is slow to import

        curve = limit_curve(model.kind, model.j0, model.j, model.couplings)
    else:
        curve = chain_curve(instance)
    return Prepared(instance, record, curve)


class Measurement:
    """Runs on one instance, measured one by one and turned into variables all at once."""

    def __init__(self, prepared: Prepared, learning: Learning, recorded: NDArray[np.int64]) -> None:
        self.record, self._instance, self._recorded = prepared.record, prepared.instance, recorded
        self._thermometer = prepared.thermometer(learning)
        self._statistics: list[Floats] = []
        self._betas: list[tuple[Floats, Floats]] = []

    def add(self, engine: Engine, seed: int, checkpoint: Checkpoint = lambda: None) -> None:
        instance = self._instance
        history = map(instance.per_spin, engine.run(seed, checkpoint))
        beta, imposed = self._thermometer.learn(history, self._recorded), engine.imposed_beta()
        local = local_beta(instance, engine.records.samples, engine.records.sampled)
        self._statistics.append(engine.records.statistics.copy())
        self._betas.append((beta if imposed is None else imposed, local))
        if (best := float(instance.per_spin(engine.best_energy))) < self.record.search_energy:
            self.record = self.record.offered(best, spins_as_text(engine.best_spins()))

    def variables(self) -> Floats:
        """RUN_VARIABLES, of shape (variable, run, generation)."""
        instance, shape = self._instance, (len(self._betas), len(self._recorded))
        statistics = np.moveaxis(np.reshape(self._statistics, (*shape, len(STATISTICS))), -1, 0)
        mean, lowest, variance, distance, so_far, evaluations = statistics
        beta, local = np.moveaxis(np.reshape(self._betas, (shape[0], 2, shape[1])), 1, 0)
        variance = variance * instance.unit**2 / instance.n
        variables = self._thermometer.match(instance.per_spin(mean), variance) | {
            "energy_min": instance.per_spin(lowest),
            "energy_min_so_far": instance.per_spin(so_far),
            "beta": beta,
            "beta_local": local,
            "diversity": distance / instance.n,
            "evaluations": evaluations,
        }
        return np.array([variables[name] for name in schema.RUN_VARIABLES])


def _by_instance(batch: Batch) -> Iterator[tuple[int, Prepared, Iterator[RunKey]]]:
    """On many cores, many batches are on one instance, and building it holds the GIL."""
    model = pickle.dumps(batch.model)
    for disorder, runs in itertools.groupby(batch.runs, lambda run: run.disorder):
        record = batch.records[disorder]
        curve = None if record.curve is None else record.curve.tobytes()
        build = partial(prepare, batch.model, batch.root_seed, disorder, record)
        with shared((model, batch.root_seed, disorder, record.checksum, curve), build) as prepared:
            yield disorder, prepared._replace(record=record), runs


def run_batch(batch: Batch, checkpoint: Checkpoint) -> Results:
    """`values` has the runs that did not fail, in order."""
    start, optimiser = time.perf_counter(), batch.optimiser
    recorded, values, failures, new_bests = recorded_generations(optimiser.generations), [], {}, {}
    for disorder, prepared, on_instance in _by_instance(batch):
        instance, measurement = prepared.instance, Measurement(prepared, batch.learning, recorded)
        for number, runs in itertools.groupby(on_instance, lambda run: run.setting):
            engine = optimiser.engine(instance, batch.settings[number], recorded, False)
            for run in runs:
                try:
                    measurement.add(engine, batch.seed(run), checkpoint)
                except RunError as error:
                    failures[run] = str(error)
        values.append(measurement.variables())
        if measurement.record is not prepared.record:
            new_bests[disorder] = measurement.record
    return Results(np.concatenate(values, axis=1), failures, new_bests, time.perf_counter() - start)
