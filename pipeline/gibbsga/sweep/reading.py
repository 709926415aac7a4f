"""From a sweep file, or the same as a dict, to a checked Sweep."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gibbsga.errors import InputError
from gibbsga.files.toml import check, read_toml
from gibbsga.schema import ALWAYS_SWEPT, SETTING_KEYS
from gibbsga.sweep.definition import Outline, Sweep, is_list
from gibbsga.sweep.models import FileModel, FileReference, GeneratedModel, Model

Source = str | os.PathLike[str] | Mapping[str, Any]

_KINDS = ("chain", "sk", "lattice", "file")
_LONGEST_NAME = 100


def source_name(source: Source) -> str:
    return "sweep" if isinstance(source, Mapping) else str(source)


def read_sweep(source: Source) -> Sweep:
    """Instance files are found beside the sweep file, or for a dict in the current folder."""
    if isinstance(source, Mapping):
        return check_sweep(source, source_name(source))
    return check_sweep(read_toml(Path(source)), source_name(source), Path(source).parent)


def check_sweep(table: Mapping[str, Any], source: str, folder: Path = Path()) -> Sweep:
    outline = check(Outline, table, source)
    if not outline.models:
        raise InputError(f"{source}: models is empty; add a table such as [models.chain]")
    models: dict[str, Model] = {}
    for heading, written in outline.models.items():
        for name, model in _models_under(heading, written, source, folder, outline.disorders):
            if name in models:
                raise InputError(f"{source}: two models are named {name!r}; rename one, or its n")
            models[name] = model
    ga = _lowered(_lowered(table)["ga"])
    swept = [key for key in SETTING_KEYS if key in ga and (key in ALWAYS_SWEPT or is_list(ga[key]))]
    return check(Sweep, dict(outline) | {"models": models, "swept": swept}, source)


def read_model(table: Mapping[str, Any], source: str) -> Model:
    """One model, outside any sweep."""
    return next(_models_under(table["kind"], table, source, Path(), disorders=1))[1]


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in table.items() if value is not None}


def _models_under(
    name: str, table: Any, source: str, folder: Path, disorders: int
) -> Iterator[tuple[str, Model]]:
    """The model under one heading, or one for each n in a list."""
    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{source}: {name!r:.60} cannot name a model; "
            f"use 1 to {_LONGEST_NAME} printable characters"
        )
    within = f"models.{name}"
    if not isinstance(table, Mapping):
        raise InputError(f"{source}: {within} is not a table; give each model a [models.NAME]")
    keys = _lowered(table)
    kind = str(keys.get("kind")).strip().lower()
    if kind not in _KINDS:
        stated = f"= {keys['kind']!r} is not known" if "kind" in keys else "is missing"
        raise InputError(f"{source}: {within}.kind {stated}; use one of {', '.join(_KINDS)}")

    if kind == "file":
        if disorders != 1:
            raise InputError(
                f"{source}: disorders = {disorders}, but the file of {within} is one instance; "
                "set disorders = 1 and raise seeds"
            )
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
