"""An empty store for a sweep: its arrays, chunks, coordinates and provenance."""

import importlib.metadata
import json
import platform
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.generations import recorded_generations
from gibbsga.store.chunks import create_array
from gibbsga.sweep.definition import Sweep
from gibbsga.version import FORMAT_VERSION, STREAM_VERSION, __version__, source_digest

# A chunk of runs holds enough on each instance to repay building that instance, and few enough
# settings that a reduction can hold all their disorder samples.
_RUNS_PER_INSTANCE = 64
_RUNS_PER_CHUNK = 2048

_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "dask", "distributed", "xarray", "zarr")


def run_chunks(sweep: Sweep) -> tuple[int, ...]:
    seeds = min(sweep.seeds, _RUNS_PER_CHUNK)
    room = max(_RUNS_PER_INSTANCE, _RUNS_PER_CHUNK // sweep.disorders) // seeds
    settings: list[int] = []
    for length in reversed(sweep.shape[1:-2]):
        settings.insert(0, max(min(length, room), 1))
        room //= settings[0]
    disorders = min(sweep.disorders, _RUNS_PER_CHUNK // (seeds * int(np.prod(settings))))
    return 1, *settings, disorders, seeds


def instance_chunks(sweep: Sweep) -> tuple[int, int]:
    """Split like the runs, as xarray wants a dimension chunked alike in all variables."""
    return 1, run_chunks(sweep)[-2]


def coordinates(sweep: Sweep) -> dict[str, tuple[tuple[str, ...], NDArray[Any]]]:
    """Each coordinate's dimensions and values."""
    models = [model.coordinates for model in sweep.models.values()]
    along_model = {key: [model[key] for model in models] for key in models[0]}
    axes = sweep.axes | {"generation": tuple(recorded_generations(sweep.generations))}
    return {
        **{name: ((name,), np.array(values)) for name, values in axes.items()},
        **{name: (("model",), np.array(values)) for name, values in along_model.items()},
        **{name: ((), np.array(value)) for name, value in sweep.fixed.items()},
    }


def current_versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    own = {"gibbsga": __version__, "gibbsga_source": source_digest()}
    return own | {"python": platform.python_version()} | libraries


def provenance(sweep: Sweep) -> dict[str, Any]:
    return {
        "gibbsga_format": FORMAT_VERSION,
        "gibbsga_stream": STREAM_VERSION,
        "versions": json.dumps([current_versions()]),
        **sweep.to_attributes(),
    }


def create_runs(
    path: Path, sweep: Sweep, variables: Mapping[str, schema.Variable], attributes: dict[str, Any]
) -> zarr.Group:
    """The metadata of the coordinates, the run variables and `done`."""
    root = zarr.create_group(path, attributes=attributes, zarr_format=3)
    sizes = dict(zip(sweep.dimensions, sweep.shape, strict=True))
    extra = []
    for name, (dimensions, values) in coordinates(sweep).items():
        own_sizes = dict(zip(dimensions, values.shape, strict=True))
        by_model = dimensions == ("model",) and name != "model"
        create_array(root, name, schema.COORDINATES[name], own_sizes, (1,) * by_model)
        if dimensions != (name,):
            extra.append(name)
    create_array(root, "done", schema.DONE, sizes, run_chunks(sweep), extra)
    sizes["generation"] = len(recorded_generations(sweep.generations))
    for name, variable in variables.items():
        create_array(root, name, variable, sizes, run_chunks(sweep), extra)
    return root


def create_instances(root: zarr.Group, sweep: Sweep) -> None:
    sizes = {"model": len(sweep.models), "disorder": sweep.disorders}
    for name, variable in (schema.SPIN_VARIABLES | schema.INSTANCE_VARIABLES).items():
        create_array(root, name, variable, sizes, instance_chunks(sweep))
    for name, variable in schema.CURVE_VARIABLES.items():
        create_array(
            root, name, variable, sizes | {"node": schema.CURVE_NODES}, instance_chunks(sweep)
        )


def consolidate(path: Path) -> None:
    """Gather all metadata into the root, without which xarray warns every reader."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(path)
