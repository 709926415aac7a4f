"""One spin glass, with integer couplings.

Integers make incremental energies exact for ever, ties exact, and a run the same on every CPU.
"""

import functools
import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from gibbsga.aliases import Floats
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.errors import InputError, WorkError
from gibbsga.models.sizes import Size

# Kernels hold a spin's local field in 32 bits.
LARGEST_FIELD = 2**31 - 1
# A rounded coupling stays below this, so that 256 of them add up in 32 bits.
_LARGEST_ROUNDED = 2**23 - 1


@dataclass(frozen=True, eq=False)
class Instance:
    """H(s) = offset + unit · (−Σ weights s[first] s[second] − Σ fields s).

    The bracket is the *integer energy*, which is all that kernels see. Each pair stands once,
    with first < second, in ascending order. No local field can exceed LARGEST_FIELD.
    """

    first: NDArray[np.int32]
    second: NDArray[np.int32]
    weights: NDArray[np.int32]
    fields: NDArray[np.int32]
    unit: float
    offset: float
    energy_scale: float
    rounding: float  # bounds how far the grid moves any total energy; about 0 for an exact grid

    @property
    def n(self) -> int:
        return len(self.fields)

    @functools.cached_property
    def size(self) -> Size:
        edges = len(self.weights)
        linear = edges == self.n - 1 and (self.second == self.first + 1).all()
        return Size(self.n, edges, bool(linear and not self.fields.any()))

    @functools.cached_property
    def aligned_energy(self) -> int:
        """The integer energy with every spin up."""
        return -int(self.weights.sum(dtype=np.int64) + self.fields.sum(dtype=np.int64))

    @property
    def reach(self) -> int:
        """No integer energy lies further from 0 than this."""
        return sum(int(np.abs(part).sum(dtype=np.int64)) for part in (self.weights, self.fields))

    @property
    def largest_field(self) -> int:
        """No spin's local field lies further from 0 than this."""
        values = np.concatenate([self.weights, self.fields], dtype=np.float64)
        return int(_largest_field(self.first, self.second, values, self.n))

    @property
    def is_rounded(self) -> bool:
        """Whether the grid changed the values that it was given within their first 12 digits."""
        return self.rounding > 1e-11 * self.unit * self.reach

    @functools.cached_property
    def addable_couplings(self) -> int:
        """How many couplings or fields are sure to add up in 32 bits."""
        return LARGEST_FIELD // int(np.abs(np.concatenate([self.weights, self.fields])).max())

    @property
    def addable_fields(self) -> int:
        """How many local fields are sure to add up in 32 bits."""
        return LARGEST_FIELD // max(self.largest_field, 1)

    @functools.cached_property
    def checksum(self) -> int:
        """Identifies the integer couplings, so it is the same in any units. A float holds it."""
        digest = hashlib.sha256()
        for array in (self.first, self.second, self.weights, self.fields):
            digest.update(array.astype("<i4").tobytes())
        return int(digest.hexdigest()[:13], 16)

    def confirm(self, checksum: int) -> None:
        """Make sure that an instance built again is the one that was stored."""
        if checksum != self.checksum:
            raise WorkError(
                "an instance came out unlike the stored one; use the library versions in the "
                "store's provenance, or another --out"
            )

    @functools.cached_property
    def matrix(self) -> sparse.csr_array:
        """The integer couplings as a symmetric matrix."""
        upper = sparse.coo_array((self.weights, (self.first, self.second)), (self.n, self.n))
        return (upper + upper.T).tocsr()

    @functools.cached_property
    def adjacency(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.int32]]:
        """Compressed rows: where each spin's edges start, their other ends, and their weights."""
        matrix = self.matrix
        return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data

    @functools.cached_property
    def padded_matrix(self) -> NDArray[np.int32]:
        """The dense matrix, padded to whole words of spins, and each row by one more cache line.

        Without that line, a column would fall into a few sets of the cache.
        """
        side = 64 * self.size.words
        matrix = aligned_zeros((side, side + 16), np.int32)
        matrix[self.first, self.second] = matrix[self.second, self.first] = self.weights
        return matrix

    def integer_energy(self, spins: NDArray[np.int8]) -> NDArray[np.int64]:
        """The integer energy of configurations of ±1, of shape (..., n)."""
        bonds = spins[..., self.first] * spins[..., self.second]
        return -(bonds @ self.weights.astype(np.int64)) - spins @ self.fields.astype(np.int64)

    def total(self, integer_energy: Any) -> Any:
        """H in the couplings' units."""
        return integer_energy * self.unit + self.offset

    def per_spin(self, integer_energy: Any) -> Any:
        """Energy per spin, in the couplings' units. Equal arguments give equal floats."""
        return self.total(integer_energy) / self.n


