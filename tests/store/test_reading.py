"""Our own reading of the runs, against Zarr's."""

import numpy as np
import pytest
import xarray as xr

import gibbsga
from gibbsga.store import folder as folders
from gibbsga.store import layout
from gibbsga.store.reading import dataset
from support import small_sweep

pytestmark = pytest.mark.usefixtures("tables_only")


def any_index(rng, length):
    start, stop = rng.integers(-length - 1, length + 2, 2)
    choices = (
        slice(None),
        slice(min(start, stop), None),
        slice(start, stop, rng.integers(1, 3)),
        slice(None, None, -rng.integers(1, 3)),
        int(rng.integers(-length, length)),
        rng.integers(length, size=3),
    )
    return choices[rng.integers(len(choices))]


def test_any_selection_reads_as_it_does_through_zarr(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_RUNS_PER_CHUNK", 18)
    monkeypatch.setattr(layout, "_RUNS_PER_INSTANCE", 6)
    gibbsga.run(small_sweep(disorders=8, seeds=3, generations=20), tmp_path)
    store = folders.open_stores(tmp_path)["ga"]
    assert store.header.chunks[-2] == 3  # so the last chunk of disorders is padded
    store.arrays["beta"].file(store.regions()[1]).unlink()
    ours = dataset(store, with_dask=False)["beta"].variable
    theirs = xr.open_zarr(store.path)["beta"].variable.load()
    rng = np.random.default_rng(0)
    for _ in range(300):
        key = {name: any_index(rng, length) for name, length in ours.sizes.items()}
        xr.testing.assert_equal(ours.isel(key), theirs.isel(key))


def test_a_damaged_chunk_is_never_read_as_blank(folder):
    store = folders.open_stores(folder)["ga"]
    file = store.arrays["beta_local"].file(store.regions()[0])
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(gibbsga.WorkError, match="the runs cannot be read"):
        gibbsga.reduce(dataset(store, with_dask=False))
