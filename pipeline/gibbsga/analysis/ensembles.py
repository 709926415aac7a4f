"""Any selection of runs, summed over seeds one block at a time, so that it need not fit memory."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.analysis.resampling import Bootstrap
from gibbsga.errors import InputError, WorkError
from gibbsga.schema import SOMETIMES_UNDEFINED

SAMPLE_DIMENSIONS = ("disorder", "seed", "generation")

_MOST_SAMPLES = 256  # more are pooled, which leaves means and their errors as they are
_RUNS_AT_ONCE = 2**14
_REMEDY = "run `gibbsga verify` on its folder, then the sweep again"
_CURVES = ("beta", "beta_matched", "energy_mean", "energy_min", "variance_ratio", "diversity")
_FLAGS = (
    "ground_energy",
    "ground_exact",
    "ground_given",
    "given_refuted",
    "search_agreed",
    "best_energy",
    "search_energy",
)


@dataclass
class Ensemble:
    """The runs of one model and setting."""

    position: tuple[int, ...]
    sums: dict[str, Floats]  # (sample, generation)
    bootstrap: Bootstrap | None  # None if no run is done
    resampled: str  # what a sample is: disorders, seeds or none
    disorders: int
    runs: int
    instances: dict[str, NDArray[Any]]  # the variables of each instance that has a run
    unresolved: int  # runs that were colder than their curve resolves


def in_standard_form(runs: xr.Dataset, required: tuple[str, ...]) -> xr.Dataset:
    """The runs with disorder, seed and generation as their last dimensions, however selected."""
    if not isinstance(runs, xr.Dataset):
        raise InputError(
            f"the runs must be a Dataset, as from xarray.open_zarr, not a {type(runs).__name__}"
        )
    for name in (*required, "generation"):
        if name not in runs.variables:
            raise InputError(
                f"the runs lack {name}; select along dimensions, and keep the variables"
            )
    scalars = [name for name in SAMPLE_DIMENSIONS if name not in runs.dims]
    for name in scalars:
        if name not in runs.coords and "done" in runs and runs["done"].dtype.kind == "f":
            raise InputError(f"the runs are averaged over {name} already; leave that to reduce")
        if name in runs.coords and runs[name].ndim:
            raise InputError(f"{name} varies along {runs[name].dims[0]}; keep it as a dimension")
    runs = runs.expand_dims(scalars).transpose(..., *SAMPLE_DIMENSIONS)
    if 0 in runs.sizes.values():
        raise InputError("the selection holds no runs; widen it")
    return runs if runs.indexes["generation"].is_monotonic_increasing else runs.sortby("generation")


def setting_dimensions(runs: xr.Dataset) -> list[str]:
    return [str(name) for name in runs["energy_mean"].dims if name not in SAMPLE_DIMENSIONS]


def setting_coordinates(runs: xr.Dataset) -> xr.Coordinates:
    """The coordinates that survive an average over disorder and seeds."""
    coordinates = runs.coords.to_dataset().drop_dims(["disorder", "seed"], errors="ignore")
    return coordinates.compute(scheduler="synchronous").drop_encoding().coords


def ensembles(runs: xr.Dataset, partial: bool) -> Iterator[Ensemble]:
    """Each setting's ensemble, from runs in standard form."""
    settings = setting_dimensions(runs)
    done = _per_run(runs, "done", True)
    # `where` leaves NaN, which is a run deselected and not one that is missing.
    exists = _per_run(runs, "disorder", 0) < _per_run(runs, "samples", math.inf)
    if not partial and (missing := int((exists & (done == 0)).sum())):
        raise InputError(
            f"{missing:,} of {exists.sum():,} runs are not done; finish the sweep, or reduce what "
            "there is with --partial (partial=True in Python)"
        )
    done = done == 1
    if not done.any():
        raise InputError("no run is done in this selection; run the sweep, or select with sel")
    flags = {name: _per_run(runs, name) for name in _FLAGS if name in runs}
    per_run = {
        "ground": _per_run(runs, "ground_energy"),
        "coldest": _per_run(runs, "curve_beta_max", math.inf),
    }
    curves = runs[[name for name in _CURVES if name in runs]].transpose(*settings, ...)
    for block in _blocks(runs, settings):
        part = curves.isel(dict(zip(settings, block, strict=True)))
        sums, weights, unresolved = _accumulate(
            part, done[block], *(values[block] for values in per_run.values())
        )
        for inner in np.ndindex(weights.shape[:-1]):
            position = tuple(part.start + at for part, at in zip(block, inner, strict=True))
            present, finished = weights[inner] > 0, done[position]
            used = np.flatnonzero(finished.any(axis=1))
            one_run_each = used, finished.argmax(axis=1)[used]
            yield Ensemble(
                position,
                {name: values[inner][present] for name, values in sums.items()},
                Bootstrap(weights[inner][present]) if present.any() else None,
                "none" if present.sum() < 2 else "disorders" if len(finished) > 1 else "seeds",
                len(used),
                int(finished.sum()),
                {name: values[position][one_run_each] for name, values in flags.items()},
                int(unresolved[inner]),
            )


