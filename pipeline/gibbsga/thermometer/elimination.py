"""Exact answers for graphs of small width, by removing one spin at a time.

Removing a spin leaves a table over its remaining neighbours. Taking minima gives the ground state,
and taking Gibbs averages gives the curve.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import interpolate, special

from gibbsga.aliases import Checkpoint, Floats
from gibbsga.models.instance import Instance
from gibbsga.thermometer.curve import Curve, beta_nodes, bounded_curve

type Table = NDArray[Any]  # an axis of length 2 for each spin, up then down, and then any others
type Scope = tuple[int, ...]  # a spin, then its neighbours when it is removed, in order of removal

_MOST_SPINS = 10_000
_WIDEST = 20
_MOST_ENTRIES = 2**24
_CURVE_ENTRIES, _CURVE_ENTRIES_PER_SPIN = 8192, 32
_NODE_STRIDE = 2  # interpolating between every second node moves u by under 10⁻⁶ E

_SIGNS = np.array([1, -1])


class Plan(NamedTuple):
    scopes: list[Scope]
    entries: int  # of all its tables

    @property
    def affords_curve(self) -> bool:
        """The curve needs every table at hundreds of temperatures."""
        return self.entries <= _CURVE_ENTRIES + _CURVE_ENTRIES_PER_SPIN * len(self.scopes)


def plan_elimination(instance: Instance) -> Plan | None:
    """Always remove a spin with the fewest neighbours. None if the tables would be too large."""
    if instance.n > _MOST_SPINS or instance.size.edges > _WIDEST * instance.n:
        return None
    starts, ends, _ = instance.adjacency
    neighbours = [set(row.tolist()) for row in np.split(ends, starts[1:-1])]
    queue = sorted((len(others), site) for site, others in enumerate(neighbours))
    places: dict[int, int] = {}
    entries = 0
    while queue:
        degree, site = heapq.heappop(queue)
        if site in places or degree != len(neighbours[site]):
            continue
        places[site], entries = len(places), entries + (2 << degree)
        if degree > _WIDEST or entries > _MOST_ENTRIES:
            return None
        for other in neighbours[site]:
            neighbours[other] |= neighbours[site]
            neighbours[other] -= {site, other}
            heapq.heappush(queue, (len(neighbours[other]), other))
    scopes = [(site, *sorted(neighbours[site], key=places.__getitem__)) for site in places]
    return Plan(scopes, entries)


def eliminated_ground_state(
    instance: Instance, plan: Plan, checkpoint: Checkpoint
) -> NDArray[np.int8]:
    choices = []

    def minimise(table: Table) -> Table:
        choices.append(table[1] < table[0])
        return np.minimum(table[0], table[1])

    _eliminate(instance, plan, lambda energies: energies, minimise, checkpoint)
    down = np.zeros(instance.n, np.int8)
    for (site, *others), choice in zip(plan.scopes[::-1], choices[::-1], strict=True):
        down[site] = choice[tuple(down[others])]
    return (1 - 2 * down).astype(np.int8)


def eliminated_curve(instance: Instance, plan: Plan, ground: int, checkpoint: Checkpoint) -> Curve:
    """An entry holds ln Z, and the mean and variance of the energy, at each β. All three add."""
    nodes = beta_nodes(instance.energy_scale)
    beta = nodes[::_NODE_STRIDE]
    per_energy = np.stack([-beta * instance.unit, np.ones_like(beta), np.zeros_like(beta)])

    def average(table: Floats) -> Floats:
        log_z, mean, variance = np.moveaxis(table, -2, 0)
        down, gap = special.expit(log_z[1] - log_z[0]), mean[1] - mean[0]
        spread = variance[0] + down * (variance[1] - variance[0] + (1 - down) * gap**2)
        return np.stack([np.logaddexp(*log_z), mean[0] + down * gap, spread], axis=-2)

    _, mean, variance = _eliminate(
        instance, plan, lambda energies: energies[..., None, None] * per_energy, average, checkpoint
    )
    energy = instance.per_spin(mean)
    spline = interpolate.CubicHermiteSpline(beta, energy, -variance * instance.unit**2 / instance.n)
    floor, top = instance.per_spin(ground), instance.per_spin(round(mean[0]))
    return bounded_curve(nodes, spline(nodes), spline(nodes, 1), floor, top)


def _eliminate(
    instance: Instance,
    plan: Plan,
    from_energies: Callable[[Table], Table],
    remove_first: Callable[[Table], Table],
    checkpoint: Checkpoint,
) -> Table:
    """The one entry that is left when every spin is gone."""
    starts, ends, weights = instance.adjacency
    # Tables wait for the first spin of their scope; those with no spin left wait under ().
    waiting: dict[Scope, dict[Scope, Table]] = defaultdict(dict)
    for scope in plan.scopes:
        checkpoint()
        site, rest = scope[0], scope[1:]
        row = slice(starts[site], starts[site + 1])
        couplings = dict(zip(ends[row].tolist(), weights[row].tolist(), strict=True))
        field = np.array(instance.fields[site], np.int64)
        for other in rest:
            field = np.add.outer(field, couplings.get(other, 0) * _SIGNS)
        table = from_energies(np.multiply.outer(-_SIGNS, field))
        for spins, earlier in waiting.pop((site,), {}).items():
            absent = tuple(at for at, spin in enumerate(scope) if spin not in spins)
            table += np.expand_dims(earlier, absent)
        tables = waiting[rest[:1]]
        tables[rest] = tables.get(rest, 0) + remove_first(table)
    return waiting[()][()]
