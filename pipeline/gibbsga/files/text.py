"""Reading a user's file, gzipped or not, with errors that name it."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from gibbsga.errors import InputError

# A spreadsheet's errors (#N/A, #DIV/0!) must not pass for comments.
COMMENT = r"#(?!N/A|[A-Z/0]+[!?]).*"

_BLOCK_BYTES = 2**20


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file, or of whatever else is being read, before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except UnicodeError:
        raise InputError(f"{source}: is not UTF-8 text; save it as UTF-8") from None


def read_bytes(path: Path, most_megabytes: int) -> bytes:
    """The file's bytes. If its name ends in .gz they are unpacked, and the limit is on those."""
    contents = io.BytesIO()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            stated = path.stat().st_size
            while max(stated, contents.tell()) <= most_megabytes * 10**6:
                if not contents.write(file.read(_BLOCK_BYTES)):
                    return contents.getvalue()
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise InputError(
            f"{path}: is not a whole gzip file; fetch it again, or drop .gz from its name"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    raise InputError(f"{path}: is over the limit of {most_megabytes} MB for such a file")


def as_text(contents: bytes) -> io.TextIOWrapper:
    """The text with any line ending as a newline, and without a byte-order mark."""
    return io.TextIOWrapper(io.BytesIO(contents), encoding="utf-8-sig")


def read_text(path: Path, most_megabytes: int) -> str:
    contents = read_bytes(path, most_megabytes)
    with naming(path):
        return as_text(contents).read()
