"""Choosing the form in which an instance's energies are computed."""

from typing import Any

from gibbsga.models.energy import chain, dense, sparse
from gibbsga.models.instance import Instance


def energy_model(instance: Instance) -> Any:
    """The instance as the functions of `updates` take it, with scratch of its own."""
    route = chain if chain.suits(instance) else dense if instance.size.is_dense else sparse
    return route.build(instance)