def spins_as_text(spins: NDArray[np.int8]) -> str:
    return (ord(",") - spins).astype(np.uint8).tobytes().decode()  # a comma lies between + and -


def spins_from_text(text: str) -> NDArray[np.int64]:
    return ord(",") - np.frombuffer(text.encode(), np.int8).astype(np.int64)


def make_instance(
    first: ArrayLike,
    second: ArrayLike,
    couplings: Floats,
    fields: Floats,
    *,
    offset: float = 0.0,
    energy_scale: float | None = None,
) -> Instance:
    """Put real couplings on a grid. Each pair stands once, in any order; `fields` has length n."""
    n = len(fields)
    low, high, values = _in_order(first, second, couplings, fields)
    if not values.any():
        raise InputError("every coupling is zero, so there is no energy to measure")

    unit = _grid_unit(np.abs(values[values != 0]), _largest_field(low, high, values, n), n)
    integers = np.rint(values / unit)
    values -= unit * integers
    weights, integer_fields = np.split(integers.astype(np.int32), [len(low)])
    return Instance(
        low,
        high,
        weights,
        integer_fields,
        unit,
        offset,
        energy_scale or unit * math.sqrt(np.square(integers).sum() / n),
        float(np.abs(values).sum()),
    )


def _in_order(
    first: ArrayLike, second: ArrayLike, couplings: Floats, fields: Floats
) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
    """The pairs in ascending order, and their couplings followed by the fields."""
    low, high = (end(first, second).astype(np.int32) for end in (np.minimum, np.maximum))
    order = np.argsort(low.astype(np.int64) * len(fields) + high, kind="stable")
    return low[order], high[order], np.concatenate([couplings[order], fields], dtype=np.float64)


def _largest_field(
    low: NDArray[np.int32], high: NDArray[np.int32], values: Floats, n: int
) -> float:
    bonds, own = np.split(np.abs(values), [len(low)])
    return float((np.bincount(low, bonds, n) + np.bincount(high, bonds, n) + own).max())


def _grid_unit(sizes: Floats, largest_field: float, n: int) -> float:
    """The couplings' common divisor if they have one, else a fine grid that cannot overflow."""
    finest = largest_field / (LARGEST_FIELD - n)  # rounding adds under 1 for each neighbour
    for divisor in _common_divisors(sizes):
        if divisor >= finest:
            return divisor
    return max(finest, float(sizes.max()) / _LARGEST_ROUNDED)


def _common_divisors(sizes: Floats) -> Iterator[float]:
    """Divisors that are exact to 12 digits: a decimal one, then a multiple of the smallest size."""
    largest = float(sizes.max())
    exponent = math.floor(math.log10(largest)) - 11
    steps = np.rint(sizes / 10.0**exponent).astype(np.int64)
    if steps.all():
        yield float(f"{np.gcd.reduce(steps)}e{exponent}")
        multiples = sizes / sizes.min()
        if np.allclose(multiples, np.rint(multiples), rtol=1e-12, atol=0):
            yield float(sizes.min())
