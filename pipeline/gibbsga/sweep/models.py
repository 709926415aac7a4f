"""The models of a sweep, as the user defines them."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gibbsga.files.toml import AnyCase, Real, Table, Whole, problem
from gibbsga.models.sizes import MOST_SPINS, Size

if TYPE_CHECKING:
    from gibbsga.models.instance import Instance

MOST_SK_SPINS = 10_000

_PRINTED_DIGITS = 1e-9  # a given ground energy may have been rounded for print
_ARRAYS = ("first", "second", "weights", "fields")


class _Model(Table):
    is_given: ClassVar[bool] = False  # by the user, and so needs `packed` to be built again

    gibbs: Annotated[Literal["instance", "limit"], AnyCase] = "instance"
    effort: Real = Field(1.0, gt=0, le=1e6)

    @property
    def size(self) -> Size:
        raise NotImplementedError

    @property
    def stores_curve(self) -> bool:
        """Whether an instance's curve is too dear to compute again for each batch of runs."""
        return self.gibbs == "instance" and not self.size.is_chain

    @property
    def coordinates(self) -> dict[str, Any]:
        names = "kind", "gibbs", "energy_scale"
        return {"n": self.size.n} | {name: getattr(self, name) for name in names}

    @property
    def packed(self) -> bytes:
        """What a store must keep beside the keys to build the instances again."""
        return b""

    @property
    def reading_bytes(self) -> float:
        """The most memory that reading the model took."""
        return 0

    def samples(self, disorders: int) -> int:
        """How many instances it has in a sweep that asks for so many."""
        return disorders

    def meaning(self, samples: int) -> dict[str, Any]:
        """All that runs on the first `samples` instances depend on, under labels for messages."""
        return self.model_dump()

    def regrounded(self, asked: "Model") -> Self:
        """This stored model, with those keys of `asked` that change no run."""
        return self

    def only(self, disorders: Sequence[int]) -> Self:
        """The model with no more in it than a task on these instances needs."""
        return self

    def ground(self, disorder: int, best: float, exact: bool) -> dict[str, Any]:
        """What residuals are measured from, as variables, given the lowest energy found."""
        return {"ground_energy": best, "ground_given": False, "given_refuted": False}

    def describe(self) -> str:
        """What was read, in one line; empty if the sweep file says it all."""
        return ""

    def describe_best(self, best: Sequence[float]) -> str:
        """The same for the lowest energy per spin found on each instance."""
        return ""


class GeneratedModel(_Model):
    kind: Annotated[Literal["chain", "sk", "lattice"], AnyCase]
    n: Annotated[Whole, Field(ge=2, le=MOST_SPINS)] | None = None
    shape: tuple[Annotated[Whole, Field(ge=3)], ...] | None = None
    j0: Real = Field(0.0, ge=-1e50, le=1e50)
    j: Real = Field(1.0, ge=0, le=1e50)
    couplings: Annotated[Literal["gaussian", "bimodal"], AnyCase] = "gaussian"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind == "lattice":
            if not self.shape or self.n:
                raise problem("a lattice takes shape and not n; write, say, shape = [16, 16]")
            if self.size.n > MOST_SPINS:
                raise problem(f"shape has over {MOST_SPINS:,} sites; use a smaller one")
            if self.gibbs == "limit":
                raise problem('gibbs = "limit" does not exist for a lattice; use "instance"')
        elif not self.n or self.shape is not None:
            raise problem(f'kind = "{self.kind}" takes n and not shape; write, say, n = 500')
        elif self.kind == "sk" and self.n > MOST_SK_SPINS:
            raise problem(f"n = {self.n} is too large for SK; use at most {MOST_SK_SPINS}")
        if self.energy_scale < 1e-50:
            raise problem("j0 and j are both 0, which leaves no couplings; raise one")
        if self.kind == "sk" and self.j == 0 and self.gibbs == "limit":
            raise problem('SK at j = 0 has no invertible limit curve; use gibbs = "instance"')
        return self

    @property
    def size(self) -> Size:
        if self.shape:
            return Size(math.prod(self.shape), math.prod(self.shape) * len(self.shape))
        n = self.n or 0
        return Size(n, n - 1, True) if self.kind == "chain" or n == 2 else Size(n, math.comb(n, 2))

    @property
    def energy_scale(self) -> float:
        return math.hypot(self.j0, self.j)

    def instance(self, root_seed: int, disorder: int) -> "Instance":
        from gibbsga.models.generators import generate_instance  # SciPy is slow to import

        return generate_instance(
            self.kind,
            self.shape or (self.size.n,),
            j0=self.j0,
            j=self.j,
            couplings=self.couplings,
            root_seed=root_seed,
            disorder=disorder,
        )


