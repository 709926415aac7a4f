"""Any selection of runs, summed over seeds one block at a time, so that it need not fit memory."""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga.aliases import Floats, Mask
from gibbsga.analysis.quantities import CONSTANTS, contributions
from gibbsga.analysis.uncertainty import Samples
from gibbsga.errors import InputError, WorkError

SAMPLE_DIMENSIONS = ("disorder", "seed", "generation")

_MOST_SAMPLES = 256  # more are pooled, which leaves means and their errors as they are
_RUNS_AT_ONCE = 2**13
_THREADS = 3
_EXTREMES = np.fmin, np.fmax
_REMEDY = (
    "if the sweep was extended since you opened this Dataset, reopen it; if not, the store is "
    "damaged: run `gibbsga verify` on its folder, then the sweep again"
)
_ALWAYS_KNOWN = ("beta", "beta_matched", "energy_mean", "ground_energy")
_SPREAD = ("energy_min", "energy_variance", "diversity")
_CURVES = ("beta", "beta_matched", "energy_mean", *_SPREAD, "variance_ratio", "beta_local")
_FLAGS = (
    "kind",
    "optimiser_kind",
    "ground_energy",
    "ground_exact",
    "ground_given",
    "ground_limit",
    "given_refuted",
    "search_agreed",
    "best_energy",
    "search_energy",
)


@dataclass
class Ensemble:
    """The runs of one model and setting, of which at least one is done."""

    position: tuple[int, ...]
    sums: dict[str, Floats]  # (sample, generation), of the runs' `contributions`
    samples: Samples
    resampled: str  # what a sample is: disorders, seeds or none
    disorders: int
    runs: int
    instances: dict[str, NDArray[Any]]  # the variables of each instance that has a run
    extremes: Floats  # (2, generation): the lowest and highest beta_matched of any run
    logged: NDArray[Any] | None  # (run, generation), if the runs come from logs

    def label(self, name: str) -> str:
        """A text coordinate, or nothing if the runs lack it."""
        return str(self.instances.get(name, [""])[0])

    @property
    def energy_scale(self) -> float:
        return float(self.instances["energy_scale"].mean())

    @property
    def beta_limit(self) -> float:
        """The largest β that every instance's curve supports."""
        return float(self.instances["curve_beta_max"].min())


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
    spanning = runs["energy_mean" if "energy_mean" in runs else "done"]  # a race needs no mean
    return [str(name) for name in spanning.dims if name not in SAMPLE_DIMENSIONS]


def setting_coordinates(runs: xr.Dataset) -> xr.Coordinates:
    """The coordinates that survive an average over disorder and seeds."""
    coordinates = runs.coords.to_dataset().drop_dims(["disorder", "seed"], errors="ignore")
    return coordinates.compute(scheduler="synchronous").drop_encoding().coords


def finished_runs(runs: xr.Dataset, partial: bool) -> tuple[Mask, Mask]:
    """Which runs exist, and which are done. Unless `partial` is set, those must be the same."""
    done = _per_run(runs, "done", True)
    exists = _per_run(runs, "disorder", 0) < _per_run(runs, "samples", math.inf)
    # `where` leaves NaN, which is a run deselected and not one that is missing.
    if not partial and (missing := int((exists & (done == 0)).sum())):
        raise InputError(
            f"{missing:,} of {exists.sum():,} runs are not done; finish the sweep, or use what "
            "there is with --partial (partial=True in Python)"
        )
    return exists, exists & (done == 1)


