"""Which container a file is, going by what it says of itself and by the shape of its numbers."""

import re
from collections.abc import Callable

from gibbsga.errors import InputError
from gibbsga.files.formats import Layout
from gibbsga.files.problems.edges import edge_lists
from gibbsga.files.problems.entries import Declaration, Entries
from gibbsga.files.problems.matrices import market_entries, npy_entries, text_entries
from gibbsga.files.problems.numbers import read_numbers

type Reading = Callable[[], list[Entries]]

_REMARK_BYTES = 2**16  # declarations are sought this near to either end of a file
_BANNER = re.compile(r"^[^\w\n]*+(?<=%)MatrixMarket(.*)", re.IGNORECASE | re.MULTILINE)
_QUBO = re.compile(r"^[^\w#%\n]*+p\W+qubo\b", re.IGNORECASE | re.MULTILINE)
_VARTYPE = r"vartype\s*[=:]\s*(spin|binary)"

_UNPACK = "unpack it; only gzip is read, with a name that ends in .gz"
_CONVERT = "write its terms as lines `i j value`"
_FROM_PYTHON = 'load it in Python, and pass the result as kind = "data"'
_FOREIGN = [
    (rb"\A\x1f\x8b", "gzipped", "end its name in .gz"),
    (rb"\APK\x03\x04", "a zip archive, such as .npz or .xlsx", f"{_FROM_PYTHON}, or unpack it"),
    (rb"\ABZh\d", "compressed with bzip2", _UNPACK),
    (rb"\A\xfd7zXZ", "compressed with xz", _UNPACK),
    (rb"\A\x28\xb5\x2f\xfd", "compressed with zstd", _UNPACK),
    (rb"(?s)\A.{257}ustar", "a tar archive", "unpack it, and give its files as a pattern"),
    (rb"\A\x80[\x02-\x05]", "a pickle", _FROM_PYTHON),
    (rb"\ADIMOD", "in dimod's binary format", _FROM_PYTHON),
    (rb"\A(\x89HDF|MATLAB \d)", "an HDF5 or MATLAB file", _FROM_PYTHON),
    (rb'\A\s*(\{\s*"|\[\s*[\[{])', "JSON", _FROM_PYTHON),
    (rb"\A\s*<(\?xml|graphml|gexf)", "XML, such as GraphML", _FROM_PYTHON),
    (rb"(?i)\A\s*<(!doctype|html)", "a web page", "fetch the raw file"),
    (rb"(?m)^graph\s*\[", "in the GML format", _FROM_PYTHON),
    (rb"(?im)^\*vertices\s", "in Pajek's format", _FROM_PYTHON),
    (rb"(?m)^p w?cnf\s", "a DIMACS formula", _CONVERT),
    (rb"(?m)^[ea][ \t]+\d+[ \t]+\d+", "a DIMACS graph", f"{_CONVERT}, with no letter in front"),
    (rb"(?m)^(NODE_COORD|EDGE_WEIGHT|EDGE_DATA)_SECTION", "in the TSPLIB format", _CONVERT),
    (rb"(?m)^ROWS\s*?\n\s*[NELG]\s", "in the MPS format", _CONVERT),
    (rb"(?m)\AQPLIB_|^[LDCQ][CBMIG][NBLDCQ]\b.*\n(min|max)imize", "in the QPLIB format", _CONVERT),
    (rb"(?im)^(minimize|maximize)\s*?\n\s*\w+:", "in the LP format", _CONVERT),
]


def readings(contents: bytes, layout: Layout | None) -> list[Reading]:
    """The ways to read a file. Only a square of two or three lines has two: edges, or a matrix."""
    if contents.startswith(b"\x93NUMPY"):
        return [lambda: [npy_entries(contents)]]
    for signature, kind, remedy in _FOREIGN:
        if re.search(signature, contents[:_REMARK_BYTES]):
            raise InputError(f"is {kind}, which is not read; {remedy}")

    numbers = read_numbers(contents)
    ends = contents[:_REMARK_BYTES] + b"\n" + contents[-_REMARK_BYTES:]
    remarks = ends.decode(errors="ignore").replace("\r", "\n")
    if banner := _BANNER.search(remarks):
        return [lambda: [market_entries(numbers, re.findall(r"[\w-]+", banner[1].lower())[:4])]]
    declaration = _declaration(remarks)
    if declaration and layout in ("matrix", "both-ways"):
        raise InputError(f"{declaration.words}, so its lines add up as written; leave out layout")

    def as_edges() -> list[Entries]:
        return list(edge_lists(numbers, layout, declaration))

    def as_matrix() -> list[Entries]:
        return [text_entries(numbers)]

    if layout == "matrix":
        return [as_matrix]
    if layout or declaration or not len(numbers) == numbers.widths[0] == numbers.widths[-1]:
        return [as_edges]
    return [as_matrix] if len(numbers) > 3 else [as_edges, as_matrix]


def _declaration(remarks: str) -> Declaration | None:
    # A line that is nothing but a vartype outranks one that mentions it in passing.
    stated = re.findall(rf"^[^\w\n]*+{_VARTYPE}\W*?$", remarks, re.IGNORECASE | re.MULTILINE)
    stated = stated or re.findall(_VARTYPE, remarks, re.IGNORECASE)
    found = {
        Declaration("qubo" if vartype == "BINARY" else "ising-plus", f"says `vartype={vartype}`")
        for vartype in map(str.upper, stated)
    }
    if _QUBO.search(remarks):
        found.add(Declaration("qubo", "says `p qubo`"))
    if len({declaration.format for declaration in found}) > 1:
        words = " and ".join(sorted(declaration.words for declaration in found))
        raise InputError(f"{words}; remove the line that is wrong")
    return min(found, default=None)
