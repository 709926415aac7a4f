"""One optimiser's store. Only the driver writes, and `done` is set once the data are on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.aliases import Floats, Mask
from gibbsga.store import layout
from gibbsga.store.chunks import (
    Chunks,
    Region,
    consolidate,
    group_metadata,
    read_attributes,
    write_metadata,
)
from gibbsga.store.durable import together
from gibbsga.store.header import BACKUP, Header, read_header

VARIABLES = list(schema.RUN_VARIABLES)

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Block:
    """One chunk of every run variable, in memory."""

    region: Region
    values: Floats  # (RUN_VARIABLES, *runs, generation)
    done: Mask

    def put(self, places: list[int], values: Floats) -> None:
        """Enter runs as done, by their places in the flattened chunk."""
        self.values.reshape(len(self.values), self.done.size, -1)[:, places] = values
        self.done.flat[places] = True

    def digests(self) -> NDArray[np.int64]:
        """A number for each run that is done, which any change to its values would change."""
        variables, *_, generations = self.values.shape
        places = np.arange(1, 2 * variables * generations, 2, dtype=np.uint64) * _MIXER
        total = np.zeros(self.done.shape, np.uint64)
        for values, factors in zip(self.values, places.reshape(variables, -1), strict=True):
            words = values.view(np.uint64)
            total += (words ^ words >> np.uint64(29)) @ factors
        return np.where(self.done, total.view(np.int64) | 1, 0)


class Salvage(NamedTuple):
    block: Block  # the runs that are whole
    damaged: list[Path]  # files that are missing or fail their checksum
    lost: Mask  # runs that were done, and are not whole


class RunStore:
    def __init__(self, path: Path, header: Header | None = None) -> None:
        self.path, self.header = path, header or read_header(path)
        self.grid = self.header.grid
        self.arrays = {
            name: Chunks(path, name, spec, self.header.revision)
            for name, spec in layout.arrays(self.header).items()
        }
        self.groups = sorted({name.rpartition("/")[0] for name in self.arrays} - {""})

    def regions(self) -> list[Region]:
        return self.arrays["done"].regions()

    def done(self) -> Mask:
        """The flags as they stand. A chunk of them that is damaged counts as not done."""
        flags = self.arrays["done"]
        done = np.zeros(self.grid.shape, bool)
        for region in flags.regions():
            if (intact := flags.read_intact(region)) is not None:
                done[region] = intact
        return done

    def is_unused(self) -> bool:
        """Whether no run was ever done, as far as any file tells."""
        salvaged = map(self.salvage, self.regions())
        return not any(block.done.any() or lost.any() for block, _, lost in salvaged)

    def blank_block(self, region: Region) -> Block:
        done = self.arrays["done"].blank(region)
        shape = len(VARIABLES), *done.shape, len(self.grid.recorded)
        return Block(region, np.full(shape, np.nan), done)

    def salvage(self, region: Region) -> Salvage:
        """Read a chunk of runs, trusting nothing."""
        names = [name for name in ("done", schema.DIGESTS, *VARIABLES) if name in self.arrays]
        found = {name: self.arrays[name].read_intact(region) for name in names}
        done, digests, block = found["done"], found.get(schema.DIGESTS), self.blank_block(region)
        for values, name in zip(block.values, VARIABLES, strict=True):
            values[...] = np.nan if found.get(name) is None else found[name]
        defined = block.values[[VARIABLES.index(name) for name in schema.ALWAYS_DEFINED]]
        whole = ~np.isnan(defined).any(axis=(0, -1))
        claimed = done if done is not None else whole if digests is None else digests != 0
        unread = [name for name in names if found[name] is None]
        block.done[...] = claimed & whole & set(VARIABLES).isdisjoint(unread)
        if digests is not None:
            block.done &= digests == block.digests()
        block.values[:, ~block.done] = np.nan

        files = {name: self.arrays[name].file(region) for name in unread}
        needed = unread if claimed.any() else ["done"]
        damaged = [file for name, file in files.items() if name in needed or file.exists()]
        return Salvage(block, damaged, claimed & ~block.done)

    def write_block(self, block: Block) -> None:
        with together():
            for values, name in zip(block.values, VARIABLES, strict=True):
                self.arrays[name].write(block.region, values)
            self.arrays[schema.DIGESTS].write(block.region, block.digests())
        self.arrays["done"].write(block.region, block.done)

    def metadata(self) -> dict[str, dict[str, Any]]:
        """What each zarr.json must say, by its folder. Users may add attributes."""
        attributes: dict[str, Any] = {name: {} for name in self.groups} | dict.fromkeys(
            (BACKUP, ""), self.header.attributes()
        )
        groups = {name: group_metadata(attributes[name]) for name in (*self.groups, "")}
        return {name: array.metadata for name, array in self.arrays.items()} | groups

    def write_metadata(
        self, names: Sequence[str] | None = None, added: Mapping[str, Any] | None = None
    ) -> None:
        """Write those of the arrays and groups named, or of all, and then the root's.

        Attributes that a user gave them stay, unless others are `added` under the same names.
        """
        for name, document in self.metadata().items():
            if names is None or name in (*names, ""):
                node = self.path / name
                attributes = (added or {}).get(name) or read_attributes(node)
                write_metadata(node, document | {"attributes": attributes | document["attributes"]})
        consolidate(self.path)
