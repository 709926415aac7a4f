"""From the logs' rows to runs: which optimiser made each row, on which instance, in which run."""

import itertools
import logging
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from gibbsga.errors import InputError
from gibbsga.files.logs import columns as names
from gibbsga.files.logs import pairing
from gibbsga.files.logs.columns import Role, place
from gibbsga.files.logs.sources import Layout, Log, logs_in

_log = logging.getLogger("gibbsga")

LAST_GENERATION = 10**15  # a float holds every whole number up to it
_MOST_FOUND_OPTIMISERS = 20

# The columns that are added to a log's own, whose names are all in lower case.
_ADDED = _LOG, _RESTART, _INSTANCE, _GENERATION, _VALUE = "Log", "Restart", "Instance", "T", "Value"


class Run(NamedTuple):
    source: str
    optimiser: str  # empty if the logs name none
    instance: int
    rows: pd.DataFrame  # `generation`, counted from 0, and `value`, under the log's own index


def read_runs(log: Any, layout: Layout, instances: Sequence[str] | None) -> list[Run]:
    """The runs in logs of these instances, or of any number if there are none to match."""
    logs = list(logs_in(log, layout))
    rows = pd.concat(
        [_checked(log, layout).assign(Log=number) for number, log in enumerate(logs)],
        ignore_index=True,
    )
    keys = _named_keys(rows, layout, logs[0].source)
    keys["instance"] = [name for name in keys["instance"] if rows[name].nunique() > 1][:1]
    if keys["instance"]:
        rows[_INSTANCE] = pairing.by_column(rows[keys["instance"][0]], instances, logs[0].source)
    else:
        rows[_INSTANCE] = pairing.by_log(logs, instances)[rows[_LOG]]
    others = rows.columns.difference([*_ADDED, *itertools.chain(*keys.values())], sort=False)
    keys["run"] += [_LOG, _RESTART]
    # Text first: it names an optimiser better than the settings that go with it.
    for name in sorted(
        others, key=lambda name: (rows[name].dtype != object, _is_whole(rows[name]))
    ):
        if _is_new_label(rows, name, keys, logs[0].source):
            _log.warning(
                "%s tells series apart, so each of its values gets a row; to average over them, "
                "add --run-column %s",
                *[name] * 2,
            )
            keys["optimiser"].append(name)
    starts = np.cumsum([0, *(len(log.table) for log in logs)])
    runs = []
    for _, part in rows.groupby(_groups(rows, [*keys["optimiser"], _INSTANCE, *keys["run"]])):
        number = part[_LOG].iloc[0]
        index = logs[number].table.index[part.index - starts[number]]
        runs.append(_run(part.set_axis(index), keys, logs[number].source))
    sizes = [run.rows.groupby("generation").size().median() for run in runs]
    if max(sizes) >= 2 and not any(rows[name].nunique() > 1 for name in keys["member"]):
        _log.warning(
            "%s: the %d rows of a generation are read as the members of one population; if they "
            "are runs or optimisers, add a column that tells them apart",
            runs[np.argmax(sizes)].source,
            max(sizes),
        )
    return runs


def _checked(log: Log, layout: Layout) -> pd.DataFrame:
    """The generation and the value as numbers, beside the columns that might be labels."""
    table, source = log.table.rename(columns=names.plain), log.source
    if not (layout.columns.value or names.matches(table, [names.UNNAMED])):
        raise InputError(f"{source}: name its values with --column, one of {list(table)!s:.300}")
    value = names.find(table, [layout.columns.value or names.UNNAMED], source)
    counter = names.find(table, layout.columns.generation_names, source)
    if table.empty:
        raise InputError(f"{source}: has no rows")
    generation = names.numbers(table, counter, source, layout.decimal)
    first = layout.counted_from
    if first is None:
        first = int(counter in names.COUNTED_FROM_ONE and generation.min() > 0)
    if (faulty := (generation % 1 != 0) | ~generation.between(first, LAST_GENERATION)).any():
        raise InputError(
            f"{place(faulty, source)}: {counter} is not a whole number from {first} to 10^15"
        )
    steps = (generation.to_numpy() - first).astype(np.int64)

    # A heading that recurs begins a new run, unless the generations just go on under it.
    below = [] if log.in_memory else table.index.searchsorted(log.table.attrs.get("headings", []))
    restarts = np.isin(np.arange(len(table)), below) & (steps == steps.min())
    restarts[1:] &= steps[1:] < steps[:-1]
    labels = {
        name: cells.to_numpy() if pd.api.types.is_numeric_dtype(cells) else _stripped(cells)
        for name, cells in table.items()
        if name not in (value, counter) and isinstance(cells.iloc[0], Hashable)
    }
    values = names.numbers(table, value, source, layout.decimal).to_numpy()
    return pd.DataFrame(labels | {_RESTART: restarts.cumsum(), _GENERATION: steps, _VALUE: values})


