"""Which of the user's instances each row of the logs is about."""

import itertools
import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gibbsga.errors import InputError
from gibbsga.files.logs.sources import Log


def by_column(cells: pd.Series, instances: Sequence[str] | None, source: str) -> NDArray[np.intp]:
    """From a column that holds the instances' names, or numbers that ascend in their order."""
    codes, values = pd.factorize(cells, sort=cells.dtype != object)
    if codes.min() < 0:
        raise InputError(f"{source}: the column {cells.name!r} is empty in some rows; fill it in")
    if instances is None:
        return codes
    if cells.dtype != object and len(values) == len(instances):
        return codes
    named = [_named_in(str(value), instances) for value in values]
    if cells.dtype == object and None not in named and len(set(named)) == len(named):
        return np.array(named)[codes]
    raise InputError(
        f"{source}: the column {cells.name!r} has {len(values)} instances, "
        f"{', '.join(map(str, values)):.100}, which do not match the {len(instances)} given; give "
        "one for each, and in the column either their files' names or numbers in their order"
    )


def by_log(logs: Sequence[Log], instances: Sequence[str] | None) -> NDArray[np.intp]:
    """For each log, the instance whose name is part of its own, or else the one in its place."""
    if instances is None or len(instances) == 1:
        return np.zeros(len(logs), np.intp)
    named = [None if log.in_memory else _named_in(log.source, instances) for log in logs]
    if None not in named:
        return np.array(named)
    places = np.array([log.position for log in logs])
    if places[-1] + 1 != len(instances):
        raise InputError(
            f"there are {len(instances)} instances, and the logs number {places[-1] + 1}; give a "
            "log for each in the same order, put the instance's name in each log's file name, or "
            "name the column that holds it with --instance-column"
        )
    # A shell puts run10 before run2, and a pattern of instances puts graph2 before graph10.
    ours, theirs = _numbers_in([log.source for log in logs]), _numbers_in(instances)
    misnamed = any(at not in (None, place) for at, place in zip(named, places, strict=True))
    if misnamed or (ours != theirs and sorted(ours) == sorted(theirs)):
        raise InputError(
            "by their names, the logs are in another order than the instances; list both in one "
            "order, or put the instance's name in each log's file name"
        )
    return places


def _named_in(text: str, instances: Sequence[str]) -> int | None:
    """The one instance with the longest name, with or without its ending, that stands in `text`."""
    lengths = [
        max(
            len(name) * bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text, re.I))
            for name in (path.as_posix(), path.name, re.sub(r"(\.[a-zA-Z]+)+$", "", path.name))
        )
        for path in map(PurePath, instances)
    ]
    longest = max(lengths)
    return lengths.index(longest) if longest and lengths.count(longest) == 1 else None


def _numbers_in(names: Sequence[str]) -> list[tuple[int, ...]]:
    """The numbers that tell names apart."""
    places = itertools.zip_longest(*(re.findall(r"[1-9]\d*", name) for name in names), fillvalue=0)
    return list(zip(*(map(int, place) for place in places if len(set(place)) > 1), strict=True))
