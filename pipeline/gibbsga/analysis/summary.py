"""From runs to a summary: averaged curves, and the tables' columns, for each model and setting."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr

from gibbsga.aliases import Floats
from gibbsga.analysis.cooling import Window, fit_cooling
from gibbsga.analysis.decay import fit_decay
from gibbsga.analysis.ensembles import (
    Ensemble,
    ensembles,
    in_standard_form,
    setting_coordinates,
    setting_dimensions,
)
from gibbsga.analysis.resampling import Bootstrap
from gibbsga.analysis.slopes import LogLog
from gibbsga.errors import InputError


def with_bounds(*names: str) -> tuple[str, ...]:
    return tuple(name + suffix for name in names for suffix in ("", "_low", "_high"))


# `residual` is a column, at the last generation, so its curve has another name.
CURVES = (
    *with_bounds("beta", "beta_matched", "temperature", "local_exponent"),
    *with_bounds("residual_curve", "residual_best_curve", "variance_ratio", "diversity"),
    *with_bounds("beta_local", "ensemble_variance_ratio"),
)
XI_COLUMNS = (
    *with_bounds("xi"),
    *(
        "xi_min",
        "xi_max",
        "t_min",
        "t_max",
        "verdict",
        "xi_first_half",
        "xi_second_half",
        "xi_tail",
    ),
    *with_bounds("xi_matched"),
    *("plateau", "still_cooling"),
    *with_bounds("temperature_window_end", "t_plateau", "temperature_plateau"),
    *with_bounds("temperature_final", "t_gibbs"),
    *("disorders", "runs", "resampled", "xi_note"),
)
RESIDUAL_COLUMNS = (
    *with_bounds("residual"),
    "residual_best",
    *with_bounds("residual_quench"),
    *with_bounds("residual_exponent"),
    *("residual_t_min", "residual_t_max", "ground", "disorders", "runs", "resampled"),
    "residual_note",
)
_BLANKS: dict[str, Any] = {
    **dict.fromkeys(("verdict", "ground", "resampled"), ""),
    **dict.fromkeys(("xi_note", "residual_note"), "no run is done"),
    **dict.fromkeys(("disorders", "runs"), 0),
    **dict.fromkeys(
        (
            "plateau",
            "still_cooling",
            "disagreed",
            "unresolved",
            "given_refuted",
            "given_unreached",
            "undecided",
        ),
        False,
    ),
}
_RESAMPLED_NOTES = {
    "disorders": [],
    "seeds": ["one instance: intervals resample its seeds"],
    "none": ["one sample: no intervals"],
}


def reduce(runs: xr.Dataset, window: Window | None = None, partial: bool = False) -> xr.Dataset:
    """Average any selection of runs over seeds and disorder, and fit the exponents.

    The result has the averaged curves along `generation`, and the columns of both tables.
    `window` = (t_min, t_max) replaces the rule that chooses where ξ is fitted. Runs that are not
    done are an error unless `partial` is set.
    """
    runs = in_standard_form(runs, ("beta", "beta_matched", "energy_mean", "ground_energy"))
    # An annealer has a setting called xi, and a user's optimiser may have any other.
    taken = {*CURVES, *XI_COLUMNS, *RESIDUAL_COLUMNS, *_BLANKS, "note"}
    runs = runs.rename({name: f"{name}_setting" for name in runs.coords if name in taken})
    generations, settings = runs["generation"].to_numpy(), setting_dimensions(runs)
    _check_window(window, generations)
    shape = [runs.sizes[name] for name in settings]
    curves = {name: np.full((*shape, len(generations)), math.nan) for name in CURVES}
    blanks = dict.fromkeys(XI_COLUMNS + RESIDUAL_COLUMNS, math.nan) | _BLANKS
    columns = {
        name: np.full(shape, blank, object if isinstance(blank, str) else None)
        for name, blank in blanks.items()
    }
    arrays = curves | columns
    # Having freed one large block, glibc stops returning the resamples' temporaries to the system
    # after every step, which took half of the time.
    np.empty(30_000_000, np.uint8)
    for ensemble in ensembles(runs, partial):
        if ensemble.bootstrap:
            for name, value in _summarise(
                generations, ensemble, ensemble.bootstrap, window
            ).items():
                arrays[name][ensemble.position] = value

    attributes = {key: value for key, value in runs.attrs.items() if key != "instance_files"}
    return xr.Dataset(
        {name: ((*settings, "generation"), values) for name, values in curves.items()}
        | {name: (settings, values) for name, values in columns.items()},
        setting_coordinates(runs),
        attributes
        | {"window": json.dumps(None if window is None else [float(end) for end in window])},
    )


def _check_window(window: Window | None, generations: Floats) -> None:
    if generations[-1] < 1:
        raise InputError("the selection holds only generation 0; widen it")
    if window is None:
        return
    numbers = np.shape(window) == (2,) and np.asarray(window).dtype.kind in "iuf"
    if not (numbers and 1 <= window[0] < window[1]):
        raise InputError(f"window = {window} is not two generations with 1 ≤ T_MIN < T_MAX")
    if not ((window[0] <= generations) & (generations <= window[1])).any():
        raise InputError(
            f"window = {tuple(window)} holds no recorded generation; these run from "
            f"{generations[0]} to {generations[-1]}"
        )


def _summarise(
    generations: Floats, ensemble: Ensemble, bootstrap: Bootstrap, window: Window | None
) -> dict[str, Any]:
    means = {name: bootstrap.means(sums) for name, sums in ensemble.sums.items()}
    later = generations >= 1
    t = generations[later].astype(np.float64)
    beta, matched, residual = (
        means[name][:, later] for name in ("beta", "beta_matched", "residual")
    )

    means["local_exponent"] = np.full_like(means["beta"], math.nan)
    means["local_exponent"][:, later] = LogLog(t, beta).local_slopes()
    if "ratio_defined" in means:
        defined = means.pop("ratio_defined")
        means["variance_ratio"] /= np.where(defined > 0, defined, math.nan)
    found: dict[str, Any] = {}
    for name, rows in means.items():
        curve = f"{name}_curve" if name.startswith("residual") else name
        mean, low, high = bootstrap.interval(rows)
        low = low if name in ("beta", "beta_matched", "local_exponent") else np.maximum(low, 0)
        found |= dict(zip(with_bounds(curve), (mean, low, high), strict=True))
    with np.errstate(divide="ignore"):  # β = 0 is an infinite temperature
        found["temperature"] = 1 / found["beta"]
        one_sign = ~(found["beta_low"] * found["beta_high"] <= 0)
        found["temperature_low"] = np.where(one_sign, 1 / found["beta_high"], -math.inf)
        found["temperature_high"] = np.where(one_sign, 1 / found["beta_low"], math.inf)

    cooling, cooling_notes = fit_cooling(t, beta, matched, bootstrap, window)
    decay, decay_notes = fit_decay(t, residual, bootstrap)
    finals = zip(with_bounds("residual"), with_bounds("residual_curve"), strict=True)
    found |= cooling | decay | {column: found[curve][-1] for column, curve in finals}
    found["residual_best"] = found.get("residual_best_curve", [math.nan])[-1]
    found["temperature_final"] = found["temperature"][-1]
    return found | _caveats(ensemble, cooling_notes, decay_notes)


def _caveats(ensemble: Ensemble, cooling: list[str], decay: list[str]) -> dict[str, Any]:
    """How far the instances behind a row can be trusted."""
    instances, count = ensemble.instances, ensemble.disorders
    exact, given = (
        instances.get(f"ground_{how}", np.array(how == "given")).all() for how in ("exact", "given")
    )
    disagreed = int((instances.get("search_agreed", np.ones(1)) == 0).sum())
    refuted = bool(instances.get("given_refuted", np.zeros(1)).any())
    lowered = np.sum(instances.get("best_energy", 0) < instances.get("search_energy", -math.inf))
    shared = [*_RESAMPLED_NOTES[ensemble.resampled]]
    if disagreed:
        shared.append(f"search repeats disagreed on {disagreed} of {count} instances: raise effort")
    if lowered:
        shared.append(f"runs beat the search on {lowered} of {count} instances")
    if ensemble.unresolved:
        cooling.append(f"{ensemble.unresolved} runs got colder than their curve resolves")
    unreached = given and bool(
        np.any(instances["ground_energy"] < instances.get("best_energy", -math.inf))
    )
    if unreached:
        decay.append("nothing reached the given ground_energy")
    if refuted:
        decay.append("the given ground_energy is wrong, and is not used")
    return {
        "ground": "exact" if exact else "given" if given else "best-found",
        "disorders": count,
        "runs": ensemble.runs,
        "resampled": ensemble.resampled,
        "disagreed": disagreed > 0,
        "unresolved": ensemble.unresolved > 0,
        "given_refuted": refuted,
        "given_unreached": unreached,
        "xi_note": "; ".join(cooling + shared),
        "residual_note": "; ".join(decay + shared),
    }
