"""From a sweep file, or the same as a dict, to a checked Sweep."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from gibbsga.errors import InputError
from gibbsga.files.toml import Table, Whole, check, kind_of, lowered, read_toml
from gibbsga.optimisers.keys import Generations, Optimiser
from gibbsga.optimisers.kinds import KINDS, optimiser_type
from gibbsga.sweep.definition import GA, Learning, Race, Sweep
from gibbsga.sweep.model_tables import models_under
from gibbsga.sweep.models import Model

type Source = str | os.PathLike[str] | Mapping[str, Any]

MOST_RUNS = 10**8
MOST_SETTINGS = 10**5
MOST_INSTANCES = 10**6
MOST_OPTIMISERS = 100

_OPTIMISER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_+-]{0,39}")  # it names a store, too


class _Outline(Table):
    """A sweep file, before its models and optimisers are read."""

    generations: Generations | None = None
    disorders: Whole = Field(1, ge=1)
    seeds: Whole = Field(1, ge=1)
    root_seed: Whole = Field(0, ge=0)
    ga: dict[str, Any] | None = None
    optimisers: dict[str, Any] = Field(default_factory=dict)
    learning: Learning = Learning()
    race: Race = Race()
    models: dict[str, Any] = Field(default_factory=dict)


def source_name(source: Source) -> str:
    return "sweep" if isinstance(source, Mapping) else str(source)


def read_sweep(source: Source) -> Sweep:
    """Other files are found beside the sweep file, or for a dict in the current folder."""
    if isinstance(source, Mapping):
        return check_sweep(source, source_name(source))
    return check_sweep(read_toml(Path(source)), source_name(source), Path(source).parent)


def check_sweep(table: Mapping[str, Any], source: str, folder: Path = Path()) -> Sweep:
    outline = check(_Outline, table, source)
    sweep = Sweep(
        optimisers=dict(_optimisers(outline, source, folder)),
        models=_models(outline, source, folder),
        disorders=outline.disorders,
        seeds=outline.seeds,
        root_seed=outline.root_seed,
        learning=outline.learning,
        race=outline.race,
    )
    _check_limits(sweep, source)
    return sweep


def _models(outline: _Outline, source: str, folder: Path) -> dict[str, Model]:
    if not outline.models:
        raise InputError(f"{source}: models is empty; add a table such as [models.chain]")
    models: dict[str, Model] = {}
    for heading, written in outline.models.items():
        for name, model in models_under(heading, written, source, folder):
            if name in models:
                raise InputError(
                    f"{source}: two models are named {name!r}; rename one, or drop a repeated value"
                )
            models[name] = model
    return models


def _optimisers(outline: _Outline, source: str, folder: Path) -> Iterator[tuple[str, Optimiser]]:
    tables = [(name, f"optimisers.{name}", table) for name, table in outline.optimisers.items()]
    if outline.ga is not None:
        tables.insert(0, (GA, GA, {"kind": "ga"} | outline.ga))
    if not 0 < len(tables) <= MOST_OPTIMISERS:
        raise InputError(
            f"{source}: has {len(tables)} optimisers; give [ga], or 1 to {MOST_OPTIMISERS} "
            "tables [optimisers.NAME]"
        )
    names = [name.lower() for name, _, _ in tables]
    for name, within, table in tables:
        if not _OPTIMISER_NAME.fullmatch(name):
            raise InputError(
                f"{source}: {name!r:.60} cannot name an optimiser; use up to 40 letters, digits, "
                "and _ + - after the first"
            )
        if names.count(name.lower()) > 1:
            raise InputError(f"{source}: two optimisers are named {name.lower()!r}; rename one")
        kind = kind_of(table, ["ga"] if name == GA else KINDS, source, within)
        keys = {key: value for key, value in table.items() if str(key).lower() != "kind"}
        if "generations" not in lowered(keys):
            if outline.generations is None:
                raise InputError(f"{source}: generations is missing; add it")
            keys["generations"] = outline.generations
        optimiser = optimiser_type(kind)
        try:
            checkable = optimiser.from_user(keys | {"kind": kind}, folder)
        except InputError as error:
            raise InputError(f"{source}: {within}.{error}") from None
        yield name, check(optimiser, checkable, source, within)


def _check_limits(sweep: Sweep, source: str) -> None:
    instances = len(sweep.models) * max(sweep.samples.values())
    settings = len(sweep.models) * sum(each.setting_count for each in sweep.optimisers.values())
    runs = settings * max(sweep.samples.values()) * sweep.seeds
    for name, count, limit, keys in (
        ("runs", runs, MOST_RUNS, "seeds, disorders or values"),
        ("settings", settings, MOST_SETTINGS, "models or values in lists"),
        ("instances", instances, MOST_INSTANCES, "disorders"),
    ):
        if count > limit:
            raise InputError(
                f"{source}: {count:,} {name} exceed the limit of {limit:,}; use fewer {keys}"
            )
    for model_name, model in sweep.models.items():
        for name, optimiser in sweep.optimisers.items():
            if objection := optimiser.objection(model.size):
                raise InputError(f"{source}: {name} on {model_name!r}: {objection}")
