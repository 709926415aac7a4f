"""The table in a log file, as DEAP, pymoo, IOHprofiler, a spreadsheet or a plain loop wrote it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gibbsga.errors import InputError
from gibbsga.files.logs.columns import UNNAMED, Columns, matches, plain
from gibbsga.files.text import COMMENT, read_text

_MOST_MEGABYTES = 500
_MOST_TITLE_LINES = 10_000
_SEPARATORS = ",;\t| "
_PADDING = f'"{_SEPARATORS}'
_NUMBER = r"[\[(]?[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?,?[\])]?"
_RULE = r"(?=[-=+|: \t]*?(?:---|===))[-=+|: \t]+"


class _Heading(NamedTuple):
    line: int  # counted from 1
    separator: str
    names: list[str]
    texts: list[str]  # the lines that it is made of
    chapters: int = 0


def read_table(path: Path, columns: Columns, decimal: str) -> pd.DataFrame:
    """The rows, indexed by line. `attrs["headings"]` has the lines where the heading recurs."""
    text = read_text(path, _MOST_MEGABYTES)
    top = text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
    if heading := _find_heading(top, columns):
        above = [at + 1 for at, line in enumerate(top[: heading.line]) if _is_row(line, heading)]
        if len(above) > 1:
            raise InputError(
                f"{path}: line {above[0]}: holds numbers above the heading of line {heading.line}; "
                "give them the same heading, or start their lines with #"
            )
        _check_chapters(heading, columns, path)
        return _under(heading, text, path, decimal)
    if (start := _top_of_column(top, columns)) is not None:
        return _one_column(text, start, path, columns.value or UNNAMED)
    first = next((line for line in top if line.strip() and not re.fullmatch(_RULE, line)), "")
    raise InputError(
        f"{path}: no line names both {repr(columns.value) if columns.value else 'the values'} and "
        f"a generation column ({', '.join(columns.generation_names)}), nor is it one column of "
        f"numbers; check --column and --generation-column against the heading: {first[:100]!r}"
    )


def _is_row(line: str, heading: _Heading) -> bool:
    cells = line.split(heading.separator.strip(" ") or None)
    return len(cells) == len(heading.names) and sum(map(_is_number, cells)) > 1


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, cell.strip(_PADDING)))


def _find_heading(lines: list[str], columns: Columns) -> _Heading | None:
    """The first line that names both columns and, unlike a title, is not followed by another."""
    found = None
    for at, line in enumerate(lines):
        if not line.strip():
            continue
        named = (
            heading
            for heading in _readings(lines, at)
            if matches(heading.names, [columns.value or UNNAMED])
            and matches(heading.names, columns.generation_names)
        )
        if heading := next(named, None):
            found = heading
        elif found:
            break
    return found


def _readings(lines: list[str], at: int) -> Iterator[_Heading]:
    """A line as a heading, under each separator."""
    line = lines[at].lstrip("# ")[: csv.field_size_limit()]
    if at >= 2 and "\t" in lines[at - 1] and re.fullmatch(_RULE, lines[at - 1]):
        names = list(_with_chapters(*lines[at - 2 : at + 1]))
        yield _Heading(at + 1, "\t", names, [lines[at - 2], line], len(lines[at - 1].split()))
    for separator in _SEPARATORS:
        cells = line.replace("\t", " ").strip() if separator == " " else line
        names = next(csv.reader([cells], delimiter=separator, skipinitialspace=True), [])
        yield _Heading(at + 1, separator, names, [line])


def _with_chapters(titles: str, rules: str, heading: str) -> Iterator[str]:
    """DEAP's columns as `chapter.name`. A chapter has as many as its rule is long."""
    cells = iter(heading.split("\t"))
    for title, rule in zip(titles.split("\t"), rules.split("\t"), strict=False):
        covered = ""
        for cell in cells:
            yield f"{title.strip()}.{cell.strip()}" if rule.strip() else cell
            covered += cell
            if len(covered.expandtabs()) >= len(rule.strip()):
                break
            covered += "\t"
    yield from cells


