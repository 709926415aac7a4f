"""The search for a ground state: independent lineages, in rounds that double their work."""

from collections.abc import Callable

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.metropolis import Spins
from gibbsga.thermometer.renormalisation import Renormalisation, lowest_of
from gibbsga.thermometer.tabu import TabuSearch

_PARENTS = 4


def search_ground_state(
    instance: Instance, effort: float, checkpoint: Checkpoint
) -> tuple[Spins, bool]:
    """The lowest configuration found, and whether the lineages agreed on its energy.

    They agree if all reached it and, on a sparse instance, several times as much work found nothing
    lower: annealing can fall into one broad valley every time long before it finds a deeper one.
    """
    size = instance.size
    advance = (_walking if size.is_dense else _breeding)(instance, checkpoint)
    lineages: list[list[Spins]] = [[] for _ in range(costs.LINEAGES)]
    record: list[Spins] = []
    lowest, reached_at = 0, 0
    for work in costs.ground_rounds(size, effort):
        for at, lineage in enumerate(lineages):
            advance(lineage, work, seed_from("lineage", instance.checksum, work, at))
        leaders = [lineage[-1] for lineage in lineages]
        energies = [int(instance.integer_energy(spins)) for spins in leaders]
        record = [lowest_of(instance, record + leaders)]
        if not size.is_dense and len(set(energies)) > 1:
            # The lineages never see this child, so they stay independent.
            breeder = Renormalisation(work, seed_from("all", instance.checksum, work), checkpoint)
            record = [breeder.recombine(instance, record + leaders)]
        before, lowest = lowest, int(instance.integer_energy(record[0]))
        if lowest < before:
            reached_at = 0
        if max(energies) == lowest:
            reached_at = reached_at or work
            if work >= costs.patience(size) * reached_at:
                return record[0], True
    return record[0], False


# Adds to a lineage with so much work and a seed. The last of a lineage is its lowest.
_Advance = Callable[[list[Spins], int, int], None]


def _breeding(instance: Instance, checkpoint: Checkpoint) -> _Advance:
    def advance(lineage: list[Spins], sweeps: int, seed: int) -> None:
        breeder = Renormalisation(sweeps, seed, checkpoint)
        lineage.append(breeder.descend(instance))
        if len(lineage) > 1:
            lineage.append(breeder.recombine(instance, lineage[-_PARENTS:]))

    return advance


def _walking(instance: Instance, checkpoint: Checkpoint) -> _Advance:
    """A dense instance has no domains, and its annealing is dear, so tabu search does better."""
    walker = TabuSearch(instance)

    def advance(lineage: list[Spins], walks: int, seed: int) -> None:
        lineage.append(lowest_of(instance, [*lineage[-1:], walker.search(walks, seed, checkpoint)]))

    return advance
