"""What each run contributes to the averages of its ensemble."""

import math
from collections.abc import Mapping

import numpy as np

from gibbsga.aliases import Floats, Mask
from gibbsga.analysis.traces import Traces

# Variables with one value for each run, and what to assume where the runs lack them.
CONSTANTS = {
    "ground_energy": math.nan,
    "quench_energy": math.nan,
    "curve_beta_max": math.inf,
    "energy_scale": 1.0,
    "population": math.inf,
    "n": math.nan,
}

_STEEPEST_ANGLE = math.pi / 2 - 1e-9
COLDEST = 1e8  # a βE beyond this stands for infinity


def from_angle(angle: Floats) -> Floats:
    """βE from its arctangent, and just above `COLDEST` in the place of infinity.

    Single runs may have β = ±inf, so both thermometers are averaged as arctan βE. That averages β
    where it is hot, and T where it is cold.
    """
    return np.tan(np.clip(angle, -_STEEPEST_ANGLE, _STEEPEST_ANGLE))


def contributions(values: Mapping[str, Floats], done: Mask) -> dict[str, Floats]:
    """Curves to average, from the runs' variables of shape (..., disorder, seed, generation).

    `values` includes the `CONSTANTS`. A quantity that is a ratio of means has its denominator
    under `<name>_base`. Both are zero for a run that has no value.
    """
    ground, scale = values["ground_energy"], values["energy_scale"]
    # The bound absorbs rounding in a ground energy that was given.
    residual = np.maximum(values["energy_mean"] - ground, 0)
    found = {"beta": values["beta"], "residual": residual}
    if "beta_matched" not in values:
        return found
    matched, limit = values["beta_matched"], values["curve_beta_max"]
    absent = np.broadcast_to(math.nan, residual.shape)
    best, within = values.get("energy_min", absent), values.get("energy_variance", absent)
    angle, local = np.arctan(matched * scale), np.arctan(values.get("beta_local", absent) * scale)
    found |= {
        "beta_matched": matched,
        "angle": angle,
        "unsupported": values["beta"] > limit,
        "unsupported_matched": (matched > limit) & (matched < math.inf),
        "off_curve": (matched > limit) | np.isinf(matched),
    }

    def by_instance(array: Floats) -> Floats:
        return np.broadcast_to(array, residual.shape).reshape(-1, math.prod(residual.shape[-2:]))

    traces = Traces(
        by_instance(matched * scale),
        by_instance(residual),
        by_instance(within / values.get("variance_ratio", absent) / scale),
        by_instance(done[..., None] & ~found["off_curve"]).astype(bool),
    )
    instances = *residual.shape[:-2], 1, -1
    found["gibbs_residual"] = traces.residual_on_grid().reshape(instances)

    # The ensemble's variance is that within populations, with divisor M, plus that between seeds.
    seeds = done.sum(axis=-1)[..., None, None]
    centre = np.where(done[..., None], residual, 0).sum(axis=-2, keepdims=True) / seeds
    between = values["n"] * np.square(residual - centre) * (seeds / (seeds - 1))
    alike = np.isnan(within) & np.isclose(best, values["energy_mean"], rtol=1e-12, atol=0)
    total = np.where(alike, 0, within * (1 - 1 / values["population"])) + between

    def gibbs_variance(at: Floats) -> Floats:
        return traces.variance(at.reshape(-1, math.prod(at.shape[-2:]))).reshape(at.shape) * scale

    ratios: dict[str, tuple[Floats, Floats | float]] = {
        "residual_best": (np.maximum(best - ground, 0), 1.0),
        "residual_quench": (np.maximum(values["quench_energy"] - ground, 0), 1.0),
        "diversity": (values.get("diversity", absent), 1.0),
        "local_angle": (local, 1.0),
        "angle_gap": (local - angle, 1.0),
        "variance_ratio": (within, gibbs_variance(residual)),
        "ensemble_variance_ratio": (total, gibbs_variance(centre)),
    }
    for name, (value, base) in ratios.items():
        if (known := np.isfinite(value)).any():
            found[name], found[f"{name}_base"] = np.where(known, value, 0), np.where(known, base, 0)
    return found
