"""Our runs as a sweep makes them: with learning, recording and both thermometers."""

import itertools
import time

from gibbsga.execution import tasks
from gibbsga.optimisers.keys import Sample
from gibbsga.sweep.reading import check_sweep
from gibbsga.sweep.record import Record
from gibbsga.thermometer.limits import limit_curve

_seeds = itertools.count()


class Runner:
    """Building the instance is left out, as for the peers. All but SK borrow the chain's curve."""

    def __init__(self, model):
        self._model = model
        self.instance = self._grid({"kind": "ga", "sigma": 1, "p_c": 0, "p_m": 0}, 1).model(0)
        self.instance = self.instance.instance(0, 0)
        unsearched = dict.fromkeys(Record.__dataclass_fields__, -1e9)
        curve = limit_curve("sk" if model["kind"] == "sk" else "chain", 0.0, 1.0)
        self._prepared = tasks.Prepared(self.instance, Record(**unsearched), curve)

    def _grid(self, optimiser, generations):
        sweep = {"generations": generations, "optimisers": {"timed": optimiser}}
        return check_sweep(sweep | {"models": {"m": self._model}}, "benchmark").grids["timed"]

    def run(self, optimiser, generations, runs=1):
        """CPU seconds a run, and the mean of their final energies per spin."""
        grid = self._grid(optimiser, generations)
        [setting], recorded, instance = grid.settings, grid.recorded, self.instance
        start = time.process_time()
        measurement = tasks.Measurement(self._prepared, grid.learning, recorded)
        engine = grid.optimiser.engine(instance, setting, recorded, False)
        for seed in itertools.islice(_seeds, runs):
            measurement.add(engine, grid.optimiser.seed(setting, instance.n, Sample(0, 0, 0, seed)))
        energy = measurement.variables()[0, :, -1].mean()
        return (time.process_time() - start) / runs, energy
