"""The search for a sparse instance's ground state: independent lineages, in doubling rounds."""

from collections.abc import Callable
from functools import partial

from gibbsga.aliases import Checkpoint
from gibbsga.compiled.seeds import seed_from
from gibbsga.models.instance import Instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.metropolis import Spins
from gibbsga.thermometer.patches import planar_patches, polish
from gibbsga.thermometer.renormalisation import Renormalisation, lowest_of

_PARENTS = 4


def breed_ground_state(
    instance: Instance, effort: float, checkpoint: Checkpoint
) -> tuple[Spins, bool]:
    """The lowest configuration found, and whether the lineages agreed on its energy.

    They agree if all reached it and several times as much work found nothing lower: annealing can
    fall into one broad valley every time long before it finds a deeper one.
    """
    lineages: list[list[Spins]] = [[] for _ in range(costs.LINEAGES)]
    record: list[Spins] = []
    lowest, reached_at = 0, 0
    rounds, polish = costs.ground_rounds(instance.size, effort), _polisher(instance, checkpoint)
    for work in rounds:
        # Slow annealing favours the broadest valley. Where patches finish the descent, many quick
        # ones do better.
        sweeps, tries = (rounds[0], costs.polished_tries(rounds[0], work)) if polish else (work, 1)
        for at, lineage in enumerate(lineages):
            for attempt in range(tries):
                seed = seed_from("lineage", instance.checksum, work, at) ^ attempt
                breeder = Renormalisation(sweeps, seed, checkpoint)
                spins = breeder.descend(instance)
                lineage.append(polish(spins) if polish else spins)
                if len(lineage) > 1:
                    lineage.append(breeder.recombine(instance, lineage[-_PARENTS:]))
        leaders = [lineage[-1] for lineage in lineages]
        energies = [int(instance.integer_energy(spins)) for spins in leaders]
        record = [lowest_of(instance, record + leaders)]
        if len(set(energies)) > 1:
            # The lineages never see this child, so they stay independent.
            seed = seed_from("all", instance.checksum, work)
            breeder = Renormalisation(sweeps, seed, checkpoint)
            record = [breeder.recombine(instance, record + leaders)]
        before, lowest = lowest, int(instance.integer_energy(record[0]))
        if lowest < before:
            reached_at = 0
        if max(energies) == lowest:
            reached_at = reached_at or work
            if work >= costs.patience(instance.size) * reached_at:
                return record[0], True
    return record[0], False


def _polisher(instance: Instance, checkpoint: Checkpoint) -> Callable[[Spins], Spins] | None:
    """What solves the instance's planar patches, if it has any that are worth it."""
    if instance.fields.any() or not costs.may_have_patches(instance.size):
        return None
    patches = planar_patches(instance, checkpoint)
    return partial(polish, instance, patches, checkpoint) if patches else None
