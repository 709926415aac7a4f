"""Remembering what is derived from an instance, for as long as the instance lives."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from gibbsga.models.instance import Instance


def per_instance[Derived](derive: Callable[[Instance], Derived]) -> Callable[[Instance], Derived]:
    known: WeakKeyDictionary[Instance, Derived] = WeakKeyDictionary()

    @functools.wraps(derive)
    def remembered(instance: Instance) -> Derived:
        if instance not in known:
            known[instance] = derive(instance)
        return known[instance]

    return remembered
