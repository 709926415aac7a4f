"""The thermometer, applied to another optimiser's log."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from gibbsga.analysis import tables
from gibbsga.analysis.cooling import Window
from gibbsga.analysis.summary import CURVES, reduce
from gibbsga.api import results
from gibbsga.errors import InputError
from gibbsga.execution import tasks
from gibbsga.files.logs import Columns, place, read_log, tidy_log
from gibbsga.files.settings import check
from gibbsga.generations import recorded_generations
from gibbsga.physics.curve import Curve, Floats, matched_beta
from gibbsga.physics.learner import Learner
from gibbsga.store import folder as folders
from gibbsga.sweep.definition import Learning
from gibbsga.sweep.reading import read_model

_log = logging.getLogger("gibbsga")

Log: TypeAlias = (
    str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str]] | ArrayLike
)

_BLOCK = 2**16
_PRINTED_DIGITS = 1e-6  # logs round their numbers, and some optimisers work in float32
_PARISI_ENERGY = -0.76317


class _Gauge(NamedTuple):
    """What a log is read against. Energies are per spin."""

    curve: Curve
    energy_scale: float
    variables: dict[str, Any]  # those of the instance
    n: int | None
    total_weight: float | None  # of a MaxCut instance
    lowest_possible: float
    too_low: str


def learn(
    log: Log,
    *,
    quantity: str,
    per_spin: bool,
    column: str = "value",
    generation_column: str | None = None,
    run_column: str | None = None,
    generations: ArrayLike | None = None,
    counted_from: int = 0,
    decimal: str = ".",
    instance: str | os.PathLike[str] | None = None,
    limit: str | None = None,
    t0: float = 10.0,
    rate: float = 1.0,
    window: Window | None = None,
    **model: Any,
) -> xr.Dataset:
    """Learned and matched temperature, residual energy and ξ from a log, as `reduce` gives them.

    `log` is a file, several files, a DataFrame, or an array of mean values of shape (generation,)
    or (run, generation), taken at `generations` (0, 1, 2, … by default). In a table, the rows of
    one generation are averaged. `quantity` is "energy", "fitness" (−energy) or "cut".
    `counted_from` is the number that the log gives the random first population.

    Name the problem by `instance`, a file, with `format` and if wanted `ground_energy`,
    `energy_scale` and `effort`. Or name it by `limit`, "chain" or "sk", with `j0`, `j` and, for
    totals, `n`.
    """
    if quantity not in ("energy", "fitness", "cut"):
        raise InputError(f"quantity = {quantity!r} is not known; use 'energy', 'fitness' or 'cut'")
    if (instance is None) == (limit is None):
        raise InputError("name the problem with one of instance and limit")
    learning = check(Learning, {"t0": t0, "rate": rate}, "learn")
    columns = Columns(column, generation_column, run_column)
    logs = [
        (source, tidy_log(table, columns, source))
        for source, table in _tables(log, columns, generations, decimal)
    ]
    gauge = _limit_gauge(limit, model) if limit else _instance_gauge(instance, model)
    histories = [
        history
        for source, tidy in logs
        for history in _histories(
            _as_energies(tidy, source, quantity, per_spin, gauge), counted_from, source
        )
    ]
    name = limit or Path(str(instance)).name
    summary = reduce(_as_runs(histories, gauge, learning).expand_dims(model=[name]), window)
    return summary.assign(ground=("model", ["limit"])) if limit else summary


def learn_into(folder: Path, logs: Sequence[Path], choices: Mapping[str, Any]) -> xr.Dataset:
    """`learn`, with its tables and figures written to a folder."""
    from gibbsga.analysis.figures import canvas, curves

    folders.check_ownership(folder, "learn")
    summary = learn(logs, **choices)
    with folders.claimed(folder, "learn"), canvas.house_style():
        results.write_summary_files(folder, summary)
        measured = [name for name in CURVES if summary[name].notnull().any()]
        folders.write_text(folder / "curves.csv", tables.as_csv(tables.table(summary, measured)))
        for kind in (curves.TEMPERATURE, curves.LOCAL_EXPONENT, curves.RESIDUAL):
            results.write_figures(folder / "figures", curves.draw_curves(summary, kind))
    return summary


def _tables(
    log: Any, columns: Columns, generations: ArrayLike | None, decimal: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(log, str | os.PathLike):
        log = [log]
    if isinstance(log, pd.DataFrame):
        yield "log", log.reset_index() if any(log.index.names) else log
    elif all(isinstance(path, str | os.PathLike) for path in log) and len(log):
        yield from ((str(path), read_log(Path(path), columns, decimal)) for path in log)
    else:
        values = np.atleast_2d(np.asarray(log))
        steps = np.arange(values.shape[-1]) if generations is None else np.asarray(generations)
        if values.ndim != 2 or steps.shape != values.shape[1:]:
            raise InputError(
                f"an array of shape {values.shape} is not (run, generation) for "
                f"{steps.size} generations"
            )
        for run, history in enumerate(values):
            yield f"run {run}", pd.DataFrame({"generation": steps, columns.value: history})


def _instance_gauge(path: Any, keys: Mapping[str, Any]) -> _Gauge:
    model = read_model({"kind": "file", "path": path, **keys}, "learn")
    [record] = tasks.survey_instances(model, 0, [0], lambda: None)
    instance = model.instance(0, 0)
    variables = {name: record[name] for name in ("ground_exact", "search_agreed", "curve_beta_max")}
    variables |= model.ground(record["best_energy"], record["ground_exact"])
    ground = variables["ground_energy"]
    hint = "; if the log is right, give the true --ground-energy" * (not record["ground_exact"])
    return _Gauge(
        tasks.gibbs_curve(model, instance, record),
        instance.energy_scale,
        variables,
        instance.n,
        instance.total(instance.aligned_energy)
        if model.kind == "file" and model.format == "maxcut"
        else None,
        ground - _PRINTED_DIGITS * abs(ground) - instance.rounding / instance.n,
        f"lies below the ground state, {ground * instance.n:.10g} in total{hint}",
    )


def _limit_gauge(kind: str, keys: Mapping[str, Any]) -> _Gauge:
    from gibbsga.physics.limits import limit_curve

    if kind not in ("chain", "sk"):
        raise InputError(f"limit = {kind!r} is not known; use 'chain' or 'sk'")
    # The size matters only for turning totals into energies per spin.
    model = read_model({"n": 2, **keys, "kind": kind, "gibbs": "limit"}, "learn")
    assert model.kind != "file"
    curve = limit_curve(kind, model.j0, model.j, model.couplings)
    ground = _PARISI_ENERGY * model.j if kind == "sk" and model.j0 <= model.j else curve.energy[-1]
    variables = {"ground_energy": ground}
    # A finite instance may lie somewhat below the limit, but not by half.
    too_low = f"lies far below the ground state, {ground:.4g} per spin"
    return _Gauge(curve, model.energy_scale, variables, keys.get("n"), None, 1.5 * ground, too_low)


def _as_energies(
    log: pd.DataFrame, source: str, quantity: str, per_spin: bool, gauge: _Gauge
) -> pd.DataFrame:
    if not per_spin and gauge.n is None:
        raise InputError("totals on a limit curve need the number of spins; give n")
    values = log["value"] if per_spin else log["value"] / gauge.n
    if quantity == "cut":
        if gauge.total_weight is None or gauge.n is None:
            raise InputError('a cut needs its graph; give an instance in the format "maxcut"')
        values = gauge.total_weight / gauge.n - 2 * values
    energies = -values if quantity == "fitness" else values
    if (impossible := energies < gauge.lowest_possible).any():
        raise InputError(
            f"{place(impossible, source)}: the {quantity} {log['value'][impossible].iloc[0]:.10g} "
            f"{gauge.too_low}. Check the quantity, the format, and whether values are per spin"
        )
    return log.assign(value=energies)


def _histories(log: pd.DataFrame, counted_from: int, source: str) -> Iterator[pd.Series]:
    """Each run's mean energy, indexed by generation."""
    for _, rows in log.groupby("run"):
        history = rows.groupby(rows["generation"] - counted_from)["value"].mean()
        if history.index[0] < 0 or len(history) < 2:
            raise InputError(
                f"{source}: a run needs two generations or more, from {counted_from} on"
            )
        yield history


