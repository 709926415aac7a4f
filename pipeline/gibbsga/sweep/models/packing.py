"""A user's problem as a store keeps it: a few numbers as text, and its arrays as bytes."""

import io
import json
import numbers
import zlib
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gibbsga.errors import InputError
from gibbsga.files.toml import Table
from gibbsga.models.sizes import Size

if TYPE_CHECKING:
    from gibbsga.files.problems import Problem
    from gibbsga.models.instance import Instance

_ARRAYS = ("first", "second", "weights", "fields")
_NUMBERS = ("unit", "offset", "energy_scale", "rounding")


class PackedProblem(Table):
    name: str
    format: str
    size: Size
    checksum: int
    unit: float
    offset: float
    energy_scale: float
    rounding: float
    is_rounded: bool = False
    linear_terms: int = 0
    labels_checksum: int | None = None  # format 1 kept no labels
    ground_energy: float | None = None
    span: tuple[int, int]  # of its arrays, as an .npz, in the model's contents

    @classmethod
    def append(cls, problem: Problem, contents: io.BytesIO) -> Self:
        """Write the problem's arrays at the end of `contents`."""
        instance, labels, packed = problem.instance, _labels_as_json(problem.labels), io.BytesIO()
        arrays = {name: getattr(instance, name) for name in _ARRAYS}
        np.savez_compressed(packed, labels=np.frombuffer(labels, np.uint8), **arrays)
        start = contents.tell()
        return cls(
            **{name: getattr(problem, name) for name in ("name", "format", "linear_terms")},
            **{name: getattr(instance, name) for name in ("size", "checksum", *_NUMBERS)},
            is_rounded=bool(instance.is_rounded),
            labels_checksum=zlib.crc32(labels),
            span=(start, start + contents.write(packed.getbuffer())),
        )

    def instance(self, contents: bytes) -> Instance:
        from gibbsga.models.instance import Instance  # SciPy is slow to import

        with self._open(contents) as arrays:
            read = {name: arrays[name] for name in _ARRAYS}
        return Instance(**read, **self.model_dump(include=set(_NUMBERS)))

    def labels(self, contents: bytes) -> Sequence[Hashable]:
        if self.labels_checksum is None:
            raise InputError(
                f"a store of format 1 keeps no labels; its spins are those of {self.name} in "
                "ascending order, from 0 or from 1 as the file counts"
            )
        with self._open(contents) as arrays:
            held = json.loads(arrays["labels"].tobytes())
        return range(held, held + self.size.n) if isinstance(held, int) else _with_tuples(held)

    def _open(self, contents: bytes) -> Any:
        return np.load(io.BytesIO(contents[slice(*self.span)]), allow_pickle=False)


def _labels_as_json(labels: Sequence[Hashable]) -> bytes:
    """Their list, or only the first of consecutive whole numbers."""
    first = labels[0]
    if isinstance(first, int) and list(labels) == list(range(first, first + len(labels))):
        return json.dumps(int(first)).encode()
    return json.dumps(list(labels), default=_plain).encode()


def _plain(label: Any) -> float | str:
    if isinstance(label, numbers.Real):
        return int(label) if isinstance(label, numbers.Integral) else float(label)
    return str(label)


def _with_tuples(held: Any) -> Any:
    return tuple(map(_with_tuples, held)) if isinstance(held, list) else held
