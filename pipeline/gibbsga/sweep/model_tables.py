"""From a table under [models] to the models that it defines."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from gibbsga.errors import InputError
from gibbsga.files.toml import check, kind_of
from gibbsga.optimisers.keys import is_list
from gibbsga.sweep.models import GeneratedModel, Model
from gibbsga.sweep.models.generated import Kind
from gibbsga.sweep.models.sources import DataSource, FileSource

MODEL_KEYS = {*GeneratedModel.model_fields, *FileSource.model_fields, *DataSource.model_fields}

_SOURCES: dict[str, type[FileSource | DataSource]] = {"file": FileSource, "data": DataSource}
_LISTABLE = ("n", "shape", "degree", "j0", "j", "h")  # in the order of a model's name
_LONGEST_NAME = 100
_MOST_MODELS = 100_000


def read_model(table: Mapping[str, Any], source: str) -> Model:
    """One model, outside any sweep."""
    (_, model), *others = models_under(table["kind"], table, source, Path())
    if others:
        raise InputError(f"{source}: takes one model, so give no list of values")
    return model


def models_under(name: str, table: Any, source: str, folder: Path) -> Iterator[tuple[str, Model]]:
    """The model under one heading, or one for each combination of the values in its lists."""
    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{source}: {name!r:.60} cannot name a model; "
            f"use 1 to {_LONGEST_NAME} printable characters"
        )
    within = f"models.{name}"
    kind = kind_of(table, [*get_args(Kind), *_SOURCES], source, within)
    if kind in _SOURCES:
        yield name, check(_SOURCES[kind], table, source, within).read(folder, f"{source}: {within}")
        return

    lists = _lists(table, f"{source}: {within}")
    models = [
        check(GeneratedModel, {**table, **dict(zip(lists, values, strict=True))}, source, within)
        for values in itertools.product(*lists.values())
    ]
    swept = [key for key in _LISTABLE if key in map(str.lower, lists)]
    for model in sorted(models, key=lambda model: [getattr(model, key) for key in swept]):
        yield name + "".join(_suffix(key, model.coordinates[key]) for key in swept), model


def _lists(table: Mapping[str, Any], within: str) -> dict[str, list[Any]]:
    """The keys that are swept, as they were written. One shape is a list already."""
    lists = {}
    for key, value in table.items():
        if str(key).lower() in _LISTABLE and is_list(value):
            values = list(itertools.islice(value, _MOST_MODELS + 1))
            if key.lower() == "shape" and not any(map(is_list, values)):
                continue
            if not values:
                raise InputError(f"{within}.{key.lower()} = [] is empty; give at least one value")
            lists[key] = values
    if math.prod(map(len, lists.values())) > _MOST_MODELS:
        raise InputError(f"{within}: its lists make over {_MOST_MODELS:,} models; use fewer values")
    return lists


def _suffix(key: str, value: Any) -> str:
    """Without the =, j0 = 0.5 and j = 0.5 would be hard to tell apart."""
    return f"-n{value}" if key == "n" else f"-{key}={str(value).removesuffix('.0')}"
