"""What a sweep asks of every kind of optimiser: its keys, its cost and its engine."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from gibbsga.compiled.seeds import seed_from
from gibbsga.files.toml import Real, Table, Whole
from gibbsga.models.sizes import Size
from gibbsga.schema import TAKEN_NAMES

if TYPE_CHECKING:
    from gibbsga.models.genomes import Words
    from gibbsga.models.instance import Instance
    from gibbsga.optimisers.engine import Engine

MOST_MEMBERS = 2**16
MOST_POPULATION_SPINS = 2**32  # keeps the sum of a population's integer energies in 64 bits

type Setting = Mapping[str, Any]  # one value for each key


def is_list(value: Any) -> bool:
    """True also of the tuples, ranges and arrays that a Python caller may give."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def ascending(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("is empty; give at least one value")
    if len(set(values)) < len(values):
        raise ValueError("repeats a value; give each once")
    return tuple(sorted(values))


# A key that takes one value, or a list to sweep over.
type Axis[Value] = Annotated[
    tuple[Value, ...],
    BeforeValidator(lambda value: list(value) if is_list(value) else [value]),
    AfterValidator(ascending),
]
Generations = Annotated[Whole, Field(ge=1, le=10**12)]
Exponent = Annotated[Real, Field(ge=-10, le=10)]


class Sample(NamedTuple):
    """What tells the runs of one setting apart."""

    checksum: int  # of the instance
    root_seed: int
    disorder: int
    seed: int


class Optimiser(Table):
    """An optimiser's table in a sweep file. A subclass declares each of its keys as an `Axis`."""

    always_swept: ClassVar[tuple[str, ...]] = ()  # dimensions even when given as one value
    interpreted: ClassVar[bool] = False  # whether its runs hold the GIL

    kind: str
    generations: Generations
    _lists: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="wrap")
    @classmethod
    def _note_lists(cls, table: Any, validate: Any) -> Self:
        checked: Self = validate(table)
        if isinstance(table, Mapping):
            lists = (str(key) for key, value in table.items() if is_list(value))
            named = {key if key in checked.values else key.lower() for key in lists}
            checked._lists = frozenset(named.difference(cls.always_swept))
        return checked

    @classmethod
    def from_user(cls, table: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
        """The keys to check, from a table that stands in a sweep file in `folder`."""
        return table

    def cycles(self, size: Size, setting: Setting) -> float:
        """A rough cost of one generation. It steers batching and plans, never a result."""
        raise NotImplementedError

    def engine(
        self, instance: Instance, setting: Setting, recorded: Words, keep_populations: bool
    ) -> Engine:
        raise NotImplementedError

    def objection(self, size: Size) -> str | None:
        """Why it cannot run on an instance of this size, if it cannot."""
        if size.n * self.most_members > MOST_POPULATION_SPINS:
            return "population × n exceeds 2^32; lower population or n"
        return None

    def memory(self, size: Size) -> float:
        """The bytes of its largest population."""
        return self.most_members * (16 * size.words + 200)

    def seed(self, setting: Setting, n: int, sample: Sample) -> int:
        """A run's seed, from values alone. Defaults are left out, so a new key changes no run."""
        fields = type(self).model_fields
        chosen = [
            (key, value if isinstance(value, str) else float(value))
            for key, value in sorted(setting.items())
            if key not in fields or fields[key].default != (value,)
        ]
        return seed_from(self.kind, *itertools.chain(*chosen), *sample)

    @property
    def values(self) -> dict[str, tuple[Any, ...]]:
        """Each key that applies, with its ascending values."""
        return {key: value for key, value in self if isinstance(value, tuple)}

    @property
    def most_members(self) -> int:
        return self.values.get("population", (1,))[-1]

    @property
    def swept(self) -> dict[str, tuple[Any, ...]]:
        """The keys that are dimensions of the results."""
        dimensions = self._lists.union(self.always_swept)
        return {key: values for key, values in self.values.items() if key in dimensions}

    @property
    def fixed(self) -> dict[str, Any]:
        swept = self.swept
        return {key: values[0] for key, values in self.values.items() if key not in swept}

    @property
    def setting_count(self) -> int:
        return math.prod(map(len, self.swept.values()))

    def settings(self) -> Iterator[Setting]:
        """Every combination of values, with the last dimension varying fastest."""
        fixed, swept = self.fixed, self.swept
        for values in itertools.product(*swept.values()):
            yield fixed | dict(zip(swept, values, strict=True))

    def meaning(self) -> dict[str, Any]:
        """All that a stored run depends on, besides its length and the values of `swept`."""
        return {
            "kind": self.kind,
            "dimensions (keys given as lists)": list(self.swept),
        } | self.fixed

    def table(self) -> dict[str, Any]:
        """As a sweep file would give it, with every default filled in."""
        lists = {key: list(values) for key, values in self.swept.items()}
        return self.model_dump(exclude=set(self.values), exclude_none=True) | self.fixed | lists


def coordinate(key: str) -> str:
    """A key's name in the results. A schedule's `xi` must not be taken for the measured one."""
    return f"set_{key}" if TAKEN_NAMES.fullmatch(key) else key
