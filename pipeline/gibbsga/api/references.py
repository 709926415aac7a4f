"""What logs and samples are read against: a user's instances, or a limit curve."""

import functools
import logging
import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gibbsga.api.single import prepare_once
from gibbsga.errors import InputError
from gibbsga.files.logs.columns import place
from gibbsga.files.logs.runs import Run
from gibbsga.files.problems import matching_paths
from gibbsga.sweep.definition import Learning
from gibbsga.sweep.model_tables import read_model
from gibbsga.sweep.models import GeneratedModel, GivenModel
from gibbsga.thermometer.reading import Thermometer

_log = logging.getLogger("gibbsga")

PRINTED_DIGITS = 5e-6  # DEAP prints six digits, and some optimisers work in float32

_INSTANCE_KEYS = "format", "maximise", "layout", "ground_energy", "energy_scale", "effort"
_PARISI_ENERGY = -0.76317
_ASSUMED_SPINS = 1000


class Reference(NamedTuple):
    """One instance, or a limit. Energies are per spin."""

    thermometer: Thermometer
    variables: dict[str, Any]  # those of the instance
    n: int | None
    total_weight: float | None  # of a MaxCut instance
    lowest_possible: float
    too_low: str


class Subject(NamedTuple):
    """The model of a set of logs. `reference` takes an instance's place among `instances`."""

    name: str
    coordinates: dict[str, Any]
    instances: list[str] | None  # a limit stands for any number of them
    reference: Callable[[int], Reference]


def given_model(problem: Any, keys: Mapping[str, Any], caller: str) -> GivenModel:
    """The model of a path, a pattern, a problem in memory, or a list of those."""
    _only(keys, "an instance", *_INSTANCE_KEYS)
    source = (
        {"kind": "file", "path": problem} if _paths(problem) else {"kind": "data", "data": problem}
    )
    try:
        model = read_model({**keys, **source}, caller)
    except InputError as error:  # the caller wrote no [models] table
        raise InputError(
            re.sub(r"models\.\w+\.(path: |data: )?", "", str(error), count=1)
        ) from None
    assert isinstance(model, GivenModel)
    return model


def _paths(problem: Any) -> list[str]:
    items = problem if isinstance(problem, list | tuple) else [problem]
    named = all(isinstance(item, str | os.PathLike) for item in items)
    return [os.fspath(item) for item in items] if named else []


def instances_subject(problem: Any, keys: Mapping[str, Any], learning: Learning) -> Subject:
    model, written = given_model(problem, keys, "learn"), _paths(problem)
    names = [each.name for each in model.problems if each]
    order = list(range(len(names)))
    if written:  # a model sorts its files, but logs may follow the order in which they were given
        paths = (str(path) for pattern in written for path in matching_paths(pattern))
        places = {path: at for at, path in enumerate(paths)}
        files = [name if name in places else name.rpartition("#")[0] for name in names]
        order.sort(key=lambda disorder: places[files[disorder]])
    more = f" and {len(written) - 1} more" * (len(written) > 1)
    return Subject(
        Path(written[0]).name + more if written else "data",
        {"n": model.size.n, "energy_scale": model.energy_scale},
        [names[disorder] for disorder in order],
        functools.cache(lambda at: _instance_reference(model, order[at], learning)),
    )


def _instance_reference(model: GivenModel, disorder: int, learning: Learning) -> Reference:
    prepared = prepare_once(model.only([disorder]), 0, disorder)
    instance, record, _ = prepared
    variables = record.variables(model, disorder)
    ground = variables["ground_energy"]
    hint = "; if the log is right, give the true --ground-energy" * (not record.ground_exact)
    return Reference(
        prepared.thermometer(learning),
        variables,
        instance.n,
        instance.total(instance.aligned_energy) if model.format == "maxcut" else None,
        ground - instance.rounding / instance.n,
        f"lies below the ground state, {ground:.10g} ({ground * instance.n:.10g} in total){hint}",
    )


def limit_subject(kind: str, keys: Mapping[str, Any], learning: Learning) -> Subject:
    from gibbsga.thermometer.limits import limit_curve

    if kind not in ("chain", "sk"):
        raise InputError(f"limit = {kind!r} is not known; use 'chain' or 'sk'")
    _only(keys, "a limit", "n", "j0", "j", "couplings")
    model = read_model({"n": _ASSUMED_SPINS, **keys, "kind": kind, "gibbs": "limit"}, "learn")
    assert isinstance(model, GeneratedModel)
    curve, scale = limit_curve(kind, model.j0, model.j, model.couplings), model.energy_scale
    ground = _PARISI_ENERGY * model.j if kind == "sk" and model.j0 <= model.j else curve.energy[-1]
    reference = Reference(
        Thermometer(curve, scale, learning.t0, learning.rate),
        {"ground_energy": ground, "ground_limit": True},
        model.n if "n" in keys else None,
        None,
        # A finite instance may lie below the limit. Its ground energy scatters by under E/√n.
        ground - 3 * scale / math.sqrt(model.size.n),
        f"lies further below the ground state, {ground:.4g} per spin, than n = {model.n} allows",
    )
    coordinates = {"energy_scale": scale} | ({"n": model.size.n} if reference.n else {})
    return Subject(kind, coordinates, None, lambda _: reference)


def as_energies(run: Run, quantity: str, per_spin: bool, reference: Reference) -> Run:
    """The run with energies per spin as its values."""
    if not per_spin and reference.n is None:
        raise InputError("totals on a limit curve need the number of spins; give n")
    logged: pd.Series = run.rows["value"]
    values = logged if per_spin else logged / reference.n
    values = -values if quantity in ("fitness", "minus-cut") else values
    slack = PRINTED_DIGITS * values.abs()
    if quantity in ("cut", "minus-cut"):
        if reference.total_weight is None or reference.n is None:
            raise InputError('a cut needs its graph; give an instance in the format "maxcut"')
        values, slack = reference.total_weight / reference.n - 2 * values, 2 * slack
    if (impossible := values < reference.lowest_possible - slack).any():
        raise InputError(
            f"{place(impossible, run.source)}: the {quantity} {logged[impossible].iloc[0]:.10g} "
            f"means an energy of {values[impossible].iloc[0]:.10g} per spin, which "
            f"{reference.too_low}. Check the problem, the quantity, and whether values are per spin"
        )
    return run._replace(rows=run.rows.assign(value=values))


def doubt_sign(source: str, beta: float, scale: float, n: int | None) -> None:
    """Warn of a matched β that is negative by over three times one random configuration's."""
    if beta * scale < -3 * math.sqrt(2 / (n or _ASSUMED_SPINS)):
        _log.warning(
            "%s: the energy is higher than that of random spins, so β is negative; check the sign "
            "of the values, and the problem's format",
            source,
        )


def _only(keys: Mapping[str, Any], problem: str, *allowed: str) -> None:
    for key in keys.keys() - allowed:
        raise InputError(f"{key} does not go with {problem}, which takes {', '.join(allowed)}")
