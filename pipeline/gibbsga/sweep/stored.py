"""A grid as JSON text, which follows a Dataset of its runs through any selection."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from gibbsga.optimisers.kinds import optimiser_type
from gibbsga.sweep.definition import GA, Grid, Learning, Race
from gibbsga.sweep.models import stored_model


def as_text(grid: Grid) -> str:
    """The sweep file of this optimiser alone, with every default filled in."""
    optimiser = grid.optimiser.table()
    table = {
        "generations": grid.optimiser.generations,
        "disorders": grid.disorders,
        "seeds": grid.seeds,
        "root_seed": grid.root_seed,
        **({GA: optimiser} if grid.name == GA else {"optimisers": {grid.name: optimiser}}),
        "learning": grid.learning.model_dump(),
        "race": grid.race.model_dump(exclude_none=True),
        "models": {
            name: model.model_dump(mode="json", exclude_none=True)
            for name, model in grid.models.items()
        },
    }
    return json.dumps(table)


def from_text(text: str, packed: Mapping[str, bytes]) -> Grid:
    """The reverse of `as_text`. `packed` holds what models that the user gave need besides."""
    table = json.loads(text)
    [(name, optimiser)] = table.get("optimisers", {GA: table.get(GA)}).items()
    if "swept" in table:
        optimiser = _ga_of_format_1(table)
    return Grid(
        name=name,
        optimiser=optimiser_type(optimiser["kind"]).model_validate(optimiser),
        models={
            name: stored_model(model, packed.get(name, b""))
            for name, model in table["models"].items()
        },
        disorders=table["disorders"],
        seeds=table["seeds"],
        root_seed=table["root_seed"],
        learning=Learning.model_validate(table["learning"]),
        race=Race.model_validate(table.get("race", {})),
    )


def _ga_of_format_1(table: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 wrote every key as a list, and named the dimensions apart."""
    keys = {key: each if key in table["swept"] else each[0] for key, each in table[GA].items()}
    return keys | {"kind": "ga", "generations": table["generations"]}


def as_attributes(grid: Grid) -> dict[str, str]:
    """For a Dataset that has no store behind it, and so must carry the users' instances itself."""
    packed = {
        name: base64.b64encode(model.packed).decode()
        for name, model in grid.models.items()
        if model.packed
    }
    return {"sweep": as_text(grid), "instance_files": json.dumps(packed)}


def from_attributes(attributes: Mapping[Any, Any]) -> Grid:
    files = json.loads(attributes.get("instance_files", "{}"))
    return from_text(attributes["sweep"], {name: base64.b64decode(files[name]) for name in files})
