"""Annealing in a sweep file."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from gibbsga.aliases import Floats
from gibbsga.files.toml import AnyCase, Real, Whole, problem
from gibbsga.models.sizes import Size
from gibbsga.optimisers.keys import MOST_MEMBERS, Axis, Exponent, Optimiser, Setting

if TYPE_CHECKING:
    from gibbsga.models.genomes import Words
    from gibbsga.models.instance import Instance
    from gibbsga.optimisers.engine import Engine

Beta = Annotated[Real, Field(ge=0, le=1e12)]
ScheduleName = Literal["power", "logarithmic", "linear", "geometric"]

_TAKES = {"power": "xi", "logarithmic": None, "linear": "beta_final", "geometric": "beta_final"}
_FEWEST_FOR_LANES = 8


class Annealing(Optimiser):
    schedule: Axis[Annotated[ScheduleName, AnyCase]]
    beta0: Axis[Beta]
    xi: Axis[Exponent] | None = None
    beta_final: Axis[Beta] | None = None
    population: Axis[Annotated[Whole, Field(ge=1, le=MOST_MEMBERS)]] = (1,)
    resample: Axis[StrictBool] = (False,)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for schedule in self.schedule:
            for key in ("xi", "beta_final"):
                if key == _TAKES[schedule] and not getattr(self, key):
                    raise problem(f'schedule = "{schedule}" needs {key}; add it')
                if key != _TAKES[schedule] and getattr(self, key):
                    raise problem(f'schedule = "{schedule}" takes no {key}; remove it')
            if schedule != "linear" and 0 in (*self.beta0, *(self.beta_final or ())):
                raise problem(f'schedule = "{schedule}" needs β above 0; only "linear" can use 0')
        if any(self.resample) and self.population[0] == 1:
            raise problem("resample needs several walkers; add, say, population = 1000")
        return self

    def betas(self, setting: Setting, generations: Words) -> Floats:
        """β in units of 1/E. Generation 0 is random, so its β is 0."""
        t, beta0 = np.maximum(generations, 1).astype(np.float64), setting["beta0"]
        progress = (t - 1) / (self.generations - 1) if self.generations > 1 else t
        match setting["schedule"]:
            case "power":
                beta = beta0 * t ** setting["xi"]
            case "logarithmic":
                beta = beta0 * np.log2(1 + t)
            case "linear":
                beta = beta0 + (setting["beta_final"] - beta0) * progress
            case _:
                beta = beta0 * (setting["beta_final"] / beta0) ** progress
        return np.where(generations > 0, beta, 0.0)

    def cycles(self, size: Size, setting: Setting) -> float:
        walkers, degree = setting["population"], 2 * size.edges / size.n
        if _in_lanes(size, setting):
            return 100 + -(-walkers // 64) * (200 + size.n * (25 + 6 * degree))
        spread = 10 * size.words if size.is_dense else 3 * degree
        return 100 + walkers * (20 + size.n * (4 + spread / 6))

    def memory(self, size: Size) -> float:
        return (self.most_members + 64) * size.n * (4.2 if size.is_dense else 1.2)

    def engine(
        self, instance: Instance, setting: Setting, recorded: Words, keep_populations: bool
    ) -> Engine:
        from gibbsga.optimisers.annealing.engine import AnnealingEngine

        return AnnealingEngine(
            instance,
            setting["population"],
            self.cycles(instance.size, setting),
            recorded,
            keep_populations,
            schedule=lambda generations: self.betas(setting, generations),
            resample=setting["resample"],
            in_lanes=_in_lanes(instance.size, setting),
        )


def _in_lanes(size: Size, setting: Setting) -> bool:
    """Whether walkers move 64 at a time. The choice shapes the random stream, so it is fixed."""
    return not size.is_dense and setting["population"] >= _FEWEST_FOR_LANES
