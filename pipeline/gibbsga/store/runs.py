"""A store of runs. Only the driver writes, and `done` is set only once the data are on disk."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.schema import Variable
from gibbsga.store import layout
from gibbsga.store.chunks import Chunks, Region
from gibbsga.store.durable import write_text
from gibbsga.sweep.definition import Sweep
from gibbsga.version import FORMAT_VERSION


@dataclass
class Block:
    """One chunk of every run variable, in memory."""

    region: Region
    values: Floats  # (variable, *runs, generation)
    done: NDArray[np.bool_]


def read_attributes(path: Path) -> dict[str, Any]:
    """The attributes of a store that this version can read."""
    try:
        attributes: dict[str, Any] = dict(zarr.open_group(path, mode="r").attrs)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: cannot be opened ({error}); restore it from a copy, or use another --out"
        ) from None
    if "gibbsga_format" not in attributes:
        raise InputError(f"{path}: was not written by gibbsga; use another --out")
    if attributes["gibbsga_format"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {attributes['gibbsga_format']}, and this gibbsga reads up to "
            f"{FORMAT_VERSION}; upgrade gibbsga"
        )
    return attributes


class RunStore:
    def __init__(self, path: Path, variables: Mapping[str, Variable]) -> None:
        self.path, self.attributes = path, read_attributes(path)
        self.sweep = Sweep.from_attributes(self.attributes)
        self._root = zarr.open_group(path, mode="r+")
        self.done = self.chunks("done")
        self.variables = {name: self.chunks(name) for name in variables}

    def chunks(self, name: str) -> Chunks:
        return Chunks(self.path, self._root, name)

    def regions(self) -> list[Region]:
        return self.done.regions()

    def dataset(self) -> xr.Dataset:
        return xr.open_zarr(self.path)

    def plain_dataset(self) -> xr.Dataset:
        """As lazy as `dataset`, for a reader that takes its own blocks and can do without Dask."""
        return xr.open_zarr(self.path, chunks=None)

    def blank_block(self, region: Region) -> Block:
        shape = tuple(part.stop - part.start for part in region)
        generations = next(iter(self.variables.values())).array.shape[-1]
        values = np.full((len(self.variables), *shape, generations), np.nan)
        return Block(region, values, np.zeros(shape, bool))

    def read_block(self, region: Region) -> Block:
        block = self.blank_block(region)
        block.done = self.done.read(region)
        if block.done.any():
            for values, chunks in zip(block.values, self.variables.values(), strict=True):
                values[block.done] = chunks.read(region)[block.done]
        return block

    def write_block(self, block: Block) -> None:
        for values, chunks in zip(block.values, self.variables.values(), strict=True):
            chunks.write(block.region, values)
        self.done.write(block.region, block.done)

    def clear_block(self, region: Region) -> None:
        self.done.replace(region, False)
        for chunks in self.variables.values():
            chunks.delete(region)

    def initialise(self) -> None:
        """Write the coordinates and `done`, so that a missing chunk of either means damage."""
        for name, (_, values) in layout.coordinates(self.sweep).items():
            chunks = self.chunks(name)
            for region in chunks.regions():
                chunks.write(region, values[region])
        for region in self.regions():
            self.done.write(region, False)

    def record_versions(self) -> None:
        """Add this process's versions to the provenance, unless they are there already."""
        versions = json.loads(self.attributes["versions"])
        if layout.current_versions() not in versions:
            # Zarr would rewrite the root's metadata, on which all depends, without syncing it.
            root = json.loads((self.path / "zarr.json").read_bytes())
            root["attributes"]["versions"] = json.dumps([*versions, layout.current_versions()])
            write_text(self.path / "zarr.json", json.dumps(root))
