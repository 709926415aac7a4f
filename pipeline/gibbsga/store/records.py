"""What a store holds about its instances.

Each instance has one record, in the backup. The arrays that users read are views of the records,
so either can be restored from the other.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.aliases import Mask
from gibbsga.store.chunks import Region, same_values
from gibbsga.store.durable import together
from gibbsga.store.runs import RunStore
from gibbsga.sweep.record import Record

type Place = tuple[int, int]  # model, disorder
type Records = dict[Place, Record]

_CHUNKS_KEPT = 4
_VIEWS = (*schema.CURVE_VARIABLES, *schema.SPIN_VARIABLES, *schema.INSTANCE_VARIABLES)


class RecordStore:
    """Changes gather in memory until `flush`."""

    def __init__(self, store: RunStore) -> None:
        self.grid, self._arrays = store.grid, store.arrays
        self.models = {name: index for index, name in enumerate(self.grid.models)}
        self._loaded: dict[Place, Records] = {}
        self._before: dict[Place, Records] = {}  # the chunks that have changed, as they were

    def regions(self) -> list[Region]:
        return self._arrays["checksum"].regions() if "checksum" in self._arrays else []

    def __iter__(self) -> Iterator[tuple[Place, Record]]:
        for region in self.regions():
            yield from self._salvage(region).items()

    def surveyed(self) -> Mask:
        found = np.zeros_like(self.grid.instances)
        for place, _ in self:
            found[place] = True
        return found

    def get(self, place: Place) -> Record | None:
        return self._chunk(place)[1].get(place) if "checksum" in self._arrays else None

    def put(self, place: Place, record: Record) -> None:
        corner, records = self._chunk(place)
        if corner not in self._before:
            self._before[corner] = dict(records)
        records[place] = record

    def flush(self) -> None:
        for corner in sorted(self._before):
            region = self._arrays["checksum"].region_of(corner)
            before = self._contents(region, self._before[corner])
            after = self._contents(region, self._loaded[corner])
            # The views are safely on disk before their backup is touched.
            for names in (_VIEWS, [schema.RECORDS]):
                with together():
                    for name in filter(after.__contains__, names):
                        if name not in before or not same_values(before[name], after[name]):
                            self._arrays[name].write(region, after[name])
            del self._before[corner]
        self._forget()

    def faults(self, region: Region) -> dict[Path, tuple[str, NDArray[Any]]]:
        """The files of a chunk that are damaged or out of step, with what they should hold."""
        expected, found = self._contents(region, self._salvage(region)), {}
        for name in (name for name in (*_VIEWS, schema.RECORDS) if name in self._arrays):
            array = self._arrays[name]
            if name in expected or array.file(region).exists():
                values, stored = expected.get(name, array.blank(region)), array.read_intact(region)
                if stored is None or not same_values(stored, values):
                    found[array.file(region)] = name, values
        return found

    def _chunk(self, place: Place) -> tuple[Place, Records]:
        region = self._arrays["checksum"].region_of(place)
        corner = region[0].start, region[1].start
        if corner not in self._loaded:
            self._forget()
            self._loaded[corner] = self._salvage(region)
        return corner, self._loaded[corner]

    def _forget(self) -> None:
        for corner in [each for each in self._loaded if each not in self._before][:-_CHUNKS_KEPT]:
            del self._loaded[corner]

    def _salvage(self, region: Region) -> Records:
        """A chunk's records: from the backup if that is intact, and else from the views."""
        places = _places(region)
        if schema.RECORDS in self._arrays:
            texts = self._arrays[schema.RECORDS].read_intact(region)
            if texts is not None:
                pairs = zip(places, texts.ravel().tolist(), strict=True)
                return {place: Record.from_text(text) for place, text in pairs if text}
        names = {field.name: field.name for field in dataclasses.fields(Record) if field.compare}
        views = {
            key: self._view(name, region)
            for key, name in (names | {"best_spins": schema.BEST_SPINS}).items()
        }
        curves = [self._arrays[name].read_intact(region) for name in schema.CURVE_VARIABLES]
        if any(view is None for view in views.values()):
            return {}
        records = {}
        for inner, place in zip(np.ndindex(views["checksum"].shape), places, strict=True):
            known = {key: np.asarray(view[inner]).item() for key, view in views.items()}
            if self.grid.model(place[0]).stores_curve:
                if any(curve is None for curve in curves):
                    continue
                known["curve"] = np.array([curve[inner] for curve in curves if curve is not None])
            if known["checksum"]:
                records[place] = Record(**known)
        return records

    def _view(self, name: str, region: Region) -> Any:
        if name not in self._arrays:  # newer than the store's format
            return self._arrays["best_energy"].blank(region)
        return self._arrays[name].read_intact(region)

    def _contents(self, region: Region, records: Records) -> dict[str, NDArray[Any]]:
        """What the arrays must hold. Those with nothing are left out."""
        contents: dict[str, NDArray[Any]] = {}
        for (model, disorder), record in records.items():
            values = record.variables(self.grid.model(model), disorder)
            values |= {schema.BEST_SPINS: record.best_spins, schema.RECORDS: record.as_text()}
            if record.curve is not None:
                values |= dict(zip(schema.CURVE_VARIABLES, record.curve, strict=True))
            for name in values.keys() & self._arrays.keys():
                if name not in contents:
                    contents[name] = self._arrays[name].blank(region)
                contents[name][model - region[0].start, disorder - region[1].start] = values[name]
        return contents


def _places(region: Region) -> list[Place]:
    models, disorders = (range(part.start, part.stop) for part in region)
    return [(model, disorder) for model in models for disorder in disorders]


class SharedRecords:
    """The records of several stores on the same instances, kept alike in all of them.

    So an instance is searched once, and a lower energy found by any optimiser counts for all.
    """

    def __init__(self, stores: Sequence[RunStore], read_only: Sequence[RunStore] = ()) -> None:
        self._stores = [RecordStore(store) for store in stores]
        sources = [*self._stores, *map(RecordStore, read_only)]
        for source in sources if len(sources) > 1 else ():
            for count, ((model, disorder), record) in enumerate(source, 1):
                self.put(source.grid.axes["model"][model], disorder, record)
                if count % 4096 == 0:
                    self.flush()
        self.flush()

    def get(self, model: str, disorder: int) -> Record | None:
        store, place = next(self._holders(model, disorder))
        return store.get(place)

    def __getitem__(self, instance: tuple[str, int]) -> Record:
        record = self.get(*instance)
        assert record, "an instance is surveyed before any run on it"
        return record

    def put(self, model: str, disorder: int, record: Record) -> None:
        """Add a record, or take over its best configuration where there is one already."""
        for store, place in self._holders(model, disorder):
            known = store.get(place)
            merged = known.offered(record.best_energy, record.best_spins) if known else record
            if merged is not known:
                store.put(place, merged)

    def flush(self) -> None:
        for store in self._stores:
            store.flush()

    def _holders(self, model: str, disorder: int) -> Iterator[tuple[RecordStore, Place]]:
        for store in self._stores:
            if disorder < store.grid.samples.get(model, 0):
                yield store, (store.models[model], disorder)
