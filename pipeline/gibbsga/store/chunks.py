"""Zarr arrays whose chunks are checksummed, written durably, and checked one by one."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from gibbsga.schema import Variable
from gibbsga.store.durable import sync

Region = tuple[slice, ...]


def create_array(
    group: zarr.Group,
    name: str,
    variable: Variable,
    sizes: dict[str, int],
    chunks: Sequence[int] = (),
    coordinates: Sequence[str] = (),
) -> None:
    """An array over the dimensions in `sizes`. Those that `chunks` does not reach are unsplit."""
    shape = tuple(sizes.values())
    attributes = {"long_name": variable.description}
    if coordinates:
        attributes["coordinates"] = " ".join(coordinates)  # how xarray finds non-index coordinates
    group.create_array(
        name,
        shape=shape,
        chunks=(*chunks, *shape[len(chunks) :]),
        dtype=variable.dtype,
        fill_value=variable.fill,
        # Zstandard alone reads a flipped bit as wrong data.
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        dimension_names=tuple(sizes),
        attributes=dict(attributes),
    )


class Chunks:
    """One array, handled a whole chunk at a time. A region may leave out unsplit last axes."""

    def __init__(self, store: Path, group: zarr.Group, name: str) -> None:
        array = group[name]
        assert isinstance(array, zarr.Array)
        # Without this, a chunk of fill values would look like a deleted one.
        self.array = array.with_config({"write_empty_chunks": True})
        self._folder = store / name

    def regions(self) -> list[Region]:
        """Each chunk's slices, in order."""
        per_axis = [
            [slice(start, min(start + step, length)) for start in range(0, length, step)]
            for length, step in zip(self.array.shape, self.array.chunks, strict=True)
        ]
        return list(itertools.product(*per_axis))

    def file(self, region: Region) -> Path:
        starts = [part.start for part in region] + [0] * (self.array.ndim - len(region))
        position = tuple(at // step for at, step in zip(starts, self.array.chunks, strict=True))
        return self._folder / self.array.metadata.encode_chunk_key(position)

    def read(self, region: Region = ()) -> NDArray[Any]:
        return np.asarray(self.array[region])

    def read_intact(self, region: Region) -> NDArray[Any] | None:
        """The chunk, or None if it is missing or fails its checksum."""
        if not self.file(region).exists():
            return None
        try:
            return self.read(region)
        except (ValueError, RuntimeError):
            return None

    def write(self, region: Region, values: Any) -> None:
        self.array[region] = values
        sync(self.file(region))
        sync(self._folder)

    def delete(self, region: Region) -> None:
        self.file(region).unlink(missing_ok=True)

    def replace(self, region: Region, values: Any) -> None:
        """Write over a damaged chunk, which Zarr would first read if it is at the array's edge."""
        self.delete(region)
        self.write(region, values)
