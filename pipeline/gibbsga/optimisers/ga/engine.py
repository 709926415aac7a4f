"""A GA ready to run: one instance, one setting, and the memory that its runs share."""

import functools
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.energy import chain, dense, sparse
from gibbsga.models.genomes import blank_genomes, unpack
from gibbsga.models.instance import Instance
from gibbsga.optimisers.ga.costs import generation_cycles, most_moved
from gibbsga.optimisers.ga.crossover import plan_crossover
from gibbsga.optimisers.ga.loop import STATISTICS, Operators, Population, Progress, Records, evolve
from gibbsga.optimisers.ga.mutation import plan_mutation
from gibbsga.optimisers.ga.selection import plan_selection
from gibbsga.optimisers.ga.setting import Setting

# A block is about a twentieth of a second's work, so that Ctrl-C is answered.
_CYCLES_PER_BLOCK = 2e8
_LONGEST_BLOCK = 2**14


_models: WeakKeyDictionary[Instance, Any] = WeakKeyDictionary()


def _model_of(instance: Instance) -> Any:
    """The instance in the form that its energy updates need, with scratch of its own."""
    if instance not in _models:
        route = chain if instance.size.is_chain else dense if instance.size.is_dense else sparse
        _models[instance] = route.build(instance)
    model = _models[instance]
    return model._replace(
        scratch=type(model.scratch)(
            *(aligned_zeros(array.shape, array.dtype) for array in model.scratch)
        )
    )


class Engine:
    """Runs one after another; not for two threads at once. Energies are integer energies."""

    def __init__(
        self,
        instance: Instance,
        setting: Setting,
        recorded: NDArray[np.int64],
        keep_populations: bool = False,
    ) -> None:
        n, size = instance.n, setting.population
        genomes = blank_genomes(size, n)
        self._seed = functools.partial(setting.seed, "run", instance.checksum)
        self._model = _model_of(instance)
        self._operators = Operators(
            plan_selection(setting, instance.unit / instance.energy_scale),
            plan_crossover(setting, n),
            plan_mutation(setting, n),
            most_moved(instance.size, setting),
        )
        self._population = Population(
            genomes,
            np.zeros(size, np.int64),
            np.zeros(size - setting.elite, np.uint32),
            np.zeros(genomes.shape[1], np.int64),
        )
        self._records = Records(
            recorded,
            np.zeros((len(recorded), len(STATISTICS))),
            np.zeros((len(recorded) * keep_populations, *genomes.shape), np.int64),
            np.zeros((len(recorded) * keep_populations, size), np.int64),
        )
        block = int(_CYCLES_PER_BLOCK / generation_cycles(instance.size, setting)) + 1
        self._means = np.empty(min(block, _LONGEST_BLOCK))
        self.best_energy = 0

    def run(
        self,
        root_seed: int,
        disorder: int,
        seed: int,
        checkpoint: Checkpoint = lambda: None,
    ) -> Iterator[Floats]:
        """Yield every generation's mean energy, from generation 0, in blocks that are reused."""
        progress = Progress(self._seed(root_seed, disorder, seed))
        end = int(self._records.generations[-1]) + 1
        while progress.generation < end:
            checkpoint()
            means = self._means[: end - progress.generation]
            arguments = self._model, self._operators, self._population, self._records
            progress = Progress(*evolve(*arguments, progress, means))
            self.best_energy = progress.best_energy
            yield means

    @property
    def statistics(self) -> Floats:
        """The last run's STATISTICS at each recorded generation."""
        return self._records.statistics

    @property
    def kept_energies(self) -> NDArray[np.int64]:
        """The energies of `populations`, of shape (generation, member)."""
        return self._records.energies

    def best_spins(self) -> NDArray[np.int8]:
        """The lowest configuration of the last run, whose energy is `best_energy`."""
        return unpack(self._population.best, self._model.n)

    def populations(self) -> NDArray[np.int8]:
        """The last run's kept populations, of shape (generation, member, spin)."""
        return unpack(self._records.genomes, self._model.n)
