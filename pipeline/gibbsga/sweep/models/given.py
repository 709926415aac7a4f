"""The models whose disorder samples the user gives, as files or from memory."""

import io
import math
import statistics
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from gibbsga.files.formats import OBJECTIVES, Format
from gibbsga.models.sizes import Size
from gibbsga.sweep.models.base import AnyModel
from gibbsga.sweep.models.packing import PackedProblem

if TYPE_CHECKING:
    from gibbsga.models.instance import Instance
    from gibbsga.sweep.models import Model

_PRINTED_DIGITS = 1e-9  # a given ground energy may have been rounded for print
_MOST_SHOWN = 4


@dataclass(frozen=True)
class _Identity:
    """What makes a problem the same one, wherever it was read from."""

    name: str = field(compare=False)
    spins: int
    checksum: int
    unit: float
    offset: float

    def __repr__(self) -> str:
        numbers = ", ".join(f"{key} {value}" for key, value in vars(self).items() if key != "name")
        return f"{self.name} ({numbers})"


class GivenModel(AnyModel):
    """It holds its problems, so that no worker or later command needs their sources."""

    is_given = True

    kind: Literal["file", "data"]
    gibbs: Literal["instance"] = "instance"
    format: Format | None = None  # as the user wrote it
    maximise: bool = False
    size_of_largest: Size
    memory_to_read: int = 0
    problems: tuple[PackedProblem | None, ...]  # `only` leaves gaps
    contents: bytes = Field(b"", exclude=True, repr=False)

    @property
    def size(self) -> Size:
        return self.size_of_largest

    @property
    def energy_scale(self) -> float:
        return statistics.mean(problem.energy_scale for problem in self._held)

    @property
    def packed(self) -> bytes:
        return self.contents

    @property
    def reading_bytes(self) -> float:
        return self.memory_to_read

    @property
    def _held(self) -> list[PackedProblem]:
        return [problem for problem in self.problems if problem]

    def _problem(self, disorder: int) -> PackedProblem:
        problem = self.problems[disorder]
        assert problem, "a task asks only for its own instances"
        return problem

    def samples(self, disorders: int) -> int:
        return len(self.problems)

    def meaning(self, samples: int) -> dict[str, Any]:
        keys = {name: getattr(self, name) for name in ("kind", "effort", "maximise")}
        if self.format not in (None, "coo"):  # those two leave it to the source
            keys["format"] = self.format
        source = "path, with an edited file or a new order" if self.kind == "file" else "data"
        for disorder, each in enumerate(self._held[:samples]):
            sample = f"{source}: disorder {disorder}"
            keys[sample] = _Identity(each.name, each.size.n, each.checksum, each.unit, each.offset)
            if each.labels_checksum is not None:
                keys[f"{sample}'s checksum of labels"] = each.labels_checksum
            keys[f"energy_scale of disorder {disorder}"] = each.energy_scale
        return keys

    def regrounded(self, asked: Model) -> Self:
        assert isinstance(asked, GivenModel), "the kinds have been compared"
        problems = list(self._held)
        for disorder, new in enumerate(asked._held[: len(problems)]):
            update = {"ground_energy": new.ground_energy}
            problems[disorder] = problems[disorder].model_copy(update=update)
        return self.model_copy(update={"problems": tuple(problems)})

    def only(self, disorders: Sequence[int]) -> Self:
        if len(disorders) == len(self.problems):
            return self
        problems: list[PackedProblem | None] = [None] * len(self.problems)
        contents = io.BytesIO()
        for disorder in disorders:
            problem, start = self._problem(disorder), contents.tell()
            span = start, start + contents.write(self.contents[slice(*problem.span)])
            problems[disorder] = problem.model_copy(update={"span": span})
        kept = {"problems": tuple(problems), "contents": contents.getvalue()}
        return self.model_copy(update=kept)

    def ground(self, disorder: int, best: float, exact: bool) -> dict[str, Any]:
        found, problem = super().ground(disorder, best, exact), self._problem(disorder)
        if problem.ground_energy is None:
            return found
        given = problem.ground_energy / self.size.n
        slack = problem.rounding / self.size.n + _PRINTED_DIGITS * abs(given)
        refuted = best < given - slack or (exact and best > given + slack)
        if refuted or exact:
            return found | {"given_refuted": refuted}
        energy = given if given < best - slack else best
        return found | {"ground_energy": energy, "ground_given": True}

    def instance(self, root_seed: int, disorder: int) -> Instance:
        return self._problem(disorder).instance(self.contents)

    def labels(self, disorder: int) -> Sequence[Hashable]:
        return self._problem(disorder).labels(self.contents)

    def describe(self) -> str:
        held = self._held
        formats = dict.fromkeys(problem.format for problem in held)
        objective = " or ".join(OBJECTIVES[format] for format in formats)
        return (
            f"read {f'{len(held):,} instances of ' * (len(held) > 1)}{self.size.n:,} spins, "
            f"{_counted((problem.size.edges for problem in held), 'coupling')} and "
            f"{_counted((problem.linear_terms for problem in held), 'field')}; "
            f"H = {f'−({objective})' if self.maximise else objective}{self._caveat()}"
        )

    def describe_best(self, best: Sequence[float]) -> str:
        if any(map(math.isnan, best)):
            return ""
        totals = [energy * self.size.n for energy in best]
        shown = ", ".join(map(self._in_own_terms, range(_MOST_SHOWN), totals, strict=False))
        if len(totals) > _MOST_SHOWN:
            shown += f", … (mean of all {len(totals):,}: {statistics.fmean(totals):.8g})"
        return f"best total {'energies' if len(totals) > 1 else 'energy'} {shown}{self._caveat()}"

    def _in_own_terms(self, disorder: int, total: float) -> str:
        problem = self._problem(disorder)
        # Digits beyond those of the largest term are the noise of floats, as when a total is 0.
        places = 13 - math.ceil(math.log10(max(abs(total), abs(problem.offset), problem.unit)))
        if problem.is_rounded:
            places = min(places, -math.floor(math.log10(problem.rounding)))

        def printed(value: float) -> str:
            return f"{round(value, places) + 0:.15g}"

        if self.maximise:
            return f"{printed(total)} (a maximum of {printed(-total)})"
        if self.format == "maxcut":
            instance = problem.instance(self.contents)
            cut = (instance.total(instance.aligned_energy) - total) / 2
            return f"{printed(total)} (a cut of {printed(cut)})"
        return printed(total)

    def _caveat(self) -> str:
        bounds = [problem.rounding for problem in self._held if problem.is_rounded]
        return f"; rounded, which moves a total by up to {max(bounds):.2g}" if bounds else ""


def _counted(counts: Iterable[int], noun: str) -> str:
    ordered = sorted(set(counts))
    span = f"{ordered[0]:,} to {ordered[-1]:,}" if len(ordered) > 1 else f"{ordered[0]:,}"
    return f"{span} {noun}{'s' * (ordered != [1])}"
