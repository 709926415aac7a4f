"""Choosing the form in which an instance's energies are computed."""

from typing import Any

from gibbsga.compiled.jit import kernel
from gibbsga.models.energy import chain, dense, sparse
from gibbsga.models.energy.updates import evaluate
from gibbsga.models.genomes import Words
from gibbsga.models.instance import Instance


def energy_model(instance: Instance) -> Any:
    """The instance as the functions of `updates` take it, with scratch of its own."""
    route = chain if instance.size.is_chain else dense if instance.size.is_dense else sparse
    return route.build(instance)


@kernel
def fill_energies(model: Any, genomes: Words, energies: Words) -> None:
    evaluate(model, genomes, energies)
