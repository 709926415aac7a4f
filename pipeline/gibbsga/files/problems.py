"""Instance files: lists of `i j value`, whose sign and numbering the user states as a format."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gibbsga.errors import InputError
from gibbsga.files.text import COMMENT, read_text
from gibbsga.models.instance import Instance, make_instance
from gibbsga.models.sizes import MOST_SPINS

MOST_EDGES = 5_000_000

_SEPARATORS = str.maketrans(',;\t"\N{NO-BREAK SPACE}\N{MINUS SIGN}', "     -")
_COMMENT = re.compile(rf"{COMMENT}|%.*|^ *[cC] .*", re.MULTILINE)
# The data start at the first line that is mostly numbers. Above it may stand titles and headings.
_NUMBER = r"[-+]?[\d.][\d.eE+-]*"
_DATA = re.compile(
    rf"^ *({_NUMBER} +{_NUMBER}( |$)|\S+ +{_NUMBER} +{_NUMBER} *$|\d+ +\S+ +{_NUMBER} *$)", re.M
)
_VARTYPE = re.compile(r"vartype\s*[=:]\s*(spin|binary)", re.IGNORECASE)


def read_instance(path: Path, format: str, energy_scale: float | None = None) -> Instance:
    text = read_text(path, most_megabytes=200)
    try:
        return _parse(text, format, energy_scale)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str, format: str, energy_scale: float | None) -> Instance:
    header, rows = _read_rows(text)
    if format == "maxcut" and header is None:
        raise InputError(
            'a maxcut file starts with a line `n edges`; add it, or use format = "ising" '
            "with the signs changed"
        )
    n, first, second = _number_spins(rows, header, format)
    values = rows["value"].to_numpy()
    own = first == second
    if format == "maxcut" and own.any():
        raise InputError(f"line {rows.index[own][0]}: joins a vertex to itself; remove it")
    fields = np.bincount(first[own], values[own], n).astype(np.float64)
    bonds = ~own & (values != 0)
    first, second, values = first[bonds], second[bonds], values[bonds]

    offset = 0.0
    if format == "coo" and _is_binary(text):
        # x = (1 + s)/2, so a spin of +1 is x = 1.
        offset = float(values.sum() / 4 + fields.sum() / 2)
        values = values / 4
        fields = fields / 2 + np.bincount(first, values, n) + np.bincount(second, values, n)
    sign = 1 if format == "ising" else -1
    return make_instance(
        first, second, sign * values, sign * fields, offset=offset, energy_scale=energy_scale
    )


def _is_binary(text: str) -> bool:
    stated = _VARTYPE.search(text)
    if not stated:
        raise InputError(
            "does not say what its variables are; add a first line `# vartype=SPIN` or "
            "`# vartype=BINARY`"
        )
    return stated[1].lower() == "binary"


def _read_rows(text: str) -> tuple[int | None, pd.DataFrame]:
    """The header's n, if there is a header, and the rows of numbers, indexed by line."""
    text = _COMMENT.sub("", text.translate(_SEPARATORS))
    start = _DATA.search(text)
    if not start:
        raise InputError("holds no line of the form `i j value`")
    line = text.count("\n", 0, start.start()) + 1
    top, _, rest = text[start.start() :].partition("\n")
    header = _read_header(top.split(), line)
    body, line = (rest, line + 1) if header else (text[start.start() :], line)

    if crowded := re.search(r"^ *\S+ +\S+ +\S+ +\S", body, re.MULTILINE):
        raise InputError(
            f"line {line + body.count(chr(10), 0, crowded.start())}: has more than the "
            "three values `i j value`; use a decimal point, and no thousands separator"
        )
    # The leading row of names lets pandas take an empty body and short lines alike.
    cells = pd.read_csv(
        io.StringIO("i j value\n" + body),
        sep=r"\s+",
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    cells = cells.set_axis(cells.index + line).dropna(how="all")
    rows = cells.apply(pd.to_numeric, errors="coerce").astype(np.float64)
    faulty = ~np.isfinite(rows).all(axis=1) | (rows[["i", "j"]] % 1 != 0).any(axis=1)
    if faulty.any():
        shown = body.split("\n")[faulty.idxmax() - line].strip()
        raise InputError(
            f"line {faulty.idxmax()}: {shown!r:.60} is not two whole indices and a finite value"
        )
    if header and header[1] != len(rows):
        raise InputError(
            f"line {line - 1}: announces {header[1]} edges, but {len(rows)} follow; "
            "correct it, or fetch the whole file"
        )
    if not 0 < len(rows) <= MOST_EDGES:
        raise InputError(f"has {len(rows):,} edges; from 1 to {MOST_EDGES:,} can be read")
    return header[0] if header else None, rows


def _read_header(words: list[str], line: int) -> tuple[int, int] | None:
    if len(words) != 2:
        return None
    if not all(re.fullmatch(r"\d{1,18}(\.0*)?", word) for word in words):
        raise InputError(f"line {line}: a header is two whole numbers, `n edges`")
    n, edges = (int(float(word)) for word in words)
    if not 2 <= n <= MOST_SPINS or edges > MOST_EDGES:
        raise InputError(
            f"line {line}: as a header, announces {n:,} spins and {edges:,} edges; the limits are "
            f"2 to {MOST_SPINS:,} spins and {MOST_EDGES:,} edges"
        )
    return n, edges


def _number_spins(
    rows: pd.DataFrame, n: int | None, format: str
) -> tuple[int, NDArray[np.int64], NDArray[np.int64]]:
    """The number of spins, and each row's two spins counted from 0."""
    indices = rows[["i", "j"]].to_numpy()
    base = {"maxcut": 1, "coo": 0, "ising": int(indices.min() > 0)}[format]
    last = base + (n or MOST_SPINS) - 1
    outside = ((indices < base) | (indices > last)).any(axis=1)
    if outside.any():
        raise InputError(f"line {rows.index[outside][0]}: an index is outside {base} to {last}")
    low, high = np.sort(indices.astype(np.int64) - base, axis=1).T
    pairs = pd.Series(low * MOST_SPINS + high, rows.index)
    repeated = pairs[pairs.duplicated()]
    if len(repeated):
        lines = pairs.index[pairs == repeated.iloc[0]]
        raise InputError(f"line {lines[1]}: repeats the pair of line {lines[0]}; give each once")
    return n or max(int(high.max()) + 1, 2), low, high
