"""Stepping through a user's generator, and saying where it went wrong."""

import contextlib
import inspect
import random
import threading
import traceback
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.errors import RunError
from gibbsga.models.genomes import Words
from gibbsga.models.instance import Instance
from gibbsga.optimisers.engine import Engine
from gibbsga.optimisers.keys import MOST_MEMBERS, Setting
from gibbsga.optimisers.python.code import Files, Pickled, is_installed
from gibbsga.optimisers.python.evaluator import Evaluator
from gibbsga.optimisers.python.problem import Problem
from gibbsga.optimisers.records import GENERATION, blank_records

_global_generators = threading.Lock()
_ENDED = object()


class PythonEngine(Engine):
    def __init__(
        self,
        instance: Instance,
        generation_cycles: float,
        recorded: Words,
        keep_populations: bool,
        packed: Files | Pickled,
        arguments: Setting,
    ) -> None:
        super().__init__(instance, MOST_MEMBERS, generation_cycles, recorded, False)
        self._packed, self._arguments, self._keeping = packed, arguments, keep_populations
        self._evaluator = Evaluator(instance)

    def run(self, seed: int, checkpoint: Checkpoint = lambda: None) -> Iterator[Floats]:
        self._checkpoint = checkpoint
        with _borrowed_globals(checkpoint):
            self._generator: Any = None
            try:
                yield from super().run(seed, checkpoint)
            finally:
                if inspect.isgenerator(self._generator):
                    with self._blamed():
                        self._generator.close()

    def advance(self, first: int, means: Floats, state: int) -> int:
        if first == 0:
            with self._blamed():
                self._generator = self._start(state % 2**64)
        for step in range(len(means)):
            self._checkpoint()  # a generation may take any time
            with self._blamed():
                spins = self._next_population()
                means[step] = self._evaluator(spins, self.records, yielded=True)[0]
        return state

    def _start(self, seed: int) -> Iterator[Any]:
        # A file is executed in the first run of each process, and may itself draw or seed.
        _seed_globals(0)
        function, rng = self._packed.load(), np.random.default_rng(seed)
        _seed_globals(seed)
        generator = function(Problem(self._evaluator, self.records), rng, **self._arguments)
        if not isinstance(generator, Iterator):
            raise RunError("it is no generator; `yield` each generation's spins")
        return generator

    def _next_population(self) -> NDArray[Any]:
        yielded = next(self._generator, _ENDED)
        if yielded is _ENDED:
            raise RunError(
                f"it ended, but must yield generations 0 to {self.records.generations[-1]}; "
                "loop with `while True`, or lower generations"
            )
        try:
            spins = np.asarray(yielded)
        except ValueError:
            raise RunError(
                "it yielded parts of unequal lengths; yield only the spins, as one array"
            ) from None
        if spins.ndim != 2:
            return spins  # for the evaluator to refuse
        if len(spins) > MOST_MEMBERS:
            raise RunError(f"it yielded {len(spins):,} members; the limit is {MOST_MEMBERS:,}")
        if self._keeping and self.records.counters[GENERATION] == 0:
            kept = blank_records(self.instance.n, len(spins), self.records.generations, True)
            self.records = self.records._replace(genomes=kept.genomes, energies=kept.energies)
        if self._keeping and len(spins) != self.records.genomes.shape[1]:
            raise RunError("its population changes in size, so it cannot be kept")
        return spins

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        """Turn whatever goes wrong into a RunError that names the user's file and line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            places = [(at.filename, at.lineno) for at in frames if not is_installed(at.filename)]
            if not places and (paused := getattr(self._generator, "gi_frame", None)):
                places = [(paused.f_code.co_filename, paused.f_lineno)]
            where = "{}, line {}, ".format(*places[-1]) if places else ""
            what = error if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
            generation = self.records.counters[GENERATION]
            raise RunError(f"{where}in generation {generation}: {what}") from error


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))  # noqa: NPY002


@contextlib.contextmanager
def _borrowed_globals(checkpoint: Checkpoint) -> Iterator[None]:
    """Hold the generators that a whole process shares, from which DEAP and others draw.

    Runs in one process therefore take turns. They would do so for the GIL anyway.
    """
    while not _global_generators.acquire(timeout=0.2):
        checkpoint()
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002
        _global_generators.release()
