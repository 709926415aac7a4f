"""What an edited sweep file may do to stores that already hold runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Mask
from gibbsga.errors import InputError
from gibbsga.sweep.definition import GA, Frame, Grid, Sweep

type Difference = tuple[str, Any, Any]  # a key, with its stored and its asked value


def merge(stored: Mapping[str, Grid], asked: Sweep, source: str) -> dict[str, Grid]:
    """The grid that each optimiser's store must hold to serve both, or an InputError.

    An optimiser that is stored but no longer asked for keeps its runs. All grids come out with the
    same models, disorders and seeds, so that they race on the same instances.
    """
    optimisers = {name: grid.optimiser for name, grid in stored.items()} | dict(asked.optimisers)
    wanted = {name: asked.grid(name, optimiser) for name, optimiser in optimisers.items()}
    for name, grid in stored.items():
        if difference := conflict(grid, wanted[name]):
            key, old, new = difference
            redo = f" move {name}.zarr out of the folder to redo its runs alone,"
            raise InputError(
                f"{source}: {key} is {new!r}, but the stored runs have {old!r}; "
                f"restore it,{redo * key.startswith('optimisers.')} or use another --out"
            )
    added = {
        name: surplus(grid, stored[name]) if name in stored else f"the optimiser {name!r}"
        for name, grid in wanted.items()
    }
    shared_drop = next(filter(None, (_frame_surplus(grid, asked) for grid in stored.values())), "")
    for name in filter(added.get, wanted):
        dropped = shared_drop or (surplus(stored[name], wanted[name]) if name in stored else "")
        if dropped := dropped if name in asked.optimisers else f"the optimiser {name!r}":
            raise InputError(
                f"{source}: adds {added[name]} but drops {dropped}, which would leave holes in "
                "the grid; keep the old values, or use another --out"
            )
    return {
        name: grid if added[name] else _with_free_keys(stored[name], asked)
        for name, grid in wanted.items()
    }


def _with_free_keys(stored: Grid, asked: Frame) -> Grid:
    """The stored grid, under the asked values of those keys that change no run."""
    models = {
        name: model.regrounded(asked.models.get(name, model))
        for name, model in stored.models.items()
    }
    return replace(stored, models=models, race=asked.race)


def conflict(stored: Grid, asked: Grid) -> Difference | None:
    """The first key that would give a stored run another meaning."""
    return next((each for each in _meanings(stored, asked) if each[1] != each[2]), None)


def same_instances(first: Frame, second: Frame) -> bool:
    """Whether a model's name and a disorder number mean the same instance and curve in both."""
    return all(old == new for _, old, new in _instance_meanings(first, second))


def _meanings(stored: Grid, asked: Grid) -> Iterator[Difference]:
    within = GA if stored.name == GA else f"optimisers.{stored.name}"
    length = stored.optimiser.generations
    yield f"{within}.generations", length, min(length, asked.optimiser.generations)
    yield from _compared("learning", stored.learning.model_dump(), asked.learning.model_dump())
    yield from _compared(within, stored.optimiser.meaning(), asked.optimiser.meaning())
    yield from _instance_meanings(stored, asked)


def _instance_meanings(stored: Frame, asked: Frame) -> Iterator[Difference]:
    yield "root_seed", stored.root_seed, asked.root_seed
    for name in (name for name in stored.models if name in asked.models):
        common = min(stored.samples[name], asked.samples[name])
        old, new = (frame.models[name].meaning(common) for frame in (stored, asked))
        yield from ((f"models.{name}.{key}", old[key], new[key]) for key in old if key in new)


def _compared(within: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Difference]:
    for key in sorted({**old, **new}, key=lambda key: key != "kind"):  # it decides the others
        yield f"{within}.{key}", old.get(key), new.get(key)


def surplus(larger: Grid, smaller: Grid) -> str:
    """The first thing that only `larger` has, in words; empty if there is none."""
    if larger.optimiser.generations > smaller.optimiser.generations:
        return f"generations beyond {smaller.optimiser.generations}"
    for key, values in larger.optimiser.swept.items():
        if extra := set(values).difference(smaller.optimiser.swept[key]):
            return f"{key} = {min(extra)!r}"
    return _frame_surplus(larger, smaller)


def _frame_surplus(larger: Frame, smaller: Frame) -> str:
    if larger.seeds > smaller.seeds:
        return f"seeds beyond {smaller.seeds}"
    for name, samples in larger.samples.items():
        if name not in smaller.models:
            return f"model = {name!r}"
        if samples > smaller.samples[name]:
            return f"disorders beyond {smaller.samples[name]} of {name!r}"
    return ""


def positions(part: Grid, whole: Grid) -> list[NDArray[np.intp]]:
    """Along each dimension, where the values of `part` stand in `whole`."""
    found = []
    for dimension, values in part.axes.items():
        if not isinstance(values, range):
            places = {value: place for place, value in enumerate(whole.axes[dimension])}
            values = [places[value] for value in values]
        found.append(np.array(values))
    return found


def placed(runs: Mask, part: Grid, whole: Grid) -> Mask:
    """A mask over the runs of `part`, as one over those of `whole`."""
    mask = np.zeros(whole.shape, bool)
    mask[np.ix_(*positions(part, whole))] = runs
    return mask


def covered(part: Grid, whole: Grid) -> Mask:
    """Which runs of `whole` belong to `part`."""
    return placed(part.on_instances(part.instances), part, whole)
