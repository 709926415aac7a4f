"""Checking, packing and evaluating the spins that a user's optimiser hands over."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD
from gibbsga.compiled.jit import inline, kernel
from gibbsga.errors import RunError
from gibbsga.models.energy.routes import energy_model
from gibbsga.models.energy.updates import evaluate
from gibbsga.models.genomes import Words, blank_genomes, words_for
from gibbsga.models.instance import Instance
from gibbsga.optimisers.records import Records, end_generation, note

_COMPILED_TYPES = set(map(np.dtype, (np.int64, np.int8, np.float64)))


class Evaluator:
    def __init__(self, instance: Instance) -> None:
        self.instance, self._model = instance, energy_model(instance)
        # By their number: the population that is yielded has usually just been evaluated.
        self._last = functools.lru_cache(maxsize=4)(functools.partial(_all_up, instance))

    def __call__(self, spins: NDArray[Any], records: Records, yielded: bool) -> tuple[float, Words]:
        """The mean and each integer energy of a generation, or else of spins that count as work."""
        n, what = self.instance.n, "it yielded" if yielded else "problem.energy got"
        if spins.ndim != 2 or spins.shape[1] != n or not len(spins):
            raise RunError(f"{what} shape {spins.shape}, and not (members, n) with n = {n}")
        wrong = spins
        if spins.dtype.kind in "iuf":
            dtype = spins.dtype if spins.dtype in _COMPILED_TYPES else np.float64
            plain = np.ascontiguousarray(spins, dtype)
            genomes, energies = self._last(len(spins))
            mean = _take(self._model, plain, genomes, energies, records, yielded)
            if not math.isnan(mean):
                return mean, energies
            wrong = spins[np.abs(spins) != 1]
        raise RunError(
            f"{what} the value {wrong.flat[0]}, but spins are the numbers +1 and -1; "
            "bits become spins by np.where(bits, 1, -1)"
        )


def _all_up(instance: Instance, count: int) -> tuple[Words, Words]:
    return blank_genomes(count, instance.n), np.full(count, instance.aligned_energy)


@kernel
def _take(
    model: Any,
    spins: NDArray[Any],
    genomes: Words,
    energies: Words,
    records: Records,
    yielded: bool,
) -> float:
    """Make `genomes` and their `energies` those of `spins`. NaN if one of these is not ±1."""
    changed = wrong = 0
    for row in range(len(spins)):
        for word in range(words_for(model.n)):
            part = spins[row, WORD * word :]
            # A constant length lets LLVM unroll all but a row's last word.
            down, up = _signs(part, WORD) if len(part) >= WORD else _signs(part, len(part))
            wrong |= ~(down | up) << max(WORD - len(part), 0)
            changed |= genomes[row, word] ^ down
            genomes[row, word] = down
    if changed:
        evaluate(model, genomes, energies)
    if wrong:
        return math.nan
    mean = note(records, genomes, energies, 0 if yielded else len(spins))
    if yielded:
        end_generation(records, genomes, energies)
    return mean


@inline
def _signs(spins: NDArray[Any], count: int) -> tuple[int, int]:
    """A bit for each of the first spins that is −1, and for each that is +1."""
    down = up = 0
    for bit in range(count):
        down |= (spins[bit] == -1) << bit
        up |= (spins[bit] == 1) << bit
    return down, up
