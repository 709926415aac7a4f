"""From runs to a summary: averaged curves, and the tables' columns, for each model and setting."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr

from gibbsga.aliases import Floats
from gibbsga.analysis.agreement import find_agreement
from gibbsga.analysis.averages import Averages, not_negative
from gibbsga.analysis.caveats import caveats
from gibbsga.analysis.cooling import Window, fit_cooling
from gibbsga.analysis.decay import fit_decay
from gibbsga.analysis.ensembles import (
    Ensemble,
    ensembles,
    in_standard_form,
    setting_coordinates,
    setting_dimensions,
)
from gibbsga.analysis.plateau import Plateau
from gibbsga.analysis.slopes import Timeline
from gibbsga.analysis.uncertainty import Estimate, with_bounds
from gibbsga.errors import InputError

__all__ = ["CURVES", "RESIDUAL_COLUMNS", "XI_COLUMNS", "reduce", "with_bounds"]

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
    *("plateau", "cools_on", "still_cooling"),
    *with_bounds("temperature_window_end", "t_plateau", "temperature_plateau"),
    *with_bounds("temperature_final", "t_gibbs", "gibbs_variance_ratio"),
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
_OF_THE_STORE = ("best_spins", "instance_files", "gibbsga_layout", "gibbsga_digest")  # attributes
_BLANKS: dict[str, Any] = {
    **dict.fromkeys(("verdict", "ground", "resampled", "to_decide", "more_generations"), ""),
    **dict.fromkeys(("xi_note", "residual_note"), "no run is done"),
    **dict.fromkeys(("disorders", "runs"), 0),
    **dict.fromkeys(
        (
            "plateau",
            "cools_on",
            "still_cooling",
            "disagreed",
            "unresolved",
            "given_refuted",
            "given_unreached",
            "parted",
        ),
        False,
    ),
}


def reduce(runs: xr.Dataset, window: Window | None = None, partial: bool = False) -> xr.Dataset:
    """Average any selection of runs over seeds and disorder, and fit the exponents.

    The result has the averaged curves along `generation`, and the columns of both tables.
    `window` = (t_min, t_max) replaces the rule that chooses where ξ is fitted. Runs that are not
    done are an error unless `partial` is set.

    Runs from logs may have a variable `logged`: how many generations the log really holds up to
    each recorded one. Fits then keep to those. All runs must reach the last generation.
    """
    runs = in_standard_form(runs, ("beta", "beta_matched", "energy_mean", "ground_energy"))
    # Runs that were not made by a sweep may have coordinates of any name.
    taken = {*CURVES, *XI_COLUMNS, *RESIDUAL_COLUMNS, *_BLANKS, "note"}
    runs = runs.rename({name: f"set_{name}" for name in runs.coords if name in taken})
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
    timeline = Timeline(generations)
    for ensemble in ensembles(runs, partial):
        if ensemble.logged is not None:
            timeline = Timeline(generations, ensemble.logged)
        # β may be zero or infinite, and a residual zero. What has no value there becomes NaN.
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, value in _summarise(generations, ensemble, timeline, window).items():
                arrays[name][ensemble.position] = value

    attributes = {key: value for key, value in runs.attrs.items() if key not in _OF_THE_STORE}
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
    generations: Floats, ensemble: Ensemble, timeline: Timeline, window: Window | None
) -> dict[str, Any]:
    averages = Averages(ensemble, timeline)
    found, plateau = averages.curves(), Plateau(averages)
    notes = []
    for columns, remarks in (
        fit_cooling(averages, plateau, window),
        plateau.columns(),
        find_agreement(averages, generations),
    ):
        found |= columns
        notes += remarks
    decay, decay_notes = fit_decay(averages, plateau.onset)
    finals = zip(with_bounds("residual"), with_bounds("residual_curve"), strict=True)
    found |= decay | {column: found[curve][-1] for column, curve in finals}
    found["residual_best"] = np.ravel(found["residual_best_curve"])[-1]
    quench = not_negative(averages.ratio("residual_quench", slice(1)))
    # The seeds of one instance share its quench, so they give it no interval.
    found |= (quench if ensemble.disorders > 1 else Estimate(quench.value)).named("residual_quench")
    return found | caveats(averages, found, notes, decay_notes)
