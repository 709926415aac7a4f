"""Edmonds' algorithm for a perfect matching of least cost, with all its trees growing at once.

A *node* is a vertex, or a *blossom*: an odd ring of nodes. Each unmatched node is the root of a
tree whose edges are unmatched and matched in turn. As time passes, the duals of its *outer* nodes
rise and those of its *inner* nodes fall, until an edge's duals pay its cost or a blossom's dual is
spent. A dual is stored as its value at time 0, had its rate always been what it is now.

Edge e has two *arcs*: 2e and 2e + 1, which lead from either of its ends to the other.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.jit import inline, kernel, routine
from gibbsga.thermometer.metropolis import Integers

_OUTER, _FREE, _INNER = 1, 0, -1
_NONE, _NEVER = -1, 2**62
_FIELDS = [
    "rate",  # _OUTER, _FREE or _INNER
    "tree",  # the vertex at its root
    "mate",  # its matched arc. Within a blossom, this is stale until the blossom opens
    "up",  # its arc towards the root
    "dual",
    "shift",  # adds to the `paid` of its vertices
    "first",  # its vertices are `size` of a list that starts here, and ends at `last`
    "last",
    "size",
    "sibling",  # the next node of its ring, or the next spare blossom
    "ring",  # the arc to that sibling
    "largest",  # the node of its own ring whose vertices stand first
    "mark",
    # Of vertices alone:
    "paid",  # the sum of the duals of the nodes that hold it
    "next",  # in the list of vertices
    "leader",  # the first vertex of its outermost node, so the largest of a ring keeps its own
    "leads",  # that node, if this vertex is its leader
]


class _Graph(NamedTuple):
    tails: Integers  # each arc's vertex
    costs: Integers
    starts: Integers  # each vertex's part of `arcs`
    arcs: Integers
    nodes: NDArray[Any]
    # When each edge, then each node, is next to be looked at: the leaves of a tree of minima.
    # An entry may be too early, but never too late.
    times: Integers


def cheapest_matching(ends: Integers, costs: Integers, count: int, given: int) -> NDArray[np.bool_]:
    """Which edges match all `count` vertices at the least cost, if any do.

    `ends` is (edge, 2), and no cost is negative. The search starts from the first `given` edges,
    which must cost nothing and share no vertex.
    """
    tails, numbers = ends.astype(np.int64).ravel(), np.arange(count + count // 2 + 1)
    nodes = np.zeros(len(numbers), [(name, np.int64) for name in _FIELDS])
    for name in ("first", "last", "leader", "leads"):
        nodes[name] = numbers
    nodes["size"], nodes["sibling"], nodes["mate"], nodes["tree"] = 1, numbers + 1, _NONE, _NONE
    nodes["mate"][tails[: 2 * given]] = np.arange(2 * given)
    arcs = np.argsort(tails, kind="stable")
    starts = np.searchsorted(tails[arcs], np.arange(count + 1))
    times = np.full(2 * (len(costs) + len(nodes)), _NEVER)
    # Even costs keep the duals whole where two outer nodes meet halfway.
    _match(_Graph(tails, 2 * costs.astype(np.int64), starts, arcs, nodes, times))
    return np.isin(np.arange(len(costs)), nodes["mate"][:count] // 2)


@kernel
def _match(graph: _Graph) -> None:
    nodes, times, count = graph.nodes, graph.times, len(graph.starts) - 1
    for vertex in range(count):
        if nodes[vertex].mate == _NONE:
            _join_tree(graph, vertex, _OUTER, vertex, _NONE, 0)
    spare, rings = count, 0
    while times[1] < _NEVER:
        now, at = times[1], 1
        while at < len(times) // 2:
            at = 2 * at + (times[2 * at] > now)
        event = at - len(times) // 2
        if _schedule(graph, event) > now:
            continue
        if event >= len(graph.costs):
            blossom = event - len(graph.costs)
            _expand(graph, blossom, now)
            nodes[blossom].sibling, spare = spare, blossom
            continue
        arc = 2 * event + (nodes[_node(graph, 2 * event)].rate == _FREE)
        near, far = nodes[_node(graph, arc)], _node(graph, arc ^ 1)
        if nodes[far].rate == _FREE:
            _grow(graph, far, near.tree, arc ^ 1, now)
        elif nodes[far].tree != near.tree:
            _augment(graph, arc, now)
            _augment(graph, arc ^ 1, now)
        else:
            blossom, spare, rings = spare, nodes[spare].sibling, rings + 1
            _shrink(graph, blossom, _link_ring(graph, arc, rings), now)
    for vertex in range(count):
        while nodes[nodes[vertex].leader].leads != vertex:
            _open(graph, nodes[nodes[vertex].leader].leads)


@inline
def _node(graph: _Graph, arc: int) -> int:
    """The outermost node from which an arc leads."""
    return graph.nodes[graph.nodes[graph.tails[arc]].leader].leads


@routine
def _schedule(graph: _Graph, event: int) -> int:
    """Note when an edge will be paid or a blossom spent, at today's rates, and return that."""
    nodes, times, due = graph.nodes, graph.times, _NEVER
    if event >= len(graph.costs):
        node = nodes[event - len(graph.costs)]
        due = node.dual if node.rate == _INNER and node.size > 1 else _NEVER
    else:
        one, other = _node(graph, 2 * event), _node(graph, 2 * event + 1)
        rate = nodes[one].rate + nodes[other].rate
        if one != other and rate > 0:
            paid = nodes[graph.tails[2 * event]].paid + nodes[graph.tails[2 * event + 1]].paid
            due = (graph.costs[event] - paid - nodes[one].shift - nodes[other].shift) // rate
    at, least = event + len(times) // 2, due
    while at and times[at] != least:
        times[at], least, at = least, min(least, times[at ^ 1]), at // 2
    return due