def _check_chapters(heading: _Heading, columns: Columns, path: Path) -> None:
    """DEAP prints the generation outside the chapters, or in each of them."""
    found = matches(heading.names, columns.generation_names)
    if "." in found[0] and len(found) < heading.chapters:
        raise InputError(
            f"{path}: line {heading.line}: the chapters' titles do not stand over their columns, "
            f"as the generation would be {found[0]!r}; replace the three lines of the heading by "
            "one, with names such as fitness.avg"
        )


def _under(heading: _Heading, text: str, path: Path, decimal: str) -> pd.DataFrame:
    # Lines are emptied, and not dropped, so that rows keep their numbers.
    body = text.split("\n", heading.line)[-1] if text.count("\n") >= heading.line else ""
    again = "|".join(r"[ \t]*".join(map(re.escape, line.split())) for line in heading.texts)
    first, *others = re.split(rf"^[# \t]*(?:{again})[ \t]*$", body, flags=re.M | re.I)
    repeats = np.cumsum([part.count("\n") for part in (first, *others)])[:-1] + heading.line + 1
    body = re.sub(rf"^(?: *{COMMENT}|{_RULE})$", "", "".join([first, *others]), flags=re.M)
    # With a first row of zeros, pandas refuses a longer one and never takes a cell for an index.
    zeros = "\n" * (heading.line - 1) + heading.separator.join("0" * len(heading.names)) + "\n"
    try:
        table = pd.read_csv(
            io.BytesIO((zeros + body).encode()),
            sep=r"\s+" if heading.separator == " " else heading.separator,
            header=None,
            skiprows=heading.line - 1,
            decimal=decimal,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            dtype_backend="numpy_nullable",
        )
    except pd.errors.ParserError as error:
        reason = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path}: is not a table from line {heading.line} on: {reason}") from None
    table = table.set_axis(table.index + heading.line).iloc[1:].dropna(how="all")
    if heading.separator == " " and (short := table.iloc[:, -1].isna()).any():
        raise InputError(
            f"{path}: line {short.idxmax()}: has fewer than {len(heading.names)} cells, and spaces "
            "do not show which is missing; complete the line, or remove it"
        )
    table = table.set_axis(heading.names, axis=1).rename_axis("line")
    table.attrs["headings"] = repeats.tolist()
    return table


def _top_of_column(top: list[str], columns: Columns) -> int | None:
    """Where the values begin, if the file is one column of them, perhaps under a name."""
    start = next((at for at, line in enumerate(top) if _is_number(line)), None)
    if start is None or columns.generation:
        return None
    above = [at for at in range(start) if top[at].strip() and not re.match(COMMENT, top[at])]
    if not above:
        return start
    name = plain(top[above[-1]]).strip(_PADDING)
    if columns.value and name == plain(columns.value):
        return start
    if re.search(r"[,;\t|]", name):
        return None
    if not re.fullmatch(r"(?!(nan?|inf|none)$)[^\W\d][\w ()-]*", name):
        return above[-1]  # no name, but a first value that is at fault
    return None if columns.value else start


def _one_column(text: str, start: int, path: Path, name: str) -> pd.DataFrame:
    lines = pd.Series(text.split("\n"), name=name).iloc[start:].str.strip()
    lines = lines[~lines.str.match(COMMENT)].rename_axis("line").reset_index()
    lines = lines[lines[name] != ""]
    if len(steps := np.diff(lines.index)) and np.ptp(steps):
        raise InputError(
            f"{path}: line {lines['line'].iloc[np.argmax(steps > steps.min())] + 2}: is a gap in a "
            "bare column, whose lines are its generations; remove it, or add a column of them"
        )
    table = {"generation": np.arange(len(lines)), name: lines[name].str.strip(_PADDING)}
    return pd.DataFrame(table).set_axis(lines["line"] + 1)
