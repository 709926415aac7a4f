"""A store as an xarray Dataset."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing
from zarr.storage import LocalStore

from gibbsga import schema
from gibbsga.errors import InputError
from gibbsga.store.chunks import METADATA, Chunks
from gibbsga.store.runs import RunStore


class _Watched(LocalStore):
    """A store that says so when it has been rebuilt. Plain Zarr would only fail to decode it."""

    def __init__(self, root: Path, *, read_only: bool = True) -> None:
        super().__init__(root, read_only=read_only)
        self._opened = self._state()

    def _state(self) -> bytes | None:
        """These metadata change with every revision, and at no other time."""
        try:
            return (self.root / "done" / METADATA).read_bytes()
        except FileNotFoundError:
            return None

    async def get(self, *arguments: Any, **options: Any) -> Any:
        found = await super().get(*arguments, **options)
        if self._state() != self._opened:
            raise InputError(f"{self.root} has changed since it was opened; reopen it")
        return found


class _Direct(BackendArray):
    """An array that is read in the caller's thread. Zarr's event loop holds the GIL for most of
    a local read, so a reduction's threads would only wait for each other."""

    def __init__(self, array: Chunks) -> None:
        self._array, self.shape = array, array.shape
        self.dtype = np.dtype(array.spec.variable.dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        box: list[slice] = []
        within: list[int | slice] = []
        for part, length in zip(key, self.shape, strict=True):
            at = range(length)[part]
            if isinstance(at, range):
                box.append(slice(at.start, max(at.start, at.stop)))
                within.append(slice(None, None, at.step))
            else:
                box.append(slice(at, at + 1))
                within.append(0)
        return self._array.read(tuple(box))[*within]


def dataset(store: RunStore, with_dask: bool = True) -> xr.Dataset:
    """The runs, read lazily. What an older format lacks reads NaN.

    A reader that takes its own blocks is quicker without Dask.
    """
    path, grid = store.path.absolute(), store.grid
    runs = xr.open_zarr(_Watched(path), chunks={} if with_dask else None)
    runs.encoding["source"] = str(path)
    if not with_dask:
        for name in schema.RUN_VARIABLES.keys() & store.arrays.keys():
            runs.variables[name].data = indexing.LazilyIndexedArray(_Direct(store.arrays[name]))
    if store.header.format > 1:
        return runs.assign_attrs(store.header.attributes())
    lacking = {name: value for name, value in grid.coordinates().items() if name not in runs}
    for names, like in (
        (schema.RUN_VARIABLES, runs["energy_mean"]),
        (schema.INSTANCE_VARIABLES, runs["model"].isnull() * runs["disorder"]),
    ):
        for name in names.keys() - runs.keys():
            runs[name] = (
                like.dims,
                np.broadcast_to(np.nan, like.shape),
                {"long_name": names[name].description},
            )
    return runs.assign_coords(lacking)
