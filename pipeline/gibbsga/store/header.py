"""What a store says of itself. All of its metadata follow from this, so it is kept twice."""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gibbsga import schema
from gibbsga.errors import InputError
from gibbsga.store import format_1
from gibbsga.store.chunks import METADATA, ArraySpec, Chunks, read_attributes
from gibbsga.sweep import stored
from gibbsga.sweep.definition import Grid
from gibbsga.version import FORMAT_VERSION, STREAM_VERSION, __version__, source_digest

BACKUP = "backup"

_SIGNED = ("gibbsga_format", "gibbsga_stream", "versions", "sweep", "gibbsga_layout")
_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "dask", "distributed", "xarray", "zarr")


@dataclass(frozen=True)
class Header:
    grid: Grid
    chunks: tuple[int, ...]  # along the dimensions of the grid
    revision: int  # rises whenever runs may change their places
    versions: tuple[dict[str, str], ...]
    stream: int = STREAM_VERSION
    format: int = FORMAT_VERSION

    def attributes(self) -> dict[str, Any]:
        sizes = {
            name: len(model.packed) for name, model in self.grid.models.items() if model.packed
        }
        attributes = {
            "gibbsga_format": self.format,
            "gibbsga_stream": self.stream,
            "versions": json.dumps(self.versions),
            "sweep": stored.as_text(self.grid),
            "gibbsga_layout": json.dumps(
                {"revision": self.revision, "chunks": self.chunks, "problems": sizes}
            ),
        }
        return attributes | {"gibbsga_digest": _digest(attributes)}

    def with_current_versions(self) -> Header:
        libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        own = {"gibbsga": __version__, "gibbsga_source": source_digest()}
        current = own | {"python": platform.python_version()} | libraries
        return (
            self if current in self.versions else replace(self, versions=(*self.versions, current))
        )


def _digest(attributes: Mapping[str, Any]) -> str:
    signed = json.dumps([attributes.get(name) for name in _SIGNED])
    return hashlib.sha256(signed.encode()).hexdigest()[:16]


def problem_arrays(number: int, size: int) -> dict[str, ArraySpec]:
    """The two copies of what the `number`th model that the user gave has packed."""
    spec = ArraySpec(schema.PROBLEM, {f"byte_{number}": size})
    return {f"{group}/problem_{number}": spec for group in ("problems", BACKUP)}


def read_header(path: Path) -> Header:
    """From whichever copy is intact. The backup is written first, so it is never the older."""
    copies = [read_attributes(node) for node in (path / BACKUP, path)]
    intact = [copy for copy in copies if copy.get("gibbsga_digest") == _digest(copy)]
    number = (intact[0] if intact else copies[-1]).get("gibbsga_format")
    if isinstance(number, int) and number > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {number}, and this gibbsga reads up to {FORMAT_VERSION}; "
            "upgrade gibbsga"
        )
    layouts = [json.loads(copy["gibbsga_layout"]) for copy in intact]
    old_root = copies[-1].get("gibbsga_format") == 1 and "gibbsga_digest" not in copies[-1]
    if len({layout["revision"] for layout in layouts}) + old_root > 1:
        raise format_1.mixture(path)
    if old_root:
        return Header(**format_1.header_fields(path))
    if not intact:
        if not (path / "done").exists():
            raise InputError(f"{path}: was not written by gibbsga; use another --out")
        raise InputError(
            f"{path / METADATA}: has lost the sweep's definition; restore that file from a copy, "
            "or use another --out"
        )
    attributes, layout = intact[0], layouts[0]
    packed = {
        name: _read_problem(path, number, size, layout["revision"])
        for number, (name, size) in enumerate(layout["problems"].items())
    }
    return Header(
        stored.from_text(attributes["sweep"], packed),
        tuple(layout["chunks"]),
        layout["revision"],
        tuple(json.loads(attributes["versions"])),
        attributes["gibbsga_stream"],
    )


def _read_problem(path: Path, number: int, size: int, revision: int) -> bytes:
    for name, spec in problem_arrays(number, size).items():
        if (octets := Chunks(path, name, spec, revision).read_intact(())) is not None:
            return octets.tobytes()
    raise InputError(
        f"{path}: both copies of problem_{number} are damaged; restore one, or use another --out"
    )
