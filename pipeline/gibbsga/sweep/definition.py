"""A checked sweep, and the grid of runs that each of its optimisers spans."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gibbsga.aliases import Mask
from gibbsga.files.toml import Real, Table
from gibbsga.generations import recorded_generations
from gibbsga.optimisers.keys import Optimiser, Setting, coordinate
from gibbsga.sweep.models import Model

GA = "ga"  # the name of the optimiser that the table [ga] defines


class Learning(Table):
    t0: Real = Field(default=10.0, ge=1e-12)
    rate: Real = Field(default=1.0, gt=0, le=1e12)


class Race(Table):
    target: Real = Field(default=0.0, ge=0)
    budget: Annotated[Real, Field(ge=1)] | None = None


class RunKey(NamedTuple):
    """A run's place in its grid. `setting` counts through `Grid.settings`."""

    model: int
    setting: int
    disorder: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class Frame:
    """What all optimisers of a sweep share."""

    models: Mapping[str, Model]
    disorders: int
    seeds: int
    root_seed: int
    learning: Learning
    race: Race

    @functools.cached_property
    def samples(self) -> dict[str, int]:
        """Each model's number of instances."""
        return {name: model.samples(self.disorders) for name, model in self.models.items()}

    @property
    def instances(self) -> Mask:
        """Which cells of (model, disorder) hold an instance."""
        samples = np.array(list(self.samples.values()))
        return np.arange(samples.max()) < samples[:, None]

    def grid(self, name: str, optimiser: Optimiser) -> Grid:
        shared = {field.name: getattr(self, field.name) for field in fields(Frame)}
        return Grid(name=name, optimiser=optimiser, **shared)


@dataclass(frozen=True, kw_only=True)
class Sweep(Frame):
    optimisers: Mapping[str, Optimiser]

    @functools.cached_property
    def grids(self) -> dict[str, Grid]:
        return {name: self.grid(name, optimiser) for name, optimiser in self.optimisers.items()}


@dataclass(frozen=True, kw_only=True)
class Grid(Frame):
    """One optimiser's runs. Their dimensions are model, its swept keys, disorder and seed."""

    name: str
    optimiser: Optimiser

    @functools.cached_property
    def axes(self) -> dict[str, Sequence[Any]]:
        """The values along each dimension."""
        return {
            "model": tuple(self.models),
            **{coordinate(key): values for key, values in self.optimiser.swept.items()},
            "disorder": range(max(self.samples.values())),
            "seed": range(self.seeds),
        }

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def key_shape(self) -> RunKey:
        """The shape with all settings along one dimension."""
        models, *settings, disorders, seeds = self.shape
        return RunKey(models, math.prod(settings), disorders, seeds)

    @property
    def run_count(self) -> int:
        return sum(self.samples.values()) * self.key_shape.setting * self.seeds

    @property
    def recorded(self) -> NDArray[np.int64]:
        return recorded_generations(self.optimiser.generations)

    @functools.cached_property
    def settings(self) -> list[Setting]:
        return list(self.optimiser.settings())

    def model(self, index: int) -> Model:
        return self.models[self.axes["model"][index]]

    def keys(self, places: NDArray[np.intp]) -> list[RunKey]:
        """The names of the runs at `places`, which has shape (run, dimension)."""
        flat = np.ravel_multi_index(tuple(places.T), self.shape)
        columns = (column.tolist() for column in np.unravel_index(flat, self.key_shape))
        return list(map(RunKey, *columns, strict=True))

    def places(self, keys: Sequence[RunKey]) -> NDArray[np.intp]:
        """The reverse of `keys`."""
        flat = np.ravel_multi_index(tuple(np.transpose(keys)), self.key_shape)
        return np.transpose(np.unravel_index(flat, self.shape))

    def per_setting(self, runs: Mask) -> NDArray[np.intp]:
        """How many of `runs` there are for each model and setting."""
        return runs.reshape(self.key_shape).sum(axis=(2, 3))

    def on_instances(self, instances: Mask) -> Mask:
        """The runs on the instances that are marked in (model, disorder)."""
        by_key = np.broadcast_to(instances[:, None, :, None], self.key_shape)
        return by_key.reshape(self.shape).copy()

    def instances_of(self, runs: Mask) -> Mask:
        """The reverse of `on_instances`: those on which any of `runs` is."""
        return np.asarray(runs.reshape(self.key_shape).any(axis=(1, 3)))

    def coordinates(self) -> dict[str, tuple[tuple[str, ...], NDArray[Any]]]:
        """Each coordinate's dimensions and values."""
        models = [model.coordinates for model in self.models.values()]
        along_model = {key: [model[key] for model in models] for key in models[0]}
        along_model["samples"] = list(self.samples.values())
        axes = self.axes | {"generation": self.recorded}
        scalars = {"optimiser": self.name, "optimiser_kind": self.optimiser.kind}
        scalars |= {coordinate(key): value for key, value in self.optimiser.fixed.items()}
        return {
            **{name: ((name,), np.array(values)) for name, values in axes.items()},
            **{name: (("model",), np.array(values)) for name, values in along_model.items()},
            **{name: ((), np.array(value)) for name, value in scalars.items()},
        }

    def describe(self, run: RunKey) -> str:
        setting = self.settings[run.setting]
        swept = "".join(f"{key} = {setting[key]!r}, " for key in self.optimiser.swept)
        model = self.axes["model"][run.model]
        return f"{self.name} on {model}, {swept}disorder {run.disorder}, seed {run.seed}"
