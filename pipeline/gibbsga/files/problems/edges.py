"""Lists of edges `i j value`, where the value and the header may be left out."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.files.formats import Layout
from gibbsga.files.problems.entries import AmbiguityError, Declaration, Entries, check_size
from gibbsga.files.problems.numbers import Numbers
from gibbsga.files.text import naming
from gibbsga.models.sizes import MOST_SPINS

_MOST_PROBLEMS = 10_000
_LARGEST_LABEL = 10**15  # a float holds every whole number up to here
_VALUE_NAME = re.compile(r"w|weights?|val(ue)?s?|bias(es)?|couplings?|[jqw]_?ij", re.IGNORECASE)
_INDEX_NAME = re.compile(
    r"[ijuv]|source|target|from|to|row|col|(node|spin|vertex).*", re.IGNORECASE
)
_UNNAMED_COLUMNS = re.compile(r'"?0"?[,;]"?1"?[,;]"?2"?\s*')
_QUBO_HEADER = re.compile(r"^[^\w\n]*+p\W+qubo\b(.*)", re.IGNORECASE | re.MULTILINE)


def edge_lists(
    numbers: Numbers, layout: Layout | None, declaration: Declaration | None
) -> Iterator[Entries]:
    """The file's one problem, or each of those that its first line counts, as in OR-Library."""
    numbers = _in_column_order(numbers)
    if found := _QUBO_HEADER.search(numbers.title):
        counts = re.findall(r"\w+", found[1])[1:]
        if len(counts) != 3 or not all(re.fullmatch("[0-9]{1,18}", count) for count in counts):
            raise InputError("its header must be `p qubo topology n diagonals couplers`")
        size, diagonals, couplers = map(int, counts)
        yield counted_edges(numbers, "`p qubo`", size, diagonals + couplers, declaration)
    elif _has_header(numbers, layout):
        for block in _blocks(numbers):
            header, n, edges = f"line {block.lines[0]}", block.top[0], block.top[-1]
            if layout == "both-ways" and 2 * edges == len(block) - 1:
                edges *= 2
            yield counted_edges(block.rows(1), header, n, edges, declaration)
    else:
        numbers.check_heading()
        if layout is None and not numbers.heading and _UNNAMED_COLUMNS.fullmatch(numbers.opening):
            raise AmbiguityError(
                f"line {numbers.lines[0]}: could be pandas' heading for columns without names; "
                'delete it if so, or set layout = "edges" if it is an edge'
            )
        yield _edges(numbers, None, declaration)


def counted_edges(
    numbers: Numbers, header: str, n: float, edges: float, declaration: Declaration | None
) -> Entries:
    """The edges below a header, which must tell the truth."""
    if n % 1 or edges % 1:
        raise InputError(f"{header}: a header is two whole numbers, `n edges`")
    with naming(f"{header}: as a header"):
        check_size(n, edges)
    if edges != len(numbers):
        raise InputError(
            f"{header}: announces {edges:.0f} edges, but {len(numbers)} follow; "
            "correct it, or fetch the whole file"
        )
    if not edges:
        raise InputError("has 0 edges, so there is no energy to measure")
    return _edges(numbers, int(n), declaration)


def _in_column_order(numbers: Numbers) -> Numbers:
    """With the value last, where a heading such as `weight,source,target` has it elsewhere."""
    names = re.findall(r"\w+", numbers.heading)
    ends = [at for at, name in enumerate(names) if _INDEX_NAME.fullmatch(name)]
    value = [at for at, name in enumerate(names) if _VALUE_NAME.fullmatch(name)]
    if (len(names), len(ends), len(value)) != (3, 2, 1):
        return numbers
    if value == [2]:  # a header `n edges` may stand below the heading
        if (numbers.widths < 3).all() and len(numbers) > 1:
            raise InputError(
                f"its column {names[2]!r:.60} is empty; fill it, or remove it for weights of 1"
            )
        return numbers
    table = numbers.table(3, f"its heading {' '.join(names)!r:.60}")
    return dataclasses.replace(numbers, values=table[:, ends + value].ravel())


