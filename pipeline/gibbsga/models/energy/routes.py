"""Choosing the form in which an instance's energies are computed."""

from typing import Any
from weakref import WeakKeyDictionary

from gibbsga.compiled.jit import kernel
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.models.energy import chain, dense, sparse
from gibbsga.models.energy.updates import evaluate
from gibbsga.models.genomes import Words
from gibbsga.models.instance import Instance

_built: WeakKeyDictionary[Instance, Any] = WeakKeyDictionary()


def energy_model(instance: Instance) -> Any:
    """The instance as the functions of `updates` take it, with scratch of its own."""
    if instance not in _built:
        route = chain if instance.size.is_chain else dense if instance.size.is_dense else sparse
        _built[instance] = route.build(instance)
    model = _built[instance]
    scratch = (aligned_zeros(array.shape, array.dtype) for array in model.scratch)
    return model._replace(scratch=type(model.scratch)(*scratch))


@kernel
def fill_energies(model: Any, genomes: Words, energies: Words) -> None:
    evaluate(model, genomes, energies)
