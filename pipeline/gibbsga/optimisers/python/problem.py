"""An instance as a user's optimiser sees it."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gibbsga.aliases import Floats
from gibbsga.errors import RunError
from gibbsga.optimisers.python.evaluator import Evaluator
from gibbsga.optimisers.records import EVALUATIONS, Records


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
        totals = self._instance.total(self._evaluator(rows, self._records, yielded=False)[1])
        return float(totals[0]) if given.ndim == 1 else totals

    def count(self, evaluations: int) -> None:
        """Add the energies, or changes of energy, that you worked out yourself to the work."""
        if not (isinstance(evaluations, int | np.integer) and evaluations >= 0):
            raise RunError(f"problem.count got {evaluations!r}, and not a whole number from 0")
        self._records.counters[EVALUATIONS] += evaluations