@routine
def _join_tree(graph: _Graph, index: int, rate: int, tree: int, up: int, now: int) -> None:
    node = graph.nodes[index]
    quicker = rate - node.rate
    node.dual, node.shift = node.dual - quicker * now, node.shift - quicker * now
    node.rate, node.tree, node.up = rate, tree, up
    _schedule(graph, len(graph.costs) + index)
    vertex = node.first
    for _ in range(node.size if quicker > 0 else 0):
        for arc in graph.arcs[graph.starts[vertex] : graph.starts[vertex + 1]]:
            _schedule(graph, arc // 2)
        vertex = graph.nodes[vertex].next


@routine
def _grow(graph: _Graph, inner: int, tree: int, up: int, now: int) -> None:
    """Add a matched pair to a tree."""
    back = graph.nodes[inner].mate ^ 1
    _join_tree(graph, inner, _INNER, tree, up, now)
    _join_tree(graph, _node(graph, back), _OUTER, tree, back, now)


@routine
def _augment(graph: _Graph, arc: int, now: int) -> None:
    """Match an outer node by this arc, swap the path from it to its root, and free the tree."""
    nodes, start = graph.nodes, _node(graph, arc)
    while True:
        outer = nodes[_node(graph, arc)]
        outer.mate = arc
        if outer.up == _NONE:
            break
        inner = nodes[_node(graph, outer.up ^ 1)]
        inner.mate, arc = inner.up, inner.up ^ 1
    # A flood finds the tree's nodes. Those that wait are chained by their unused `sibling`.
    tree, nodes[start].tree, nodes[start].sibling = nodes[start].tree, _NONE, _NONE
    while start != _NONE:
        _join_tree(graph, start, _FREE, _NONE, _NONE, now)
        vertex, size, start = nodes[start].first, nodes[start].size, nodes[start].sibling
        for _ in range(size):
            for arc in graph.arcs[graph.starts[vertex] : graph.starts[vertex + 1]]:
                other = _node(graph, arc ^ 1)
                if nodes[other].tree == tree:
                    nodes[other].tree, nodes[other].sibling, start = _NONE, start, other
            vertex = nodes[vertex].next


@routine
def _link_ring(graph: _Graph, arc: int, mark: int) -> int:
    """Link the ring that an arc closes in a tree, and return its node nearest to the root."""
    nodes, start = graph.nodes, _node(graph, arc)
    at, nodes[start].mark = start, mark
    while nodes[at].up != _NONE:
        at = _node(graph, nodes[at].up ^ 1)
        nodes[at].mark = mark
    base = _node(graph, arc ^ 1)
    while nodes[base].mark != mark:
        nodes[base].ring, nodes[base].sibling = nodes[base].up, _node(graph, nodes[base].up ^ 1)
        base = nodes[base].sibling
    while True:
        at = _node(graph, arc)
        nodes[at].ring, nodes[at].sibling = arc, _node(graph, arc ^ 1)
        if at == base:
            return base
        arc = nodes[at].up ^ 1


@routine
def _shrink(graph: _Graph, index: int, base: int, now: int) -> None:
    """Make a linked ring into an outer blossom."""
    nodes, blossom, at, largest = graph.nodes, graph.nodes[index], base, base
    blossom.tree, blossom.mate, blossom.up = nodes[base].tree, nodes[base].mate, nodes[base].up
    while nodes[at].sibling != base:
        at = nodes[at].sibling
        _join_tree(graph, at, _OUTER, blossom.tree, _NONE, now)
        largest = at if nodes[at].size > nodes[largest].size else largest
    blossom.rate, blossom.dual, blossom.shift = _OUTER, -now, nodes[largest].shift
    blossom.first, blossom.last = nodes[largest].first, nodes[largest].last
    blossom.size, blossom.largest, at = nodes[largest].size, largest, largest
    nodes[blossom.first].leads = index
    while True:
        at = nodes[at].sibling
        node = nodes[at]
        node.dual, node.rate, node.tree = node.dual + now, _FREE, _NONE
        if at == largest:
            return
        _lead(graph, at, blossom.first, node.shift - blossom.shift)
        nodes[blossom.last].next, blossom.last = node.first, node.last
        blossom.size += node.size


@routine
def _lead(graph: _Graph, index: int, leader: int, payment: int) -> None:
    vertex = graph.nodes[graph.nodes[index].first]
    for _ in range(graph.nodes[index].size):
        vertex.leader, vertex.paid = leader, vertex.paid + payment
        vertex = graph.nodes[vertex.next]


@routine
def _open(graph: _Graph, index: int) -> int:
    """Replace a free blossom by its ring, matched, and return the node that takes over its mate."""
    nodes, blossom = graph.nodes, graph.nodes[index]
    at = blossom.largest
    while True:
        at = nodes[at].sibling
        nodes[at].shift, nodes[nodes[at].first].leads = blossom.shift, at
        if at == blossom.largest:
            break
        _lead(graph, at, nodes[at].first, 0)
    at = base = _node(graph, blossom.mate)
    nodes[base].mate = blossom.mate
    while nodes[at].sibling != base:
        first = nodes[nodes[at].sibling]
        at = first.sibling
        first.mate, nodes[at].mate = first.ring, first.ring ^ 1
    return base


@routine
def _expand(graph: _Graph, index: int, now: int) -> None:
    """Open an inner blossom. The tree keeps the even way round its ring."""
    nodes, tree, up = graph.nodes, graph.nodes[index].tree, graph.nodes[index].up
    _join_tree(graph, index, _FREE, _NONE, _NONE, now)
    base = _open(graph, index)
    at = entry = _node(graph, up)
    if (
        nodes[entry].mate == nodes[entry].ring
    ):  # that way leads forwards, from the entry to the base
        while at != base:
            _grow(graph, at, tree, up, now)
            outer = nodes[nodes[at].sibling]
            up, at = outer.ring ^ 1, outer.sibling
    else:
        at = base
        while at != entry:
            _join_tree(graph, at, _INNER, tree, nodes[at].ring, now)
            outer = nodes[at].sibling
            _join_tree(graph, outer, _OUTER, tree, nodes[outer].mate, now)
            at = nodes[outer].sibling
    _join_tree(graph, at, _INNER, tree, up, now)
