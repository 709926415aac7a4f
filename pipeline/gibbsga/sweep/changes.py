"""What an edited sweep file may do to a store that already holds runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga.errors import InputError
from gibbsga.sweep.definition import Sweep

# Neither changes what a stored run means. Rounding follows from the rest.
_FREE_KEYS = {"path", "ground_energy", "rounding"}
_FILE_KEYS = {"file_size": "size", "checksum": "checksum", "unit": "unit", "offset": "offset"}


def merge(stored: Sweep, asked: Sweep, source: str) -> Sweep:
    """The sweep that the store must hold to serve both, or an InputError that says why not."""
    for key, old, new in _meanings(stored, asked):
        if old != new:
            raise InputError(
                f"{source}: {key} is {new!r}, but the stored runs have {old!r}; "
                "restore it, or use another --out"
            )
    added, dropped = _surplus(asked, stored), _surplus(stored, asked)
    if added and dropped:
        raise InputError(
            f"{source}: adds {added} but drops {dropped}, which would leave holes in the grid; "
            "keep the old values, or use another --out"
        )
    if added:
        return asked
    models = {
        name: asked.models[name] if _regrounded(stored, asked, name) else model
        for name, model in stored.models.items()
    }
    return stored.model_copy(update={"models": models})


def same_runs(first: Sweep, second: Sweep) -> bool:
    return first.axes == second.axes and all(old == new for _, old, new in _meanings(first, second))


def _regrounded(stored: Sweep, asked: Sweep, name: str) -> bool:
    model = stored.models[name]
    return asked.models.get(name, model).ground_energy != model.ground_energy


def _meanings(stored: Sweep, asked: Sweep) -> Iterator[tuple[str, Any, Any]]:
    """Each key on which the meaning of a stored run depends, with its stored and asked value."""
    for key in ("generations", "root_seed"):
        yield key, getattr(stored, key), getattr(asked, key)
    for key, value in stored.learning:
        yield f"learning.{key}", value, getattr(asked.learning, key)
    yield "the list of dimensions (keys of [ga] given as lists)", stored.swept, asked.swept
    for key, value in stored.fixed.items():
        yield f"ga.{key}", value, asked.fixed[key]
    for name in (name for name in stored.models if name in asked.models):
        old, new = (sweep.models[name].model_dump(exclude=_FREE_KEYS) for sweep in (stored, asked))
        # The kind decides the other keys, and a file's contents its energy scale.
        for key in sorted(old, key=lambda key: (key != "kind", key == "energy_scale")):
            label = f"path: the edited file's {_FILE_KEYS[key]}" if key in _FILE_KEYS else key
            yield f"models.{name}.{label}", old[key], new[key]


def _surplus(larger: Sweep, smaller: Sweep) -> str:
    """The first value that only `larger` has, in words; empty if there is none."""
    for key in ("disorders", "seeds"):
        if getattr(larger, key) > getattr(smaller, key):
            return f"{key} beyond {getattr(smaller, key)}"
    for dimension in larger.dimensions[:-2]:
        others = set(smaller.axes[dimension])
        for value in larger.axes[dimension]:
            if value not in others:
                return f"{dimension} = {value!r}"
    return ""


def positions(part: Sweep, whole: Sweep) -> list[NDArray[np.intp]]:
    """Along each dimension, where the values of `part` stand in `whole`."""
    found = []
    for dimension in part.dimensions[:-2]:
        places = {value: place for place, value in enumerate(whole.axes[dimension])}
        found.append(np.array([places[value] for value in part.axes[dimension]]))
    return [*found, np.arange(part.disorders), np.arange(part.seeds)]


def covered(part: Sweep, whole: Sweep) -> NDArray[np.bool_]:
    """Which runs of `whole` belong to `part`."""
    mask = np.zeros(whole.shape, bool)
    mask[np.ix_(*positions(part, whole))] = True
    return mask
