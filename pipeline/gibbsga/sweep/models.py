"""The models of a sweep, as the user defines them."""

import base64
import io
import math
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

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

    def ground(self, best: float, exact: bool) -> dict[str, Any]:
        """What residuals are measured from, as variables, given the lowest energy found."""
        return {"ground_energy": best, "ground_given": False, "given_refuted": False}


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

    @property
    def ground_energy(self) -> None:
        return None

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

    energy_scale: float
    file_size: Size
    checksum: int
    unit: float
    offset: float
    rounding: float
    contents: str = Field(exclude=True, repr=False)  # the integer arrays, as base64 of an .npz

    @classmethod
    def holding(cls, reference: FileReference, instance: "Instance") -> Self:
        packed = io.BytesIO()
        np.savez_compressed(packed, **{name: getattr(instance, name) for name in _ARRAYS})
        read = ("energy_scale", "checksum", "unit", "offset", "rounding")
        return cls(
            **reference.model_dump() | {name: getattr(instance, name) for name in read},
            file_size=instance.size,
            contents=base64.b64encode(packed.getvalue()).decode(),
        )

    @property
    def size(self) -> Size:
        return self.file_size

    def ground(self, best: float, exact: bool) -> dict[str, Any]:
        found = super().ground(best, exact)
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

        with np.load(io.BytesIO(base64.b64decode(self.contents))) as arrays:
            first, second, weights, fields = (arrays[name] for name in _ARRAYS)
        return Instance(
            first, second, weights, fields, self.unit, self.offset, self.energy_scale, self.rounding
        )


Model = GeneratedModel | FileModel
