"""What an instance's size implies for method and cost. Light, so that planning needs no Numba."""

from typing import NamedTuple

MOST_SPINS = 1_000_000
# Up to this many spins, every configuration is visited.
MOST_ENUMERATED = 22

_DENSE_ENTRIES_PER_EDGE = 32
# At effort 1, tempering's rounds double until they reach both of these.
_LAST_ROUND_CYCLES = 1.2e9
_LAST_ROUND_SWEEPS = 2048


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
        """Whether the ground state is out of reach of an exact method."""
        return not self.is_chain and self.n > MOST_ENUMERATED

    def sweep_cycles(self, replicas: int) -> float:
        """A rough cost of one sweep of tempering."""
        return -(-replicas // 64) * (30 * self.n + 5 * self.edges + 1500)

    def last_round_sweeps(self, replicas: int, effort: float) -> float:
        return effort * max(_LAST_ROUND_SWEEPS, _LAST_ROUND_CYCLES / self.sweep_cycles(replicas))