class FileReference(_Model):
    """A file's model as the sweep file gives it."""

    kind: Annotated[Literal["file"], AnyCase]
    gibbs: Annotated[Literal["instance"], AnyCase] = "instance"
    path: str
    format: Annotated[Literal["maxcut", "ising", "coo"], AnyCase]
    ground_energy: Real | None = None
    energy_scale: Annotated[Real, Field(gt=0)] | None = None


class FileModel(FileReference):
    """A file's model with its contents, so that no worker or later command needs the file."""

    is_given = True

    energy_scale: float
    file_size: Size
    checksum: int
    unit: float
    offset: float
    rounding: float
    contents: bytes = Field(b"", exclude=True, repr=False)  # the integer arrays, as an .npz

    @classmethod
    def holding(cls, reference: FileReference, instance: "Instance") -> Self:
        packed = io.BytesIO()
        np.savez_compressed(packed, **{name: getattr(instance, name) for name in _ARRAYS})
        read = ("energy_scale", "checksum", "unit", "offset", "rounding")
        return cls(
            **reference.model_dump() | {name: getattr(instance, name) for name in read},
            file_size=instance.size,
            contents=packed.getvalue(),
        )

    @property
    def size(self) -> Size:
        return self.file_size

    @property
    def packed(self) -> bytes:
        return self.contents

    def samples(self, disorders: int) -> int:
        return 1

    def meaning(self, samples: int) -> dict[str, Any]:
        keys = self.model_dump(include={"kind", "gibbs", "effort", "format"})
        read = {
            "size": tuple(self.size),
            "checksum": self.checksum,
            "unit": self.unit,
            "offset": self.offset,
        }
        edited = {f"path: the edited file's {name}": value for name, value in read.items()}
        return keys | edited | {"energy_scale": self.energy_scale}

    def regrounded(self, asked: "Model") -> Self:
        return self.model_copy(update=asked.model_dump(include={"ground_energy"}))

    def ground(self, disorder: int, best: float, exact: bool) -> dict[str, Any]:
        found = super().ground(disorder, best, exact)
        if self.ground_energy is None:
            return found
        given = self.ground_energy / self.size.n
        slack = self.rounding / self.size.n + _PRINTED_DIGITS * abs(given)
        refuted = best < given - slack or (exact and best > given + slack)
        if refuted or exact:
            return found | {"given_refuted": refuted}
        energy = given if given < best - slack else best
        return found | {"ground_energy": energy, "ground_given": True}

    def instance(self, root_seed: int, disorder: int) -> "Instance":
        from gibbsga.models.instance import Instance

        with np.load(io.BytesIO(self.contents)) as arrays:
            first, second, weights, fields = (arrays[name] for name in _ARRAYS)
        return Instance(
            first, second, weights, fields, self.unit, self.offset, self.energy_scale, self.rounding
        )


Model = GeneratedModel | FileModel


def stored_model(table: Mapping[str, Any], packed: bytes) -> Model:
    """A model from its `model_dump` and its `packed`, as a store of any format holds them."""
    if table["kind"] == "file":
        return FileModel.model_validate({**table, "contents": packed})
    return GeneratedModel.model_validate(table)