def ensembles(runs: xr.Dataset, partial: bool) -> Iterator[Ensemble]:
    """Each setting's ensemble, from runs in standard form."""
    settings = setting_dimensions(runs)
    exists, done = finished_runs(runs, partial)
    if not done.any():
        raise InputError("no run is done in this selection; run the sweep, or select with sel")
    constants = {name: _constant(runs, name, default) for name, default in CONSTANTS.items()}
    flags = constants | {name: _per_run(runs, name) for name in _FLAGS if name in runs.variables}
    logged = None
    if "logged" in runs:
        logged = runs["logged"].variable.set_dims(runs["energy_mean"].sizes).to_numpy()
    # Each part would read the coordinates again.
    curves = runs[[name for name in _CURVES if name in runs]].reset_coords(drop=True)
    curves = curves.transpose(*settings, ...)
    for block in _blocks(runs, settings):
        disorders = np.flatnonzero(exists[block].any(axis=(*range(len(settings)), -1)))
        if not done[block].any():
            continue
        # Zarr reads a slice several times as fast as a list.
        wanted = slice(len(disorders)) if disorders[-1] == len(disorders) - 1 else disorders
        sums, extremes = _accumulate(
            curves.isel(dict(zip(settings, block, strict=True)) | {"disorder": wanted}),
            done[block][..., disorders, :],
            {name: values[block][..., disorders, :, None] for name, values in constants.items()},
            from_logs=logged is not None,
        )
        weights = sums.pop("weight")[..., 0]
        for inner in np.ndindex(weights.shape[:-1]):
            position = tuple(part.start + at for part, at in zip(block, inner, strict=True))
            present, finished = weights[inner] > 0, done[position]
            if not present.any():
                continue
            used = np.flatnonzero(finished.any(axis=1))
            one_run_each = used, finished.argmax(axis=1)[used]
            chosen = inner if present.all() else (*inner, present)
            yield Ensemble(
                position,
                {name: values[chosen] for name, values in sums.items()},
                Samples(weights[chosen]),
                "none" if present.sum() < 2 else "disorders" if len(disorders) > 1 else "seeds",
                len(used),
                int(finished.sum()),
                {name: values[position][one_run_each] for name, values in flags.items()},
                extremes[:, *inner],
                None if logged is None else logged[position][finished],
            )


def _per_run(runs: xr.Dataset, name: str, default: Any = None) -> NDArray[Any]:
    """A variable repeated, as a view, over the dimensions of the runs less generation."""
    sizes = {key: runs.sizes[key] for key in (*setting_dimensions(runs), "disorder", "seed")}
    variable = load(runs.variables.get(name, xr.Variable((), default)).to_base_variable())
    if "generation" in variable.dims:  # put there by a scalar selection, or by `where`
        variable = variable.isel(generation=-1)
    return variable.set_dims(sizes).to_numpy()


def _constant(runs: xr.Dataset, name: str, default: float) -> Floats:
    """A user's optimiser may give `population` any meaning, so only numbers are believed."""
    values = _per_run(runs, name, default)
    if values.dtype.kind not in "iuf":
        return np.broadcast_to(default, values.shape)
    return np.where(np.isnan(values), default, values) if np.isnan(values).any() else values


def _blocks(runs: xr.Dataset, settings: list[str]) -> Iterator[tuple[slice, ...]]:
    """Boxes of settings that follow the store's chunks, and whose sums are small."""
    chunks = runs["energy_mean"].encoding.get("preferred_chunks", {})
    room = _RUNS_AT_ONCE // min(runs.sizes["disorder"] * runs.sizes["seed"], _MOST_SAMPLES)
    # A box averages over either disorders or seeds.
    if "samples" in runs.variables and len(np.unique(runs["samples"])) > 1:
        chunks = chunks | dict.fromkeys(runs["samples"].dims, 1)
    per_axis = []
    for name in reversed(settings):
        length = runs.sizes[name]
        step = max(min(chunks.get(name, length), length, room), 1)
        room //= step
        per_axis.append([slice(start, start + step) for start in range(0, length, step)])
    return itertools.product(*reversed(per_axis))


