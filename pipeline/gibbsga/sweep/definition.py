"""A checked sweep: its models, its GA settings, and the grid of runs that they span."""

import functools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gibbsga.files.toml import AnyCase, Real, Table, Whole, problem
from gibbsga.optimisers.ga.setting import Setting
from gibbsga.schema import ALWAYS_SWEPT, SETTING_KEYS
from gibbsga.sweep.models import Model

MOST_RUNS = 10**8
MOST_SETTINGS = 10**5
MOST_INSTANCES = 10**6
MOST_POPULATION_SPINS = 2**32  # keeps the sum of a population's integer energies in 64 bits

Value = TypeVar("Value")


def is_list(value: Any) -> bool:
    """True also of the tuples, ranges and arrays that a Python caller may give."""
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _ascending(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("is empty; give at least one value")
    if len(set(values)) < len(values):
        raise ValueError("repeats a value; give each once")
    return tuple(sorted(values))


Axis = Annotated[
    tuple[Value, ...],
    BeforeValidator(lambda value: list(value) if is_list(value) else [value]),
    AfterValidator(_ascending),
]
Probability = Annotated[Real, Field(ge=0, le=1)]
SelectionName = Literal["tournament", "tournament-with-replacement", "boltzmann"]


class Ga(Table):
    sigma: Axis[Annotated[Whole, Field(ge=1)]] | None = None
    beta_s: Axis[Annotated[Real, Field(ge=0, le=1e50)]] | None = None
    p_c: Axis[Probability]
    p_m: Axis[Probability]
    population: Axis[Annotated[Whole, Field(ge=2, le=2**16)]] = (100,)
    elite: Axis[Annotated[Whole, Field(ge=0)]] = (0,)
    crossover: Axis[Annotated[Literal["one-point", "two-point", "uniform"], AnyCase]] = (
        "one-point",
    )
    selection: Axis[Annotated[SelectionName, AnyCase]] = ("tournament",)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "boltzmann" not in self.selection:
            if self.beta_s:
                raise problem('beta_s needs selection = "boltzmann"; add that, or use sigma')
            if not self.sigma:
                raise problem("sigma is missing; add it")
        elif len(self.selection) > 1:
            raise problem("selection mixes boltzmann with tournaments; use a sweep for each")
        elif self.sigma or not self.beta_s:
            raise problem('selection = "boltzmann" takes beta_s; give it in place of sigma')
        size = self.population[0]
        if self.sigma and self.sigma[-1] > size:
            raise problem(f"sigma = {self.sigma[-1]} exceeds population = {size}; lower sigma")
        if self.elite[-1] >= size:
            raise problem(f"elite = {self.elite[-1]} fills population = {size}; lower elite")
        return self


class Learning(Table):
    t0: Real = Field(default=10.0, ge=1e-12)
    rate: Real = Field(default=1.0, gt=0, le=1e12)


class Outline(Table):
    """A sweep file, before its models are read."""

    generations: Whole = Field(ge=1, le=10**12)
    disorders: Whole = Field(1, ge=1)
    seeds: Whole = Field(1, ge=1)
    root_seed: Whole = Field(0, ge=0)
    ga: Ga
    learning: Learning = Learning()
    models: dict[str, Any]


class Sweep(Outline):
    models: dict[str, Model]
    swept: tuple[str, ...]  # the keys of [ga] that are dimensions

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        counts = {
            "runs": (math.prod(self.shape), MOST_RUNS, "seeds, disorders or values"),
            "settings": (math.prod(self.shape[:-2]), MOST_SETTINGS, "models or values in [ga]"),
            "instances": (len(self.models) * self.disorders, MOST_INSTANCES, "disorders"),
        }
        for name, (count, limit, keys) in counts.items():
            if count > limit:
                raise problem(f"{count:,} {name} exceed the limit of {limit:,}; use fewer {keys}")
        for name, model in self.models.items():
            if model.size.n * self.ga.population[-1] > MOST_POPULATION_SPINS:
                raise problem(f"population × n of {name!r} exceeds 2^32; lower population or n")
            if model.size.n < 3 and "two-point" in self.ga.crossover:
                raise problem(f'crossover = "two-point" needs n ≥ 3; raise n of {name!r}')
        return self

    @property
    def dimensions(self) -> tuple[str, ...]:
        return "model", *self.swept, "disorder", "seed"

    @functools.cached_property
    def axes(self) -> dict[str, Sequence[Any]]:
        """The values along each dimension of the grid of runs."""
        return {
            "model": tuple(self.models),
            **{key: getattr(self.ga, key) for key in self.swept},
            "disorder": range(self.disorders),
            "seed": range(self.seeds),
        }

    @property
    def shape(self) -> tuple[int, ...]:
        settings = (len(getattr(self.ga, key)) for key in self.swept)
        return len(self.models), *settings, self.disorders, self.seeds

    @functools.cached_property
    def fixed(self) -> dict[str, Any]:
        """The keys of [ga] that are not dimensions, with their values."""
        unswept = (key for key in SETTING_KEYS if key not in (*ALWAYS_SWEPT, *self.swept))
        return {key: getattr(self.ga, key)[0] for key in unswept}

    def model(self, index: int) -> Model:
        return self.models[self.axes["model"][index]]

    def only(self, index: int) -> Self:
        """The sweep of one of the models, which is all that a task needs."""
        keys = {key: getattr(self, key) for key in type(self).model_fields}
        return self.model_construct(
            None, **keys | {"models": {self.axes["model"][index]: self.model(index)}}
        )

    def setting(self, position: Iterable[int]) -> Setting:
        """The setting at the given index along each swept dimension."""
        chosen = {key: self.axes[key][at] for key, at in zip(self.swept, position, strict=True)}
        return Setting(**self.fixed, **chosen)

    def to_attributes(self) -> dict[str, str]:
        """The sweep as attributes of a dataset, which follow it through any selection."""
        files = {
            name: model.contents for name, model in self.models.items() if model.kind == "file"
        }
        return {
            "sweep": self.model_dump_json(exclude_none=True),
            "instance_files": json.dumps(files),
        }

    @classmethod
    def from_attributes(cls, attributes: Mapping[Any, Any]) -> Self:
        table = json.loads(attributes["sweep"])
        for name, contents in json.loads(attributes["instance_files"]).items():
            table["models"][name]["contents"] = contents
        return cls.model_validate(table)
