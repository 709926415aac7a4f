"""The genetic algorithm in a sweep file."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from gibbsga.compiled.seeds import seed_from
from gibbsga.files.toml import AnyCase, Real, Whole, problem
from gibbsga.models.sizes import Size
from gibbsga.optimisers.ga.costs import generation_cycles
from gibbsga.optimisers.ga.parameters import Parameters
from gibbsga.optimisers.keys import MOST_MEMBERS, Axis, Exponent, Optimiser, Sample, Setting

if TYPE_CHECKING:
    from gibbsga.models.genomes import Words
    from gibbsga.models.instance import Instance
    from gibbsga.optimisers.engine import Engine

Probability = Annotated[Real, Field(ge=0, le=1)]
CrossoverName = Literal["one-point", "two-point", "uniform"]
SelectionName = Literal["tournament", "tournament-with-replacement", "boltzmann"]

# These enter every seed, in this order. Any other parameter does so only away from its default.
_SEEDED = ("p_c", "p_m", "sigma", "beta_s", "population", "elite", "crossover", "selection")


class Ga(Optimiser):
    always_swept = "sigma", "beta_s", "p_c", "p_m", "mutations"

    sigma: Axis[Annotated[Whole, Field(ge=1)]] | None = None
    beta_s: Axis[Annotated[Real, Field(ge=0, le=1e50)]] | None = None
    p_c: Axis[Probability]
    p_m: Axis[Probability] | None = None
    mutations: Axis[Annotated[Real, Field(ge=0)]] | None = None
    population: Axis[Annotated[Whole, Field(ge=2, le=MOST_MEMBERS)]] = (100,)
    elite: Axis[Annotated[Whole, Field(ge=0)]] = (0,)
    crossover: Axis[Annotated[CrossoverName, AnyCase]] = ("one-point",)
    selection: Axis[Annotated[SelectionName, AnyCase]] = ("tournament",)
    local_search: Axis[StrictBool] = (False,)
    p_m_exponent: Axis[Exponent] = (0.0,)
    beta_s_exponent: Axis[Exponent] = (0.0,)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.p_m and self.mutations:
            raise problem("p_m and mutations (n·p_m) say the same; keep one")
        if not (self.p_m or self.mutations):
            raise problem("p_m is missing; add it, or mutations, which is n·p_m")
        if "boltzmann" not in self.selection:
            if self.beta_s or any(self.beta_s_exponent):
                key = "beta_s" if self.beta_s else "beta_s_exponent"
                raise problem(f'{key} needs selection = "boltzmann"; add that, or use sigma')
            if not self.sigma:
                raise problem("sigma is missing; add it")
        elif len(self.selection) > 1:
            raise problem("selection mixes boltzmann with tournaments; use an optimiser for each")
        elif self.sigma or not self.beta_s:
            raise problem('selection = "boltzmann" takes beta_s; give it in place of sigma')
        size = self.population[0]
        if self.sigma and self.sigma[-1] > size:
            raise problem(f"sigma = {self.sigma[-1]} exceeds population = {size}; lower sigma")
        if self.elite[-1] >= size:
            raise problem(f"elite = {self.elite[-1]} fills population = {size}; lower elite")
        return self

    def objection(self, size: Size) -> str | None:
        if size.n < 3 and "two-point" in self.crossover:
            return 'crossover = "two-point" needs n ≥ 3; raise n'
        if self.mutations and self.mutations[-1] > size.n:
            return f"mutations = {self.mutations[-1]:g} exceeds n = {size.n}; lower mutations"
        return super().objection(size)

    def cycles(self, size: Size, setting: Setting) -> float:
        return generation_cycles(size, parameters(setting, size.n))

    def seed(self, setting: Setting, n: int, sample: Sample) -> int:
        return seed_from("run", sample.checksum, *seeded_values(setting, n), *sample[1:])

    def engine(
        self, instance: Instance, setting: Setting, recorded: Words, keep_populations: bool
    ) -> Engine:
        from gibbsga.optimisers.ga.engine import GaEngine

        return GaEngine(instance, parameters(setting, instance.n), recorded, keep_populations)


def parameters(setting: Setting, n: int) -> Parameters:
    values = dict(setting)
    if "mutations" in values:
        values["p_m"] = values.pop("mutations") / n
    return Parameters(**values)


def seeded_values(setting: Setting, n: int) -> list[str | float]:
    values = dict(vars(parameters(setting, n)))
    seeded = [values.pop(name) for name in _SEEDED]
    changed = {name: value for name, value in values.items() if value != getattr(Parameters, name)}
    return seeded + [f"{name}={value!r}" for name, value in sorted(changed.items())]
