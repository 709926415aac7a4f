"""What an instance's size implies for method and cost. Light, so that planning needs no Numba."""

from typing import NamedTuple

MOST_SPINS = 1_000_000
MOST_EDGES = 5_000_000  # of a random graph, or of a problem that the user gives
# Up to this many spins, every configuration is visited.
MOST_ENUMERATED = 22

_DENSE_ENTRIES_PER_EDGE = 32


class Size(NamedTuple):
    n: int
    edges: int
    is_chain: bool = False  # open, without fields, and in the order of its spins

    @property
    def words(self) -> int:
        return -(-self.n // 64)

    @property
    def is_dense(self) -> bool:
        """Whether a vector sum over a whole row of the matrix beats following the edges."""
        return not self.is_chain and self.n**2 < _DENSE_ENTRIES_PER_EDGE * self.edges

    @property
    def is_searched(self) -> bool:
        """Whether the ground state may be unproven. Only the graph itself can say that it is."""
        return not self.is_chain and self.n > MOST_ENUMERATED


def dense_evaluation_cycles(words: int, members: int) -> float:
    """A rough cost of the energies of unrelated members on a dense instance."""
    return words * (words + 1) / 2 * (1200 + 55 * members) + 50 * words * members
