"""An optimiser ready to run: one instance, one setting, and the memory that its runs share."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.models.genomes import Words, unpack
from gibbsga.models.instance import Instance
from gibbsga.optimisers.records import BEST_ENERGY, blank_records, restart

# A block is about a twentieth of a second's work, so that Ctrl-C is answered.
_CYCLES_PER_BLOCK = 2e8
_LONGEST_BLOCK = 2**14


class Engine:
    """Runs one after another; not for two threads at once. Energies are integer energies.

    A subclass gives `advance`, which ends each generation with `records.observe`.
    """

    def __init__(
        self,
        instance: Instance,
        members: int,
        generation_cycles: float,
        recorded: Words,
        keep_populations: bool,
    ) -> None:
        self.instance = instance
        self.records = blank_records(instance.n, members, recorded, keep_populations)
        self._end = int(recorded[-1]) + 1
        block = int(_CYCLES_PER_BLOCK / generation_cycles) + 1
        self._means = np.empty(min(block, _LONGEST_BLOCK, self._end))

    def advance(self, first: int, means: Floats, state: int) -> int:
        """Make the generations from `first` on, one for each entry of `means`, and fill that in.

        `state` is that of the random numbers, which starts as the run's seed. Returns the new one.
        """
        raise NotImplementedError

    def run(self, seed: int, checkpoint: Checkpoint = lambda: None) -> Iterator[Floats]:
        """Yield every generation's mean energy, from generation 0, in blocks that are reused."""
        restart(self.records)
        state = seed
        for first in range(0, self._end, len(self._means)):
            checkpoint()
            means = self._means[: self._end - first]
            state = self.advance(first, means, state)
            yield means

    def imposed_beta(self) -> Floats | None:
        """The last run's β at the recorded generations, if it is to be stored and not learned."""
        return None

    @property
    def best_energy(self) -> int:
        return int(self.records.counters[BEST_ENERGY])

    def best_spins(self) -> NDArray[np.int8]:
        """The lowest configuration of the last run, whose energy is `best_energy`."""
        return unpack(self.records.best, self.instance.n)

    def populations(self) -> NDArray[np.int8]:
        """The last run's kept populations, of shape (generation, member, spin)."""
        return unpack(self.records.genomes, self.instance.n)