def _accumulate(
    curves: xr.Dataset, done: Mask, constants: dict[str, Floats], from_logs: bool
) -> tuple[dict[str, Floats], Floats]:
    """Sum one block over its samples: disorders, or the seeds of a single instance."""
    *settings, disorders, seeds = done.shape
    by_disorder = disorders > 1
    # Every disorder sample weighs the same, however many of its seeds are done.
    weights = done / np.maximum(done.sum(axis=-1, keepdims=True), 1) if by_disorder else done * 1.0
    count = disorders if by_disorder else seeds
    pools = np.arange(count) * min(count, _MOST_SAMPLES) // count
    sums: dict[str, Floats] = {}
    extremes = np.full((2, *settings, curves.sizes["generation"]), math.nan)

    seed_step = max(min(seeds, _RUNS_AT_ONCE // math.prod(settings)), 1)
    disorder_step = max(_RUNS_AT_ONCE // (math.prod(settings) * seed_step), 1)
    chunk = curves["energy_mean"].encoding.get("preferred_chunks", {}).get("disorder", 1)
    disorder_step = disorder_step // chunk * chunk or disorder_step  # so none is read twice

    def sum_part(corner: tuple[int, int]) -> tuple[int, dict[str, Floats], list[Floats]]:
        """The first pool that it reaches, its sums from there on, and its extremes."""
        disorder, seed = corner
        where = ..., slice(disorder, disorder + disorder_step), slice(seed, seed + seed_step)
        part = load(curves.isel(disorder=where[1], seed=where[2]))
        values = {str(name): array.to_numpy() for name, array in part.items()}
        values |= {name: array[*where, :] for name, array in constants.items()}
        _check_complete(values, done[where], from_logs)
        weight, counted, found = weights[where][..., None], done[where][..., None], {}
        reached, starts = np.unique(pools[where[1 if by_disorder else 2]], return_index=True)
        # Runs that are not done hold NaN, and +inf and −inf have no sum.
        with np.errstate(invalid="ignore", divide="ignore"):
            for name, curve in (contributions(values, done[where]) | {"weight": counted}).items():
                weighted = curve * weight if counted.all() else np.where(counted, curve * weight, 0)
                summed = weighted.sum(axis=-2 if by_disorder else -3)
                pooled = len(starts) < summed.shape[-2]
                found[name] = np.add.reduceat(summed, starts, axis=-2) if pooled else summed
        matched = np.where(counted, values.get("beta_matched", math.nan), math.nan)
        return reached[0], found, [pick.reduce(matched, axis=(-3, -2)) for pick in _EXTREMES]

    corners = itertools.product(range(0, disorders, disorder_step), range(0, seeds, seed_step))
    # Reading and NumPy release the GIL. The parts are added in order, so threads change no digit.
    with ThreadPoolExecutor(_THREADS) as threads, np.errstate(invalid="ignore"):
        for first, found, ends in threads.map(sum_part, corners):
            for name, summed in found.items():
                if name not in sums:
                    sums[name] = np.zeros((*settings, pools[-1] + 1, summed.shape[-1]))
                sums[name][..., first : first + summed.shape[-2], :] += summed
            for side, pick, end in zip(extremes, _EXTREMES, ends, strict=True):
                pick(side, end, out=side)
    return sums, extremes


def load[Lazy: (xr.Dataset, xr.Variable[Any, Any])](lazy: Lazy) -> Lazy:
    """Read runs, or a variable of them."""
    try:
        return lazy.compute(scheduler="synchronous")
    except InputError:
        raise
    except (ValueError, RuntimeError) as error:  # a chunk failed its checksum
        raise WorkError(f"the runs cannot be read ({error}); {_REMEDY}") from None


def _check_complete(values: dict[str, Floats], done: Mask, from_logs: bool) -> None:
    """A chunk that is missing reads as NaN. A log, or a population of one, may have no spread."""
    expected = dict.fromkeys(_ALWAYS_KNOWN, done)
    if "energy_min" in values and not from_logs:
        lone = np.isclose(values["energy_min"], values["energy_mean"], rtol=1e-12, atol=0)
        expected |= dict.fromkeys(_SPREAD, done & ~lone.any(axis=-1))
    for name, known in expected.items():
        if name in values and (np.isnan(values[name]).any(axis=-1) & known).any():
            raise WorkError(
                f"{name} is NaN in a run that is done. If you masked generations, select them "
                f"instead; {_REMEDY}"
            )
