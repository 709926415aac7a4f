"""Reading a user's text file, with errors that name it."""

from pathlib import Path

from gibbsga.errors import InputError

# A spreadsheet's errors (#N/A, #DIV/0!) must not pass for comments.
COMMENT = r"#(?!N/A|[A-Z/0]+[!?]).*"


def read_text(path: Path, most_megabytes: int) -> str:
    """The file's text with any line ending as a newline, and without a byte-order mark."""
    try:
        if path.stat().st_size > most_megabytes * 10**6:
            raise InputError(f"{path}: is over the limit of {most_megabytes} MB for such a file")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8, uncompressed") from None
