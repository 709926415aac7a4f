"""What every container comes down to: entries `i j value`, with no meaning yet."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.models.sizes import MOST_EDGES, MOST_SPINS

MOST_DENSE_SPINS = 5_000

type Positions = NDArray[np.int32]


class AmbiguityError(InputError):
    """The file has two readings, so the user must choose, even if a third is possible."""


class Declaration(NamedTuple):
    """A source's own word on what it is."""

    format: Literal["ising-plus", "qubo"]
    words: str  # for messages


@dataclass(frozen=True, eq=False)
class Entries:
    labels: Sequence[Hashable]  # the user's name of each spin
    first: Positions  # places in `labels`
    second: Positions
    values: Floats
    is_matrix: bool = False  # whether (i, j) and (j, i) are two views of one pair
    is_weighted: bool = True
    lines: Positions | None = None  # of each entry in its file
    declaration: Declaration | None = None
    offset: float = 0.0
    cells: int = 0  # of the dense matrix that they were picked from

    def place(self, entry: int) -> str:
        if self.lines is not None:
            return f"line {self.lines[entry]}"
        return f"entry {self.labels[self.first[entry]], self.labels[self.second[entry]]!r:.80}"


def check_size(spins: float, edges: float) -> None:
    if not 2 <= spins <= MOST_SPINS or edges > MOST_EDGES:
        raise InputError(
            f"has {spins:,.0f} spins and {edges:,.0f} edges; the limits are 2 to {MOST_SPINS:,} "
            f"spins and {MOST_EDGES:,} edges"
        )
