"""The keys that say where a user's problems are, and reading those into a model."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gibbsga.errors import InputError
from gibbsga.files.formats import Format, Layout
from gibbsga.files.text import naming
from gibbsga.files.toml import AnyCase, Real, Table
from gibbsga.models.sizes import Size
from gibbsga.optimisers.keys import is_list
from gibbsga.sweep.models.base import Effort
from gibbsga.sweep.models.given import GivenModel
from gibbsga.sweep.models.packing import PackedProblem

if TYPE_CHECKING:
    from gibbsga.files.problems import Problem

MOST_PROBLEMS = 10_000
MOST_TERMS = 50_000_000  # spins and couplings, over all problems of a model


def _listed(value: Any) -> list[Any]:
    values = value if is_list(value) else [value]
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]


class _Source(Table):
    gibbs: Annotated[Literal["instance"], AnyCase] = "instance"
    effort: Effort = 1.0
    format: Annotated[Format, AnyCase] | None = None
    maximise: bool = False
    ground_energy: Annotated[tuple[Real, ...], BeforeValidator(_listed)] | None = None
    energy_scale: Annotated[Real, Field(gt=0)] | None = None

    def read(self, folder: Path, within: str) -> GivenModel:
        """`within` leads every message, and ends in the model's heading."""
        contents, memory, terms = io.BytesIO(), 0, 0
        packed: list[PackedProblem] = []
        bounds = []
        with naming(f"{within}.{'path' if isinstance(self, FileSource) else 'data'}"):
            for problem in self._problems(folder):
                instance = problem.instance
                terms += instance.n + instance.size.edges
                _check_member(problem, packed, terms)
                packed.append(PackedProblem.append(problem, contents))
                bounds.append(instance.total(-instance.reach))
                memory = max(memory, problem.reading_bytes)
                del problem, instance  # before the next is read
        if self.ground_energy is not None:
            packed = _grounded(packed, self.ground_energy, bounds, f"{within}.ground_energy")
        sizes = [problem.size for problem in packed]
        return GivenModel(
            **self.model_dump(include={"kind", "effort", "format", "maximise"}),
            size_of_largest=Size(*max(sizes)[:2], all(size.is_chain for size in sizes)),
            memory_to_read=memory + contents.tell(),
            problems=tuple(self._in_order(packed)),
            contents=contents.getvalue(),
        )

    def _problems(self, folder: Path) -> Iterator[Problem]:
        raise NotImplementedError

    def _in_order(self, problems: list[PackedProblem]) -> list[PackedProblem]:
        return problems


class FileSource(_Source):
    kind: Annotated[Literal["file"], AnyCase]
    path: Annotated[tuple[str, ...], BeforeValidator(_listed)]
    layout: Annotated[Layout, AnyCase] | None = None

    def _problems(self, folder: Path) -> Iterator[Problem]:
        from gibbsga.files.problems import each_problem, matching_paths  # pandas is slow to import

        paths = [path for written in self.path for path in matching_paths(written, folder)]
        if len(paths) > MOST_PROBLEMS:
            raise InputError(f"names {len(paths):,} files; give at most {MOST_PROBLEMS:,}")
        seen = set()
        for path in paths:
            if (place := os.path.normpath(path)) in seen:
                raise InputError(f"names {path} twice, which would count it as two samples")
            seen.add(place)
        return each_problem(paths, self.format, self.maximise, self.energy_scale, self.layout)

    def _in_order(self, problems: list[PackedProblem]) -> list[PackedProblem]:
        """Sorted last, so that each keeps the ground_energy that was written in its place."""
        from gibbsga.files.problems import natural_order

        return sorted(problems, key=lambda problem: natural_order(Path(problem.name)))


class DataSource(_Source):
    kind: Annotated[Literal["data"], AnyCase]
    data: Any

    def _problems(self, folder: Path) -> Iterator[Problem]:
        from gibbsga.files.problems import each_problem

        items = self.data if isinstance(self.data, list | tuple) else [self.data]
        if any(isinstance(item, str | os.PathLike) for item in items):
            raise InputError('is text or a path; for a file, use kind = "file" and path')
        return each_problem(self.data, self.format, self.maximise, self.energy_scale, None)


def _check_member(problem: Problem, earlier: list[PackedProblem], terms: int) -> None:
    if earlier and problem.instance.n != earlier[0].size.n:
        raise InputError(
            f"{problem.name} has {problem.instance.n:,} spins, but {earlier[0].name} has "
            f"{earlier[0].size.n:,}; give each size a model of its own. A file in which some spin "
            "has no edge needs the header `n edges`"
        )
    if len(earlier) >= MOST_PROBLEMS or terms > MOST_TERMS:
        raise InputError(
            f"holds over {MOST_PROBLEMS:,} problems, or over {MOST_TERMS:,} spins and couplings "
            "in all; give fewer"
        )


def _grounded(
    problems: list[PackedProblem], energies: tuple[float, ...], bounds: list[float], key: str
) -> list[PackedProblem]:
    if len(energies) != len(problems):
        raise InputError(
            f"{key} has {len(energies):,} value(s) for {len(problems):,} problem(s); "
            "give one for each"
        )
    for problem, energy, bound in zip(problems, energies, bounds, strict=True):
        if energy < bound - problem.rounding - 1e-9 * abs(bound):
            raise InputError(
                f"{key} = {energy:g} is impossible, as every bond of {problem.name} satisfied "
                f"gives {bound:g}; give the total energy"
            )
    return [
        problem.model_copy(update={"ground_energy": energy})
        for problem, energy in zip(problems, energies, strict=True)
    ]
