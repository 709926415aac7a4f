"""Matrices: in memory, as rows of text, as .npy, and in the Matrix Market format."""

import dataclasses
import io
import tokenize
from typing import Any

import numpy as np
from scipy import sparse

from gibbsga.errors import InputError
from gibbsga.files.problems.edges import counted_edges
from gibbsga.files.problems.entries import MOST_DENSE_SPINS, Entries, check_size
from gibbsga.files.problems.numbers import Numbers
from gibbsga.models.sizes import MOST_EDGES


def matrix_entries(matrix: Any, first_label: int = 0) -> Entries:
    """The entries of a NumPy or SciPy matrix that are not zero."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"has the shape {matrix.shape}; give a square matrix, or a list of them for an ensemble"
        )
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"holds {matrix.dtype}; give real numbers")
    n = matrix.shape[0]
    if not sparse.issparse(matrix) and n > MOST_DENSE_SPINS:
        raise InputError(
            f"has {n:,} rows, and the limit for a dense matrix is {MOST_DENSE_SPINS:,}; "
            "give it as a sparse one"
        )
    stored = matrix.nnz if sparse.issparse(matrix) else int(np.count_nonzero(matrix))
    check_size(n, (stored - n) // 2 if stored > MOST_EDGES else stored)
    if sparse.issparse(matrix):
        summed = matrix.astype(np.float64).tocsr().tocoo()
        held = summed.data != 0
        first, second, values = summed.row[held], summed.col[held], summed.data[held]
    else:
        first, second = np.nonzero(matrix)
        values = np.asarray(matrix)[first, second].astype(np.float64)
    labels = range(first_label, first_label + n)
    ends = first.astype(np.int32), second.astype(np.int32)
    cells = 0 if sparse.issparse(matrix) else n * n
    return Entries(labels, *ends, values, is_matrix=True, cells=cells)


def npy_entries(contents: bytes) -> Entries:
    try:
        matrix = np.load(io.BytesIO(contents), allow_pickle=False)
    except ValueError, EOFError, MemoryError, OverflowError, SyntaxError, tokenize.TokenError:
        raise InputError(
            "is cut short or holds Python objects; save a matrix of numbers with numpy.save"
        ) from None
    return matrix_entries(matrix)


def text_entries(numbers: Numbers) -> Entries:
    numbers.check_heading()
    n = len(numbers)
    return matrix_entries(numbers.table(n, f"a row of a {n} × {n} matrix"))


def market_entries(numbers: Numbers, banner: list[str]) -> Entries:
    """The matrix that scipy.io.mmread gives, which however takes "1,5" for 1 without a word."""
    if not (
        len(banner) == 4
        and banner[0] == "matrix"
        and banner[1] in ("coordinate", "array")
        and banner[2] in ("real", "double", "integer", "unsigned-integer", "pattern")
        and banner[3] in ("general", "symmetric")
    ):
        raise InputError(
            f"is a Matrix Market {' '.join(banner)!r:.80}; only a real, integer or pattern "
            "matrix that is general or symmetric is read"
        )
    size, body, symmetric = numbers.top, numbers.rows(1), banner[3] == "symmetric"
    header = f"line {numbers.lines[0]}"
    if len(size) != (2 if banner[1] == "array" else 3) or size[0] != size[1] or size[0] % 1:
        raise InputError(f"{header}: is not the size line of a square Matrix Market {banner[1]}")
    check_size(size[0], 0)
    n = int(size[0])

    if banner[1] == "array":
        values = body.table(1, "a Matrix Market array")[:, 0]
        if len(values) != (expected := n * (n + 1) // 2 if symmetric else n * n):
            raise InputError(
                f"{header}: announces {expected} values, but {len(values)} follow; "
                "fetch the whole file"
            )
        columns, rows = np.triu_indices(n) if symmetric else np.divmod(np.arange(n * n), n)
    else:
        table = body.table(2 if banner[2] == "pattern" else 3, f"a {banner[2]} entry")
        body.refuse(table[:, :2] == 0, "has the index 0; Matrix Market counts from 1")
        listed = counted_edges(body, header, n, size[2], None)
        rows, columns, values = listed.first, listed.second, listed.values
    matrix = sparse.csr_array((values, (rows, columns)), (n, n))
    if symmetric:
        if sparse.triu(matrix, 1).multiply(matrix.T).count_nonzero():
            raise InputError("is declared symmetric, but gives a pair from both ends; give it once")
        matrix = matrix + sparse.triu(matrix, 1).T + sparse.tril(matrix, -1).T
    entries = matrix_entries(matrix, first_label=1)
    return dataclasses.replace(entries, is_weighted=banner[2] != "pattern")
