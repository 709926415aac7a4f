"""What a log is read against: an instance file or a limit curve."""

import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from gibbsga.errors import InputError
from gibbsga.execution import tasks
from gibbsga.files.logs.columns import place
from gibbsga.sweep.model_tables import read_model
from gibbsga.thermometer.curve import Curve

_log = logging.getLogger("gibbsga")

_PRINTED_DIGITS = 5e-6  # DEAP prints six digits, and some optimisers work in float32
_PARISI_ENERGY = -0.76317
_ASSUMED_SPINS = 1000


class Reference(NamedTuple):
    """What a log is read against. Energies are per spin."""

    curve: Curve
    energy_scale: float
    variables: dict[str, Any]  # those of the instance
    n: int | None
    total_weight: float | None  # of a MaxCut instance
    lowest_possible: float
    too_low: str


def instance_reference(path: Any, keys: Mapping[str, Any]) -> Reference:
    _only(keys, "an instance", "format", "ground_energy", "energy_scale", "effort")
    if "format" not in keys:
        raise InputError("an instance needs its format: maxcut, ising or coo")
    model = read_model({"kind": "file", "path": path, **keys}, "learn")
    instance, record, curve = tasks.prepare(model, 0, 0)
    variables = record.variables(model, 0)
    ground = variables["ground_energy"]
    hint = "; if the log is right, give the true --ground-energy" * (not record.ground_exact)
    return Reference(
        curve,
        instance.energy_scale,
        variables,
        instance.n,
        instance.total(instance.aligned_energy)
        if model.kind == "file" and model.format == "maxcut"
        else None,
        ground - instance.rounding / instance.n,
        f"lies below the ground state, {ground * instance.n:.10g} in total{hint}",
    )


def limit_reference(kind: str, keys: Mapping[str, Any]) -> Reference:
    from gibbsga.thermometer.limits import limit_curve

    if kind not in ("chain", "sk"):
        raise InputError(f"limit = {kind!r} is not known; use 'chain' or 'sk'")
    _only(keys, "a limit", "n", "j0", "j", "couplings")
    model = read_model({"n": _ASSUMED_SPINS, **keys, "kind": kind, "gibbs": "limit"}, "learn")
    assert model.gibbs == "limit"
    curve = limit_curve(kind, model.j0, model.j, model.couplings)
    ground = _PARISI_ENERGY * model.j if kind == "sk" and model.j0 <= model.j else curve.energy[-1]
    variables = {"ground_energy": ground}
    # A finite instance may lie below the limit. Its ground energy scatters by under E/√n.
    lowest = ground - 3 * model.energy_scale / math.sqrt(model.size.n)
    too_low = (
        f"lies further below the ground state, {ground:.4g} per spin, than n = {model.n} allows"
    )
    n = model.n if "n" in keys else None
    return Reference(curve, model.energy_scale, variables, n, None, lowest, too_low)


def as_energies(
    log: pd.DataFrame, source: str, quantity: str, per_spin: bool, reference: Reference
) -> pd.DataFrame:
    if not per_spin and reference.n is None:
        raise InputError("totals on a limit curve need the number of spins; give n")
    values = log["value"] if per_spin else log["value"] / reference.n
    values = -values if quantity in ("fitness", "minus-cut") else values
    slack = _PRINTED_DIGITS * values.abs()
    if quantity in ("cut", "minus-cut"):
        if reference.total_weight is None or reference.n is None:
            raise InputError('a cut needs its graph; give an instance in the format "maxcut"')
        values, slack = reference.total_weight / reference.n - 2 * values, 2 * slack
    energies = values
    if (impossible := energies < reference.lowest_possible - slack).any():
        raise InputError(
            f"{place(impossible, source)}: the {quantity} {log['value'][impossible].iloc[0]:.10g} "
            f"{reference.too_low}. Check the problem, the quantity, and whether values are per spin"
        )
    if (
        energies < reference.variables["ground_energy"]
    ).any() and "ground_exact" not in reference.variables:
        _log.warning("%s: goes below the limit's ground energy; its residual is 0 there", source)
    return log.assign(value=energies)


def _only(keys: Mapping[str, Any], problem: str, *allowed: str) -> None:
    for key in keys.keys() - allowed:
        raise InputError(f"{key} does not go with {problem}, which takes {', '.join(allowed)}")
