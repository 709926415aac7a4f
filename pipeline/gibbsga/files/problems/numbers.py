"""The numbers of a text file, line by line, without its titles, comments and separators."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.files.problems.entries import MOST_DENSE_SPINS, Positions
from gibbsga.files.text import COMMENT, as_text
from gibbsga.models.sizes import MOST_EDGES

# Text is read in blocks of about this many characters, which is also the longest line.
_BLOCK = 2**20
_MOST_LINES = 4 * MOST_EDGES

_SEPARATORS = str.maketrans(',;\t\f"\N{NO-BREAK SPACE}\N{MINUS SIGN}', "      -")
_COMMENT = re.compile(rf'{COMMENT}|%.*|^[ \t"]*+[cC][ \t,;].*', re.MULTILINE)
# The data start at the first line that is mostly numbers. Above it may stand titles and headings.
_NUMBER = r"[-+]?[\d.][\d.eE+-]*+"
_DATA = re.compile(
    rf"^ *+({_NUMBER} +{_NUMBER}( |$)|\S++ +{_NUMBER} +{_NUMBER} *$|\d++ +\S++ +{_NUMBER} *$)", re.M
)
# Commas may separate values, but not after something else has separated those of the same line.
_COMMA_IN_NUMBER = re.compile(r'(?:\d[ \t;]++|[ \t,;]")[-+−]?[\d.]++,\d')
# Spreadsheets that separate cells by semicolons write 1200 as 1.200.
_GROUPED = re.compile(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?![\deE])")
_WHOLE_CELL = re.compile(r';[^;\n]++;[ "+-]*+\d++[ ";]*+$', re.MULTILINE)
# How networkx's write_edgelist gives a weight, or none.
_ATTRIBUTES = re.compile(r"\{(?:'weight': (?:np\.\w+\()?([^,(){}\s]++)\)?)?\}")


@dataclass(frozen=True, eq=False)
class Numbers:
    """A row for each line that holds numbers."""

    title: str  # all that stands above the first row, without its comments
    values: Floats  # of all rows, one after another
    widths: Positions
    lines: Positions
    opening: str  # the file's first row, as it is written

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def top(self) -> list[float]:
        return self.values[: self.widths[0]].tolist()

    @property
    def heading(self) -> str:
        """The last line of the title that says anything."""
        return next(filter(re.compile(r"\w").search, reversed(self.title.split("\n"))), "")

    def check_heading(self) -> None:
        """Where no header counts the rows, nothing else would notice one lost or shifted."""
        heading, width = self.heading.replace('"', "").rstrip(",;\t "), self.widths[-1]
        cells = re.split("[,;\t]", heading) if re.search("[,;\t]", heading) else heading.split()
        if len(cells) != width:
            return
        if not cells[0].strip():
            raise InputError("its first column has no name; if that numbers the rows, leave it out")
        if pd.to_numeric(pd.Series(cells), errors="coerce").count() >= max(width - 1, 1):
            raise InputError(
                f"{heading!r:.60}, above line {self.lines[0]}, is not all finite numbers; "
                "correct it, or start it with # if it is a title"
            )

    def rows(self, start: int, stop: int | None = None) -> Numbers:
        widths, begin = self.widths[start:stop], self.widths[:start].sum()
        values = self.values[begin : None if stop is None else begin + widths.sum()]
        return replace(self, values=values, widths=widths, lines=self.lines[start:stop])

    def table(self, width: int, form: str) -> Floats:
        """The rows, which must all be `width` long, as `form` tells the user."""
        self.refuse(self.widths != width, f"does not have the {width} values of {form}")
        return self.values.reshape(-1, width)

    def refuse(self, faulty: NDArray[np.bool_], complaint: str) -> None:
        """Complain of the first row that is faulty, or that has a faulty value."""
        if faulty.any():
            row = np.unravel_index(faulty.argmax(), faulty.shape)[0]
            raise InputError(f"line {self.lines[row]}: {complaint}")


def read_numbers(contents: bytes) -> Numbers:
    title = opening = ""
    values, widths, lines = [], [], []
    rows = count = 0
    for line, block in _blocks(contents):
        plain = block.translate(_SEPARATORS)
        if not rows:
            start = found.start() if (found := _DATA.search(plain)) else len(block)
            title = (title + block[:start])[-_BLOCK:]
            line, block, plain = line + block.count("\n", 0, start), block[start:], plain[start:]
            opening = block.partition("\n")[0]
        _check_separators(block, line, is_first=not rows)
        if plain.strip():
            numbers, counts = _parse(plain, line)
            values.append(numbers)
            widths.append(counts[counts > 0])
            lines.append(line + np.flatnonzero(counts).astype(np.int32))
            rows, count = rows + len(widths[-1]), count + len(numbers)
        if rows > MOST_EDGES + 1 or count > MOST_DENSE_SPINS**2:
            raise InputError(
                f"is too long; the limits are {MOST_EDGES:,} edges, and {MOST_DENSE_SPINS:,} rows "
                "of a dense matrix"
            )
    if not rows:
        raise InputError(
            "holds no line of the form `i j value`, and no matrix; i and j are whole numbers"
        )
    return Numbers(
        title, np.concatenate(values), np.concatenate(widths), np.concatenate(lines), opening
    )


def _blocks(contents: bytes) -> Iterator[tuple[int, str]]:
    """Whole lines without their comments, and the number of the first."""
    text, line = as_text(contents), 1
    while block := text.read(_BLOCK):
        rest = text.readline(_BLOCK)
        block += rest
        lines = block.count("\n")
        if "\0" in block:
            raise UnicodeError
        if len(rest) == _BLOCK or line + lines > _MOST_LINES:
            raise InputError(
                f"is too long; the limits are {_MOST_LINES:,} lines of {_BLOCK:,} characters"
            )
        if any(mark in block for mark in "#%cC"):
            block = _COMMENT.sub("", block)
        yield line, _ATTRIBUTES.sub(lambda found: found[1] or "1", block)
        line += lines


def _check_separators(block: str, line: int, is_first: bool) -> None:
    found = _COMMA_IN_NUMBER.search(block) if "," in block else None
    complaint = "has a comma in a number; use a decimal point, and no thousands separator"
    if not found and is_first and _WHOLE_CELL.search(block) and "." not in _GROUPED.sub("", block):
        found = _GROUPED.search(block)
        complaint = (
            "between semicolons, its point could mark thousands or decimals; write thousands "
            "without it, or separate the values by commas"
        )
    if found:
        raise InputError(f"line {line + block.count(chr(10), 0, found.start())}: {complaint}")


def _parse(plain: str, line: int) -> tuple[Floats, Positions]:
    """The numbers of some lines, and how many each line holds."""
    characters = np.frombuffer(f"\n{plain}\n".encode(), np.uint8)
    breaks = characters == ord("\n")
    blank = breaks | (characters == ord(" "))
    starts = np.flatnonzero(blank[:-1] & ~blank[1:])
    ends = np.searchsorted(starts, np.flatnonzero(breaks))
    # In one column, pandas neither pads short lines nor cuts long ones.
    column = io.BytesIO(np.where(blank, np.uint8(ord("\n")), characters).tobytes())
    words = pd.read_csv(column, header=None, na_filter=False, low_memory=False)[0]
    if words.dtype.kind not in "iuf":
        words = pd.to_numeric(words.astype(str), errors="coerce")
    numbers = words.to_numpy(np.float64)
    if not (finite := np.isfinite(numbers)).all():
        row = int(np.searchsorted(ends, finite.argmin(), side="right")) - 1
        shown = " ".join(plain.split("\n")[row].split())
        remedy = (
            "write the graph with networkx's write_weighted_edgelist"
            if "{" in shown
            else "a header is `n edges` and an edge is `i j value`, with no other words"
        )
        raise InputError(f"line {line + row}: {shown!r:.60} is not all finite numbers; {remedy}")
    return numbers, np.diff(ends).astype(np.int32)
