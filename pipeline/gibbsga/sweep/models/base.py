"""What the store and the driver may ask of any model."""

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from gibbsga.files.toml import AnyCase, Real, Table
from gibbsga.models.sizes import Size

if TYPE_CHECKING:
    from gibbsga.sweep.models import Model

Effort = Annotated[Real, Field(gt=0, le=1e6)]


class AnyModel(Table):
    is_given: ClassVar[bool] = False  # by the user, and so needs `packed` to be built again

    gibbs: Annotated[Literal["instance", "limit"], AnyCase] = "instance"
    effort: Effort = 1.0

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
        unset = dict.fromkeys(("j0", "j", "h", "degree"), math.nan) | {"shape": ""}
        return {"n": self.size.n} | {name: getattr(self, name) for name in names} | unset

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
        """All that runs on the first `samples` instances depend on, under labels for messages.

        A label that only one of two models has is not compared.
        """
        return {"kind": self.coordinates["kind"]} | self.model_dump()  # kind decides the others

    def regrounded(self, asked: Model) -> Self:
        """This stored model, with those keys of `asked` that change no run."""
        return self

    def only(self, disorders: Sequence[int]) -> Self:
        """The model with no more in it than a task on these instances needs."""
        return self

    def ground(self, disorder: int, best: float, exact: bool) -> dict[str, Any]:
        """What residuals are measured from, as variables, given the lowest energy found."""
        return {"ground_energy": best, "ground_given": False, "given_refuted": False}

    def labels(self, disorder: int) -> Sequence[Hashable]:
        """The user's name of each spin."""
        return range(self.size.n)

    def describe(self) -> str:
        """What was read, in one line; empty if the sweep file says it all."""
        return ""

    def describe_best(self, best: Sequence[float]) -> str:
        """The same for the lowest energy per spin found on each instance."""
        return ""
