"""A user's optimiser in a sweep file."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from gibbsga.errors import InputError
from gibbsga.models.sizes import Size
from gibbsga.optimisers.keys import Optimiser, Setting, ascending, coordinate, is_list
from gibbsga.optimisers.python import code

if TYPE_CHECKING:
    from gibbsga.models.genomes import Words
    from gibbsga.models.instance import Instance
    from gibbsga.optimisers.engine import Engine

_OWN_KEYS = ("kind", "generations", "function")
_GUESSED_MEMBERS = 100


class Python(Optimiser):
    """A store holds the function's name and digest, but never its code."""

    interpreted = True

    function: str
    digest: str
    arguments: dict[str, tuple[Any, ...]]
    lists: list[str]  # the arguments that are dimensions
    packed: Any = Field(None, exclude=True, repr=False)

    @classmethod
    def from_user(cls, table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        own = {str(key).lower(): value for key, value in table.items()}
        given = {key: value for key, value in table.items() if str(key).lower() not in _OWN_KEYS}
        function = own.get("function")
        packed: code.Files | code.Pickled
        try:
            if callable(function):
                packed = code.from_function(function)
                function = getattr(function, "__qualname__", type(function).__name__)
            elif isinstance(function, str | os.PathLike):
                function = os.fspath(function)
                packed = code.from_file(function, folder)
            else:
                raise InputError('is missing; add, say, function = "umda.py:evolve"')
        except InputError as error:
            raise InputError(f"function: {error}") from None
        return {key: own[key] for key in _OWN_KEYS if key in own} | {
            "function": function,
            "digest": packed.digest,
            "packed": packed,
            "arguments": {key: _argument(key, given) for key in given},
            "lists": [key for key in given if is_list(given[key])],
        }

    @property
    def values(self) -> dict[str, tuple[Any, ...]]:
        return dict(sorted(self.arguments.items()))

    @property
    def swept(self) -> dict[str, tuple[Any, ...]]:
        return {key: values for key, values in self.values.items() if key in self.lists}

    @property
    def most_members(self) -> int:
        return _GUESSED_MEMBERS

    def meaning(self) -> dict[str, Any]:
        return super().meaning() | {"function: the edited code's digest": self.digest}

    def table(self) -> dict[str, Any]:
        return self.model_dump()

    def cycles(self, size: Size, setting: Setting) -> float:
        """A guess at NumPy code, which the driver corrects once runs come back."""
        return 2e5 + 30 * _GUESSED_MEMBERS * size.n

    def engine(
        self, instance: Instance, setting: Setting, recorded: Words, keep_populations: bool
    ) -> Engine:
        from gibbsga.optimisers.python.engine import PythonEngine

        cycles = self.cycles(instance.size, setting)
        return PythonEngine(instance, cycles, recorded, keep_populations, self.packed, setting)


def _argument(key: Any, given: Mapping[str, Any]) -> tuple[Any, ...]:
    """An argument's values, which must be able to label an axis."""
    if not (isinstance(key, str) and key.isidentifier() and key.isascii() and key[0] != "_"):
        raise InputError(f"{key!r} cannot name an argument; use letters, digits and _")
    if coordinate(key) != key and coordinate(key) in given:
        raise InputError(f"{key} would be called {coordinate(key)} in the results; rename one")
    values = list(given[key]) if is_list(given[key]) else [given[key]]
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    kinds = set(map(type, values))
    if kinds == {int, float}:
        values, kinds = list(map(float, values)), {float}
    usable = all(
        (isinstance(value, str) and value.isprintable())
        or (isinstance(value, int) and abs(value) < 2**63)
        or (isinstance(value, float) and math.isfinite(value))
        for value in values
    )
    try:
        if len(kinds) > 1 or not usable:
            raise ValueError("must be a finite number, a text or a boolean, or a list of one kind")
        return ascending(tuple(values))
    except ValueError as error:
        raise InputError(f"{key} = {given[key]!r:.80} {error}") from None