def _per_run(runs: xr.Dataset, name: str, default: Any = None) -> NDArray[Any]:
    """A variable repeated, as a view, over the dimensions of the runs less generation."""
    sizes = {key: runs.sizes[key] for key in (*setting_dimensions(runs), "disorder", "seed")}
    with _noticing_damage():
        variable = runs.variables.get(name, xr.Variable((), default))
        variable = variable.to_base_variable().compute(scheduler="synchronous")
    if "generation" in variable.dims:  # put there by a scalar selection, or by `where`
        variable = variable.isel(generation=-1)
    return variable.set_dims(sizes).to_numpy()


def _blocks(runs: xr.Dataset, settings: list[str]) -> Iterator[tuple[slice, ...]]:
    """Boxes of settings that follow the store's chunks, and whose sums are small."""
    chunks = runs["energy_mean"].encoding.get("preferred_chunks", {})
    room = _RUNS_AT_ONCE // min(runs.sizes["disorder"] * runs.sizes["seed"], _MOST_SAMPLES)
    per_axis = []
    for name in reversed(settings):
        length = runs.sizes[name]
        step = max(min(chunks.get(name, length), length, room), 1)
        room //= step
        per_axis.append([slice(start, start + step) for start in range(0, length, step)])
    return itertools.product(*reversed(per_axis))


def _accumulate(
    curves: xr.Dataset, done: NDArray[np.bool_], ground: Floats, coldest: Floats
) -> tuple[dict[str, Floats], Floats, NDArray[np.int64]]:
    """Sum one block over its samples: disorders, or the seeds of a single instance."""
    *settings, disorders, seeds = done.shape
    by_disorder = disorders > 1
    # Every disorder sample weighs the same, however many of its seeds are done.
    weights = done / np.maximum(done.sum(axis=-1, keepdims=True), 1) if by_disorder else done * 1.0
    count = disorders if by_disorder else seeds
    pools = np.arange(count) * min(count, _MOST_SAMPLES) // count
    sums: dict[str, Floats] = {}
    unresolved = np.zeros(settings, np.int64)

    def add(name: str, values: Floats, where: tuple[Any, ...]) -> None:
        weight = weights[where][..., None]
        total = sums.setdefault(name, np.zeros((*settings, pools[-1] + 1, values.shape[-1])))
        with np.errstate(invalid="ignore"):  # +inf and −inf have no sum
            summed = np.where(weight > 0, values * weight, 0).sum(axis=-2 if by_disorder else -3)
            for at, pool in enumerate(pools[where[-2 if by_disorder else -1]]):
                total[..., pool, :] += summed[..., at, :]

    seed_step = max(min(seeds, _RUNS_AT_ONCE // math.prod(settings)), 1)
    disorder_step = max(_RUNS_AT_ONCE // (math.prod(settings) * seed_step), 1)
    for disorder, seed in itertools.product(
        range(0, disorders, disorder_step), range(0, seeds, seed_step)
    ):
        where = ..., slice(disorder, disorder + disorder_step), slice(seed, seed + seed_step)
        values = _load(curves.isel(disorder=where[1], seed=where[2]), done[where], ground[where])
        colder = values.get("beta_matched", values["beta"]).max(axis=-1) > coldest[where]
        unresolved += (colder & done[where]).sum(axis=(-2, -1))
        for source, name in (("energy_mean", "residual"), ("energy_min", "residual_best")):
            if source in values:  # the bound absorbs rounding in a ground energy that was given
                values[name] = np.maximum(values.pop(source) - ground[where][..., None], 0)
        if "variance_ratio" in values:
            values["ratio_defined"] = np.isfinite(values["variance_ratio"]) * 1.0
            values["variance_ratio"] = np.nan_to_num(values["variance_ratio"], posinf=0)
        add("weight", np.ones((*done[where].shape, 1)), where)
        for name, curve in values.items():
            add(name, curve, where)
    return sums, sums.pop("weight")[..., 0], unresolved


@contextlib.contextmanager
def _noticing_damage() -> Iterator[None]:
    """A chunk that fails its checksum raises one of these as it is read."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        raise WorkError(f"the store is damaged ({error}); {_REMEDY}") from None


def _load(curves: xr.Dataset, done: NDArray[np.bool_], ground: Floats) -> dict[str, Floats]:
    with _noticing_damage():
        loaded = curves.compute(scheduler="synchronous")
    values = {str(name): array.to_numpy() for name, array in loaded.items()}
    # A chunk that is missing reads as NaN.
    for name, array in (values | {"ground_energy": ground}).items():
        if name != SOMETIMES_UNDEFINED and np.isnan(array[done]).any():
            raise WorkError(
                f"{name} is NaN in a run that is done. If you masked generations, select them "
                f"instead; if not, the store is damaged: {_REMEDY}"
            )
    return values
