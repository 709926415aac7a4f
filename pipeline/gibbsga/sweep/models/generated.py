"""The models whose disorder samples are drawn from a seed."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gibbsga.files.toml import AnyCase, Real, Whole, problem
from gibbsga.models.sizes import MOST_EDGES, MOST_SPINS, Size
from gibbsga.sweep.models.base import AnyModel

if TYPE_CHECKING:
    from gibbsga.models.instance import Instance

MOST_SK_SPINS = 10_000

Kind = Literal["chain", "sk", "lattice", "regular", "diluted"]


class GeneratedModel(AnyModel):
    kind: Annotated[Kind, AnyCase]
    n: Annotated[Whole, Field(ge=2, le=MOST_SPINS)] | None = None
    shape: tuple[Annotated[Whole, Field(ge=3)], ...] | None = None
    degree: Annotated[Real, Field(gt=0)] | None = None
    j0: Real = Field(0.0, ge=-1e50, le=1e50)
    j: Real = Field(1.0, ge=0, le=1e50)
    h: Real = Field(0.0, ge=-1e50, le=1e50)
    couplings: Annotated[Literal["gaussian", "bimodal"], AnyCase] = "gaussian"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check_spins()
        self._check_degree()
        if self.energy_scale < 1e-50:
            raise problem("j0 and j are both 0, which leaves no couplings; raise one")
        if self.gibbs == "limit":
            self._check_limit()
        return self

    def _check_spins(self) -> None:
        if self.kind == "lattice":
            if not self.shape or self.n:
                raise problem("a lattice takes shape and not n; write, say, shape = [16, 16]")
            if math.prod(self.shape) > MOST_SPINS:
                raise problem(f"shape has over {MOST_SPINS:,} sites; use a smaller one")
        elif not self.n or self.shape is not None:
            raise problem(f'kind = "{self.kind}" takes n and not shape; write, say, n = 500')
        elif self.kind == "sk" and self.n > MOST_SK_SPINS:
            raise problem(f"n = {self.n} is too large for SK; use at most {MOST_SK_SPINS}")

    def _check_degree(self) -> None:
        n, degree = self.n or 0, self.degree
        if self.kind not in ("regular", "diluted"):
            if degree:
                raise problem(f'kind = "{self.kind}" takes no degree; use "regular" or "diluted"')
        elif not degree:
            raise problem(f'kind = "{self.kind}" needs a degree; write, say, degree = 3')
        elif self.kind == "regular" and (degree % 1 or n * degree % 2):
            raise problem(
                f"no regular graph has n = {n} and degree = {degree:g}; "
                "the degree must be whole, and one of the two even"
            )
        elif degree > (most := min(n - 1, 2 * MOST_EDGES / n)) or degree < 2 / n:
            raise problem(
                f"degree = {degree:g} is out of range at n = {n}; use {2 / n:g} to {most:g}"
            )

    def _check_limit(self) -> None:
        if self.kind not in ("chain", "sk"):
            graph = "lattice" if self.shape else "random graph"
            raise problem(f'gibbs = "limit" does not exist for a {graph}; use "instance"')
        if self.h:
            raise problem(f'gibbs = "limit" does not exist at h = {self.h:g}; use "instance"')
        if self.kind == "sk" and self.j == 0:
            raise problem('SK at j = 0 has no invertible limit curve; use gibbs = "instance"')

    @property
    def size(self) -> Size:
        """A diluted graph's edges are their expected number."""
        if self.shape:
            return Size(math.prod(self.shape), math.prod(self.shape) * len(self.shape))
        n = self.n or 0
        if self.degree:
            return Size(n, round(n * self.degree / 2))
        if self.kind == "chain" or n == 2:
            return Size(n, n - 1, is_chain=not self.h)
        return Size(n, math.comb(n, 2))

    @property
    def energy_scale(self) -> float:
        return math.hypot(math.hypot(self.j0, self.j), self.h)

    @property
    def coordinates(self) -> dict[str, Any]:
        own = self.model_dump(include={"j0", "j", "h", "degree"}, exclude_none=True)
        return super().coordinates | own | {"shape": "x".join(map(str, self.shape or ()))}

    def instance(self, root_seed: int, disorder: int) -> Instance:
        from gibbsga.models.generators import generate_instance  # SciPy is slow to import

        return generate_instance(
            self.kind,
            self.shape or (self.size.n,),
            j0=self.j0,
            j=self.j,
            h=self.h,
            degree=self.degree,
            couplings=self.couplings,
            root_seed=root_seed,
            disorder=disorder,
        )
