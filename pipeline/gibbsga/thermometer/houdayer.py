"""Houdayer's cluster move, on two blocks of replicas whose lanes have the same temperatures.

Two replicas split the graph into clusters where they are alike and clusters where they are
opposite. Flipping a cluster in both keeps the sum of their energies, so the move is always taken,
however large the cluster is.
"""

from gibbsga.compiled.jit import inline, routine
from gibbsga.compiled.random import draw_word
from gibbsga.thermometer.metropolis import Graph, Integers

SCRATCH_ROWS = 4


@routine
def flip_clusters(
    graph: Graph, one: Integers, other: Integers, lanes: int, work: Integers, random: int
) -> int:
    """Flip each cluster in each of `lanes` with probability 1/2. `work` is (SCRATCH_ROWS, site)."""
    differ, reached = work[0], work[1]
    for site in range(len(one)):
        differ[site], reached[site], work[2, site] = one[site] ^ other[site], ~lanes, 0
    # A field holds a cluster of like spins in place, as flipping both would change the sum.
    for site in range(len(one)):
        if graph.fields[site]:
            _flood(graph, one, work, site, ~differ[site] & ~reached[site], 0)
    for site in range(len(one)):
        if ~reached[site]:
            random, flips = draw_word(random)
            _flood(graph, one, work, site, ~reached[site], flips)
    for site in range(len(one)):
        other[site] = one[site] ^ differ[site]
    return random


@inline
def _flood(
    graph: Graph, block: Integers, work: Integers, seed: int, lanes: int, flips: int
) -> None:
    """Reach the seed's cluster in each of `lanes` at once, and flip it in those of `flips`.

    A site stands in the ring `queue` once, for all the lanes that are `pending` there.
    """
    differ, reached, pending, queue = work[0], work[1], work[2], work[3]
    reached[seed] |= lanes
    pending[seed], queue[0] = lanes, seed
    head, tail, last = 0, 1, len(queue) - 1
    while head != tail:
        site = queue[head]
        head = 0 if head == last else head + 1
        arrived, pending[site] = pending[site], 0
        block[site] ^= arrived & flips
        for edge in range(graph.starts[site], graph.starts[site + 1]):
            near = graph.neighbours[edge]
            new = arrived & ~(differ[site] ^ differ[near]) & ~reached[near]
            # Written whether it counts or not, as no CPU could predict a branch here.
            queue[tail] = near
            tail += (new != 0) & (pending[near] == 0)
            tail = 0 if tail > last else tail
            reached[near] |= new
            pending[near] |= new
