"""Zarr arrays whose chunks are checksummed, written durably, and checked one by one."""

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numcodecs
import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from gibbsga.muting import muted
from gibbsga.schema import FILLS, Variable
from gibbsga.store.durable import sync, write_bytes, write_text
from gibbsga.store.interrupts import uninterrupted

type Region = tuple[slice, ...]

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
        self._revision, dtype = revision, spec.variable.dtype
        self._dtype = np.dtype(object if dtype == "str" else dtype).newbyteorder("<")
        # Those of `metadata`. Through Zarr, a small chunk takes twenty times as long.
        as_bytes = [numcodecs.VLenUTF8()] * (dtype == "str")
        self._codecs = [*as_bytes, numcodecs.Zstd(1), *[numcodecs.CRC32C("end")] * revision]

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
        return np.full(shape, FILLS[self.spec.variable.dtype], self._dtype)

    def read_intact(self, region: Region) -> NDArray[Any] | None:
        """The chunk, or None if it is missing or fails its checksum."""
        try:
            return self._decode(region)[_inside(region)].copy()
        except FileNotFoundError, NotADirectoryError, ValueError, RuntimeError:
            return None

    def read(self, box: Region) -> NDArray[Any]:
        """Any box, as Zarr reads it: a missing chunk is blank, and a damaged one is an error."""
        values = self.blank(box)
        for pieces in itertools.product(*map(_pieces, box, self.chunks, strict=True)):
            region, taken, put = zip(*pieces, strict=True)
            with contextlib.suppress(FileNotFoundError):
                values[put] = self._decode(region)[taken]
        return values

    def _decode(self, region: Region) -> NDArray[Any]:
        held = self.file(region).read_bytes()
        for codec in reversed(self._codecs):
            held = codec.decode(held)
        values = held if self._dtype.hasobject else np.frombuffer(held, self._dtype)
        return np.reshape(values, self.chunks)

    def write(self, region: Region, values: Any) -> None:
        """Replace a whole chunk in one step."""
        held = self.blank(tuple(slice(0, step) for step in self.chunks))
        held[_inside(region)] = values
        held = (held.astype("T").astype(object) if held.dtype.hasobject else held).ravel()  # as str
        for codec in self._codecs:
            held = codec.encode(held)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_bytes(self.file(region), bytes(held))
        sync(self.folder)


def _pieces(part: slice, step: int) -> Iterator[tuple[slice, slice, slice]]:
    """Where chunks cut a slice: each piece's place in the array, in its chunk and in the slice."""
    for corner in range(part.start - part.start % step, part.stop, step):
        start, stop = max(corner, part.start), min(corner + step, part.stop)
        yield (
            slice(start, stop),
            slice(start - corner, stop - corner),
            slice(start - part.start, stop - part.start),
        )


def _inside(region: Region) -> tuple[Any, ...]:
    """Where a region lies in its chunk, which is padded at the array's edge."""
    return *(slice(part.stop - part.start) for part in region), ...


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
    except FileNotFoundError, NotADirectoryError, ValueError, TypeError:
        return {}


def read_attributes(node: Path) -> dict[str, Any]:
    attributes = read_metadata(node).get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def consolidate(path: Path) -> None:
    """Gather all metadata into the root, without which xarray warns every reader."""
    with uninterrupted(), muted("Consolidated metadata is currently not part|Object at "):
        zarr.consolidate_metadata(path)
    sync(path / METADATA)
