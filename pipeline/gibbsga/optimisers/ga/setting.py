"""The parameters of a GA."""

from dataclasses import dataclass

from gibbsga.compiled.seeds import seed_from


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One point of a sweep's grid. Boltzmann selection reads `beta_s`; tournaments read `sigma`."""

    p_c: float
    p_m: float
    sigma: int = 0
    beta_s: float = 0.0
    population: int = 100
    elite: int = 0
    crossover: str = "one-point"
    selection: str = "tournament"

    def seed(self, purpose: str, checksum: int, root_seed: int, disorder: int, seed: int) -> int:
        """A run's seed, from values alone."""
        return seed_from(purpose, checksum, *vars(self).values(), root_seed, disorder, seed)
