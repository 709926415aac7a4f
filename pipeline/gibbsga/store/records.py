"""What the store holds about each instance: its ground state and, where that is dear, its curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.store.chunks import Region
from gibbsga.store.runs import RunStore

Index = tuple[int, int]  # model, disorder

_BLOCKS_KEPT = 4


class InstanceStore:
    """Changes gather in memory until `flush`. An instance is stored once its checksum is."""

    def __init__(self, store: RunStore) -> None:
        self.sweep = store.sweep
        names = schema.SPIN_VARIABLES | schema.INSTANCE_VARIABLES
        self.variables = {name: store.chunks(name) for name in names}
        self.curves = {name: store.chunks(name) for name in schema.CURVE_VARIABLES}
        self._blocks: dict[Index, dict[str, NDArray[Any]]] = {}
        self._changed: set[Index] = set()
        self._step = self.variables["checksum"].array.chunks[1]

    def regions(self) -> list[Region]:
        return self.variables["checksum"].regions()

    def surveyed(self) -> NDArray[np.bool_]:
        return self.variables["checksum"].read() != 0

    def read(self, index: Index) -> dict[str, Any]:
        return {
            name: values[0, index[1] % self._step] for name, values in self._block(index).items()
        }

    def write(self, index: Index, record: Mapping[str, Any]) -> None:
        """Set some of an instance's variables. Those about its ground energy follow from them."""
        block, known = self._block(index), {**self.read(index), **record}
        ground = self.sweep.model(index[0]).ground(known["best_energy"], known["ground_exact"])
        for name, value in (known | ground).items():
            block[name][0, index[1] % self._step] = value
        self._changed.add(self._corner(index))

    def offer(self, index: Index, energy: float, spins: str) -> None:
        """Keep a run's best configuration if it beats the search's, whichever run comes first."""
        known = self.read(index)
        # Also when equal: an interrupted flush may have kept these two, but not what follows.
        if (energy, spins) <= (known["best_energy"], known[schema.BEST_SPINS]):
            self.write(index, {"best_energy": energy, schema.BEST_SPINS: spins})

    def flush(self) -> None:
        for corner in sorted(self._changed):
            chunks = self.curves | self.variables
            # In order: spins before their energy, and the checksum last.
            for name, values in self._blocks[corner].items():
                chunks[name].write(self._region(corner), values)
            self._changed.remove(corner)
        self._blocks = dict(list(self._blocks.items())[-_BLOCKS_KEPT:])

    def clear(self, region: Region) -> None:
        for chunks in reversed((self.curves | self.variables).values()):
            chunks.delete(region)

    def _corner(self, index: Index) -> Index:
        return index[0], index[1] - index[1] % self._step

    def _region(self, corner: Index) -> Region:
        stop = min(corner[1] + self._step, self.sweep.disorders)
        return slice(corner[0], corner[0] + 1), slice(corner[1], stop)

    def _block(self, index: Index) -> dict[str, NDArray[Any]]:
        corner = self._corner(index)
        if corner not in self._blocks:
            curves = self.curves if self.sweep.model(index[0]).stores_curve else {}
            self._blocks[corner] = {
                name: chunks.read(self._region(corner)).copy()
                for name, chunks in (curves | self.variables).items()
            }
        return self._blocks[corner]