def _as_runs(histories: list[pd.Series], gauge: _Gauge, learning: Learning) -> xr.Dataset:
    """Runs as a sweep stores them, over the generations that all the logs cover."""
    first, last = max(run.index[0] for run in histories), min(run.index[-1] for run in histories)
    if first > last:
        raise InputError("the runs have no generation in common; learn from them one by one")
    if any(run.index[-1] > last for run in histories):
        _log.warning("the runs differ in length; all are cut at generation %d", last)
    recorded = recorded_generations(last)
    recorded = recorded[recorded >= first]
    learner = Learner(gauge.curve, learning.t0, learning.rate, gauge.energy_scale)
    random_energy = np.interp(0, gauge.curve.beta, gauge.curve.energy)

    def follow(history: pd.Series) -> tuple[Floats, Floats]:
        if history.index[0] > 0:  # the first population is random, whether it was logged or not
            history = pd.concat([pd.Series([random_energy]), history])
        known = history.index.to_numpy(np.float64), history.to_numpy()
        blocks = (
            np.arange(start, min(start + _BLOCK, last + 1)) for start in range(0, last + 1, _BLOCK)
        )
        beta = learner.follow((np.interp(block, *known) for block in blocks), recorded)
        return np.interp(recorded, *known), beta

    energy, beta = np.swapaxes([follow(history) for history in histories], 0, 1)
    curves = {
        "energy_mean": energy,
        "beta": beta,
        "beta_matched": matched_beta(gauge.curve, energy)[0],
    }
    variables = {name: (("seed", "generation"), values) for name, values in curves.items()}
    return xr.Dataset(variables | gauge.variables, {"generation": recorded})
