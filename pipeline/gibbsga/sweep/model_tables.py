"""From a table under [models] to the models that it defines."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gibbsga.errors import InputError
from gibbsga.files.toml import check, kind_of, lowered
from gibbsga.optimisers.keys import is_list
from gibbsga.sweep.models import FileModel, FileReference, GeneratedModel, Model

MODEL_KEYS = {*GeneratedModel.model_fields, *FileReference.model_fields}

_KINDS = ("chain", "sk", "lattice", "file")
_LONGEST_NAME = 100


def read_model(table: Mapping[str, Any], source: str) -> Model:
    """One model, outside any sweep."""
    return next(models_under(table["kind"], table, source, Path()))[1]


def models_under(name: str, table: Any, source: str, folder: Path) -> Iterator[tuple[str, Model]]:
    """The model under one heading, or one for each n in a list."""
    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{source}: {name!r:.60} cannot name a model; "
            f"use 1 to {_LONGEST_NAME} printable characters"
        )
    within = f"models.{name}"
    kind, keys = kind_of(table, _KINDS, source, within), lowered(table)

    if kind == "file":
        path = os.fspath(keys["path"]) if isinstance(keys.get("path"), os.PathLike) else None
        reference = check(FileReference, {**table, "path": path} if path else table, source, within)
        yield name, _read_file(reference, folder, f"{source}: {within}")
    elif is_list(keys.get("n")):
        sizes = list(keys["n"])
        if not sizes:
            raise InputError(f"{source}: {within}.n = [] is empty; give at least one value")
        others = {key: value for key, value in table.items() if str(key).lower() != "n"}
        models = [check(GeneratedModel, others | {"n": n}, source, within) for n in sizes]
        for model in sorted(models, key=lambda model: model.size.n):
            yield f"{name}-n{model.n}", model
    else:
        yield name, check(GeneratedModel, table, source, within)


def _read_file(reference: FileReference, folder: Path, key: str) -> FileModel:
    from gibbsga.files.problems import read_instance  # pandas is slow to import

    path = folder / Path(reference.path).expanduser()
    try:
        instance = read_instance(path, reference.format, reference.energy_scale)
    except InputError as error:
        raise InputError(f"{key}.path: {error}") from None
    bound = instance.total(
        -sum(np.abs(part).sum(dtype=np.int64) for part in (instance.weights, instance.fields))
    )
    if (
        reference.ground_energy is not None
        and reference.ground_energy < bound - instance.rounding - 1e-9 * abs(bound)
    ):
        raise InputError(
            f"{key}.ground_energy = {reference.ground_energy:g} is impossible, as every bond "
            f"satisfied gives {bound:g}; give the total energy"
        )
    return FileModel.holding(reference, instance)
