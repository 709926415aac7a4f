"""An instance as a user's optimiser sees it."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from gibbsga.aliases import Floats
from gibbsga.errors import RunError
from gibbsga.models.energy.routes import energy_model, fill_energies
from gibbsga.models.genomes import Words, pack
from gibbsga.models.instance import Instance
from gibbsga.optimisers.keys import MOST_MEMBERS
from gibbsga.optimisers.records import BEST_ENERGY, EVALUATIONS, Records


class Evaluator:
    """Energies of the configurations that a user's optimiser hands over."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self._model = instance, energy_model(instance)
        self._last = np.zeros((0, 0), np.int64), np.zeros(0, np.int64)

    def __call__(self, spins: NDArray[Any], what: str) -> tuple[Words, Words]:
        """Packed genomes and integer energies. `what` is how a message calls the spins."""
        n = self.instance.n
        if spins.ndim != 2 or spins.shape[1] != n or not len(spins):
            raise RunError(f"{what} shape {spins.shape}, and not (members, n) with n = {n}")
        if spins.dtype.kind not in "if" or not (np.abs(spins) == 1).all():
            wrong = [
                value for value in spins.flat if spins.dtype.kind not in "if" or abs(value) != 1
            ]
            raise RunError(
                f"{what} the value {wrong[0]}, but spins are the numbers +1 and -1; "
                "bits become spins by np.where(bits, 1, -1)"
            )
        genomes = pack(spins)
        # The population that is yielded has usually just been evaluated.
        if not np.array_equal(genomes, self._last[0]):
            self._last = genomes, np.empty(len(genomes), np.int64)
            fill_energies(self._model, *self._last)
        return self._last

    def population(self, yielded: Any) -> tuple[Words, Words]:
        try:
            spins = np.asarray(yielded)
        except ValueError:
            raise RunError("it yielded members of unequal lengths") from None
        if spins.ndim == 2 and len(spins) > MOST_MEMBERS:
            raise RunError(f"it yielded {len(spins):,} members; the limit is {MOST_MEMBERS:,}")
        return self(spins, "it yielded")


class Problem:
    """H(s) = −s·couplings·s/2 − fields·s + offset, for `n` spins of +1 or −1."""

    def __init__(self, evaluator: Evaluator, records: Records) -> None:
        self._evaluator, self._instance, self._records = evaluator, evaluator.instance, records
        self.n, self.offset = self._instance.n, self._instance.offset
        self.energy_scale = self._instance.energy_scale

    @functools.cached_property
    def couplings(self) -> sparse.csr_array:
        """The symmetric matrix J. `toarray()` makes it dense."""
        return self._instance.matrix * self._instance.unit

    @functools.cached_property
    def fields(self) -> Floats:
        return self._instance.fields.astype(np.float64) * self._instance.unit

    def energy(self, spins: ArrayLike) -> Any:
        """The total energy of one configuration, or of each row. Each counts as an evaluation."""
        given = np.asarray(spins)
        if given.ndim == 2 and not len(given):
            return np.zeros(0)
        rows = given[None] if given.shape == (self.n,) else given
        genomes, energies = self._evaluator(rows, "problem.energy got")
        counters, leader = self._records.counters, energies.argmin()
        counters[EVALUATIONS] += len(energies)
        if energies[leader] < counters[BEST_ENERGY]:
            counters[BEST_ENERGY], self._records.best[:] = energies[leader], genomes[leader]
        totals = self._instance.total(energies)
        return float(totals[0]) if given.ndim == 1 else totals

    def count(self, evaluations: int) -> None:
        """Add the energies, or changes of energy, that you worked out yourself to the work."""
        if not (isinstance(evaluations, int | np.integer) and evaluations >= 0):
            raise RunError(f"problem.count got {evaluations!r}, and not a whole number from 0")
        self._records.counters[EVALUATIONS] += evaluations
