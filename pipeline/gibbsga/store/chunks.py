"""Zarr arrays whose chunks are checksummed, written durably, and checked one by one."""

import functools
import itertools
import json
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import LocalStore, StorePath

from gibbsga.schema import FILLS, Variable
from gibbsga.store.durable import sync, write_text
from gibbsga.store.interrupts import uninterrupted

Region = tuple[slice, ...]

METADATA = "zarr.json"
CHUNK_NAME = re.compile(r"c(\.\d+)*")


class ArraySpec(NamedTuple):
    variable: Variable
    sizes: Mapping[str, int]
    chunks: tuple[int, ...] = ()  # dimensions that it does not reach are unsplit
    coordinates: tuple[str, ...] = ()  # how xarray finds those that are no index


class Chunks:
    """One array, handled a whole chunk at a time. A region may leave out unsplit last axes.

    Its metadata follow from `spec`, so a damaged copy of them on disk cannot mislead us.
    """

    def __init__(self, store: Path, name: str, spec: ArraySpec, revision: int) -> None:
        self.name, self.folder, self.spec = name, store / name, spec
        self.shape = tuple(spec.sizes.values())
        self.chunks = (*spec.chunks, *self.shape[len(spec.chunks) :])
        self._revision = revision

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        """What its zarr.json must say."""
        attributes: dict[str, Any] = {"long_name": self.spec.variable.description}
        if self.spec.coordinates:
            attributes["coordinates"] = " ".join(self.spec.coordinates)
        return _template(self.spec.variable.dtype, self._revision) | {
            "shape": list(self.shape),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(self.chunks)}},
            "attributes": attributes,
            **({"dimension_names": list(self.spec.sizes)} if self.spec.sizes else {}),
        }

    @functools.cached_property
    def _array(self) -> zarr.Array[Any]:
        # Rounded up to whole chunks, or Zarr would read one at the edge before it replaces it.
        shape = [
            -(-size // step) * step for size, step in zip(self.shape, self.chunks, strict=True)
        ]
        place = StorePath(LocalStore(self.folder))
        array = zarr.Array.from_dict(place, self.metadata | {"shape": shape})
        # Without this, a chunk of fill values would look like a deleted one.
        return array.with_config({"write_empty_chunks": True})

    def regions(self) -> list[Region]:
        """Each chunk's slices, in order."""
        per_axis = [
            [slice(start, min(start + step, length)) for start in range(0, length, step)]
            for length, step in zip(self.shape, self.chunks, strict=True)
        ]
        return list(itertools.product(*per_axis))

    def region_of(self, place: tuple[int, ...]) -> Region:
        """The chunk that holds an entry."""
        return tuple(
            slice(at - at % step, min(at - at % step + step, length))
            for at, step, length in zip(place, self.chunks, self.shape, strict=False)
        )

    def file(self, region: Region) -> Path:
        starts = [part.start for part in region] + [0] * (len(self.shape) - len(region))
        position = (str(at // step) for at, step in zip(starts, self.chunks, strict=True))
        return self.folder / ".".join(["c", *position])

    def blank(self, region: Region) -> NDArray[Any]:
        shape = (*(part.stop - part.start for part in region), *self.shape[len(region) :])
        dtype = self.spec.variable.dtype
        return np.full(shape, FILLS[dtype], object if dtype == "str" else dtype)

    def read(self, region: Region) -> NDArray[Any]:
        return np.asarray(self._array[region])

    def read_intact(self, region: Region) -> NDArray[Any] | None:
        """The chunk, or None if it is missing or fails its checksum."""
        if not self.file(region).exists():
            return None
        try:
            return self.read(region)
        except (ValueError, RuntimeError):
            return None

    def write(self, region: Region, values: Any) -> None:
        """Replace a whole chunk in one step."""
        whole = tuple(
            slice(at.start, at.start + step) for at, step in zip(region, self.chunks, strict=False)
        )
        padded = self.blank(whole)
        padded[tuple(slice(part.stop - part.start) for part in region)] = values
        with uninterrupted():
            self._array[whole] = padded
        sync(self.file(region))
        sync(self.folder)


@functools.cache
def _template(dtype: str, revision: int) -> dict[str, Any]:
    """The metadata of a scalar.

    A Zarr reader keeps the metadata that it opened, and nothing in a chunk says where it belongs.
    So each revision of a store adds one more checksum to the codecs: a chunk then decodes under no
    other revision's metadata, in plain Zarr too.
    """
    documents: dict[str, Any] = {}
    zarr.create_array(
        documents,
        shape=(),
        dtype=dtype,
        fill_value=FILLS[dtype],
        compressors=[ZstdCodec(level=1), *[Crc32cCodec()] * revision],
        chunk_key_encoding={"name": "default", "separator": "."},
    )
    return json.loads(documents[METADATA].to_bytes())


def group_metadata(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": dict(attributes)}


def write_metadata(node: Path, document: Mapping[str, Any]) -> None:
    node.mkdir(parents=True, exist_ok=True)
    write_text(node / METADATA, json.dumps(document))


def same_values(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind in "OTU":  # text comes in three types, which do not all compare
        return bool(first.tolist() == second.tolist())
    return np.array_equal(first, second, equal_nan=True)


def read_metadata(node: Path) -> dict[str, Any]:
    """A group's or an array's zarr.json; empty if it is missing or no JSON object."""
    try:
        return dict(json.loads((node / METADATA).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return {}


def read_attributes(node: Path) -> dict[str, Any]:
    attributes = read_metadata(node).get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def consolidate(path: Path) -> None:
    """Gather all metadata into the root, without which xarray warns every reader."""
    with uninterrupted(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part|Object at ")
        zarr.consolidate_metadata(path)
    sync(path / METADATA)