def _has_header(numbers: Numbers, layout: Layout | None) -> bool:
    top, rest = numbers.top, numbers.rows(1)
    if len(top) == 2 and (layout == "header" or not len(rest) or (rest.widths == 3).any()):
        return True
    if layout == "header":
        if len(top) == 3 and top[0] == top[1]:
            return True
        raise InputError(f"line {numbers.lines[0]}: a header is `n edges` or `n n edges`")
    if layout == "edges" or not len(rest) or len(top) > 3 or (rest.widths != len(top)).any():
        return False

    # The first line is as long as the others. If it is a header, its n covers their indices.
    n, second, last = top[0], top[1], top[-1]
    indices = rest.values.reshape(-1, len(top))[:, :2]
    if n < max(indices.max() + (indices.min() == 0), 2):
        return False
    if len(top) == 2 and layout == "both-ways":
        return len(numbers) % 2 == 1
    if len(top) == 2 and n <= second == len(rest):
        return True
    if len(top) == 3 and not (n == second and last == len(rest)) and not n < second == len(rest):
        return False
    raise AmbiguityError(
        f"line {numbers.lines[0]}: could be a header, as no index below exceeds {n:.0f}; set "
        'layout = "header" if it is one, or layout = "edges" if it is an edge or a field'
        + ', or layout = "matrix" if it is a row'
        * (len(numbers) == len(top))
    )


def _blocks(numbers: Numbers) -> Iterator[Numbers]:
    """Each header with its edges. A lone number above the first says how many there are."""
    stated = re.fullmatch(r"\W*([0-9]{1,9})\W*", numbers.heading)
    count, rest, spins = int(stated[1]) if stated else 1, numbers, 0.0
    for held in range(1, count + 1):
        spins, end = spins + rest.top[0], int(rest.top[-1]) + 1
        if held > 1 and (spins > MOST_SPINS or count > _MOST_PROBLEMS):
            raise InputError(
                f"holds over {_MOST_PROBLEMS:,} problems, or over {MOST_SPINS:,} spins; split it"
            )
        if held == count or not 0 < end < len(rest) or rest.widths[end] != 2:
            if 1 < held < count and end == len(rest):
                raise InputError(f"announces {count} problems, but holds {held}; fetch all of it")
            break
        yield rest.rows(0, end)
        rest = rest.rows(end)
    yield rest


def _edges(numbers: Numbers, n: int | None, declaration: Declaration | None) -> Entries:
    numbers.refuse(
        numbers.widths > 3,
        "has more than the three values `i j value`, and the file is no square matrix. A matrix "
        "has a number in every cell and no row or column names, a number has a decimal point and "
        "no thousands separator, and terms of three or more spins are not read",
    )
    weighted = bool((numbers.widths == 3).any())
    table = numbers.table(3, "`i j value`") if weighted else numbers.table(2, "`i j`")
    indices = table[:, :2]
    numbers.refuse(indices != np.rint(indices), "i and j are not whole numbers")
    labels = _labels(numbers, indices, n, declaration)
    sorted_labels = np.asarray(labels, np.float64)
    first, second = (np.searchsorted(sorted_labels, ends).astype(np.int32) for ends in indices.T)
    values = table[:, 2].copy() if weighted else np.ones(len(table))
    return Entries(labels, first, second, values, False, weighted, numbers.lines, declaration)


def _labels(
    numbers: Numbers, indices: Floats, n: int | None, declaration: Declaration | None
) -> Sequence[int]:
    """Those that the header counts, or else those that occur."""
    if n is None:
        counted = range(_LARGEST_LABEL + 1)
    else:
        # The formats that declare themselves count from 0.
        base = int(indices.max() >= n or not declaration) if indices.min() > 0 else 0
        counted = range(base, base + n)
    numbers.refuse(
        (indices < counted[0]) | (indices > counted[-1]),
        f"an index is outside {counted[0]} to {counted[-1]:,}"
        + (", the spins that the header counts" if n else ""),
    )
    if n:
        return counted
    occurring = np.union1d(*(pd.unique(ends) for ends in indices.T)).astype(np.int64)
    check_size(len(occurring), len(numbers))
    return occurring.tolist()
