"""The parameters of a GA."""

from dataclasses import dataclass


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