def _stripped(cells: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(cells)
    plain = [unicodedata.normalize("NFC", str(text).strip()) for text in texts]
    return pd.Series(np.array([*plain, None])[codes], dtype=object)


def _named_keys(rows: pd.DataFrame, layout: Layout, source: str) -> dict[Role, list[str]]:
    """The columns of each role: those that the user names, and those with a usual name."""
    own = rows.columns.difference(_ADDED, sort=False)
    roles = {name: names.usual_role(name) for name in own}
    for role, given in layout.columns.labels.items():
        roles |= {names.find(pd.DataFrame(columns=own), [name], source): role for name in given}
    every: Sequence[Role] = "optimiser", "instance", "run", "member"
    return {role: [name for name in roles if roles[name] == role] for role in every}


def _groups(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    return rows.groupby(keys, sort=False, dropna=False).ngroup()


def _is_whole(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" and bool((cells.dropna() % 1 == 0).all())


def _is_new_label(rows: pd.DataFrame, name: str, keys: dict[Role, list[str]], source: str) -> bool:
    """Whether a column tells apart series that `keys` would average. If in doubt, it asks."""
    cells, ensemble = rows[name], [*keys["optimiser"], _INSTANCE]
    if (count := cells.nunique(dropna=False)) == 1:
        return False
    run = _groups(rows, [*ensemble, *keys["run"]])
    if cells.groupby(run).nunique(dropna=False).max() == 1:
        found = cells.groupby(_groups(rows, ensemble)).nunique(dropna=False).max() > 1
        sure = True
    else:
        sizes = _side_by_side(cells, run, rows[_GENERATION])
        found = sizes == "steady" or (sizes == "changing" and cells.dtype == object)
        sure = sizes == "steady" and not _is_whole(cells)  # members and runs are numbered too
    if found and not (sure and count <= _MOST_FOUND_OPTIMISERS):
        raise InputError(
            f"{source}: the column {name!r:.40} tells {count:,} series apart; name it with "
            "--member-column if they make up one population, with --run-column if they are "
            "repeats to average, or with --optimiser-column for a row each"
        )
    return bool(found)


def _side_by_side(
    cells: pd.Series, run: pd.Series, generation: pd.Series
) -> Literal["steady", "changing"] | None:
    """If each value marks a series that runs beside the others: how their numbers of rows behave.

    A column of measurements is no such label, as its values come and go.
    """
    rows = pd.DataFrame({"run": run, "label": pd.factorize(cells)[0], "t": generation})
    spans = rows.groupby(["run", "label"])["t"].agg(["min", "max"]).groupby("run")
    if (spans["min"].max() > spans["max"].min()).any():
        return None
    sizes = rows.groupby(["run", "label", "t"]).size()
    if len(sizes) == rows.groupby(["run", "t"]).ngroups:
        return None
    return "steady" if sizes.groupby(["run", "label"]).nunique().max() == 1 else "changing"


def _run(rows: pd.DataFrame, keys: dict[Role, list[str]], source: str) -> Run:
    generation = rows[_GENERATION]
    if generation.nunique() < 2:
        told = ", ".join(keys["optimiser"] + keys["run"][:-2])
        raise InputError(
            f"{place(generation >= 0, source)}: begins a run of one generation, and a run needs two"
            + f"; runs are told apart by {told}" * bool(told)
        )
    returns = (generation.diff() != 0) & generation.duplicated()
    if returns.any() and not (keys["member"] and _goes_member_by_member(rows, keys["member"])):
        raise InputError(
            f"{place(returns, source)}: the generation comes round again; name the column that "
            "tells runs apart with --run-column, or sort the rows by generation"
        )
    label = {name: rows[name].iloc[0] for name in keys["optimiser"]}
    optimiser = ", ".join(
        cell if isinstance(cell, str) else f"{name}={cell:.15g}"
        for name, cell in label.items()
        if pd.notna(cell)
    )
    values = pd.DataFrame({"generation": generation, "value": rows[_VALUE]})
    return Run(source, optimiser, int(rows[_INSTANCE].iloc[0]), values)


def _goes_member_by_member(rows: pd.DataFrame, member: list[str]) -> bool:
    starts = rows.groupby(member)[_GENERATION].min()
    return starts.nunique() == 1 and not rows.duplicated([*member, _GENERATION]).any()
