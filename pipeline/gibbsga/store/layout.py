"""The arrays of a store, their chunks, and the metadata that describe them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.store import format_1
from gibbsga.store.chunks import ArraySpec
from gibbsga.store.header import Header, problem_arrays
from gibbsga.sweep.definition import Grid

# A chunk of runs holds enough on each instance to repay building that instance, and few enough
# settings that a reduction can hold all their disorder samples.
_RUNS_PER_INSTANCE = 64
_RUNS_PER_CHUNK = 2048
_RECORD_BYTES_PER_CHUNK = 8_000_000


def run_chunks(grid: Grid) -> tuple[int, ...]:
    all_models, *all_settings, all_disorders, all_seeds = grid.shape
    seeds = min(all_seeds, _RUNS_PER_CHUNK)
    room = max(_RUNS_PER_INSTANCE, _RUNS_PER_CHUNK // all_disorders) // seeds
    settings: list[int] = []
    for length in reversed(all_settings):
        settings.insert(0, max(min(length, room), 1))
        room //= settings[0]
    curve = 32 * schema.CURVE_NODES
    record = max(300 + model.size.n + curve * model.stores_curve for model in grid.models.values())
    room = _RUNS_PER_CHUNK // (seeds * math.prod(settings))
    room = max(min(room, _RECORD_BYTES_PER_CHUNK // record), 1)
    disorders = min(all_disorders, room)
    return min(all_models, room // disorders), *settings, disorders, seeds


def constants(header: Header) -> dict[str, tuple[ArraySpec, NDArray[Any]]]:
    """The arrays whose values follow from the header: coordinates, and the users' instances."""
    found = {}
    for name, (dimensions, values) in header.grid.coordinates().items():
        description = schema.COORDINATES.get(name, "a key of the optimiser")
        # xarray wants a dimension chunked alike in all variables, bar the one that labels it.
        chunks = header.chunks[:1] if dimensions == ("model",) != (name,) else ()
        sizes = dict(zip(dimensions, values.shape, strict=True))
        found[name] = ArraySpec(schema.holding(values, description), sizes, chunks), values
    given = (model.packed for model in header.grid.models.values() if model.packed)
    for number, packed in enumerate(given):
        for name, spec in problem_arrays(number, len(packed)).items():
            found[name] = spec, np.frombuffer(packed, np.uint8)
    return _in_format(found, header)


def arrays(header: Header) -> dict[str, ArraySpec]:
    grid, known = header.grid, constants(header)
    specs = {name: spec for name, (spec, _) in known.items()}
    extra = tuple(
        name for name, spec in specs.items() if "/" not in name and name not in spec.sizes
    )
    runs = dict(zip(grid.axes, grid.shape, strict=True))
    curves = runs | {"generation": len(grid.recorded)}
    specs["done"] = ArraySpec(schema.DONE, runs, header.chunks, extra)
    specs[schema.DIGESTS] = ArraySpec(schema.DIGEST, runs, header.chunks)
    for name, variable in schema.RUN_VARIABLES.items():
        specs[name] = ArraySpec(variable, curves, header.chunks, extra)

    instances = {name: runs[name] for name in ("model", "disorder")}
    models, *_, disorders, _ = header.chunks
    per_instance = (
        schema.SPIN_VARIABLES | schema.INSTANCE_VARIABLES | {schema.RECORDS: schema.RECORD}
    )
    for name, variable in per_instance.items():
        specs[name] = ArraySpec(variable, instances, (models, disorders))
    for name, variable in schema.CURVE_VARIABLES.items():
        sizes = instances | {"node": schema.CURVE_NODES}
        specs[name] = ArraySpec(variable, sizes, (models, disorders))
    return _in_format(specs, header)


def _in_format(named: dict[str, Any], header: Header) -> dict[str, Any]:
    kind = header.grid.optimiser.kind
    return {name: named[name] for name in named if header.format > 1 or format_1.holds(name, kind)}
