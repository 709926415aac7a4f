"""The parameters of one GA on one instance."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """Boltzmann selection reads `beta_s`; tournaments read `sigma`."""

    p_c: float
    p_m: float
    sigma: int = 0
    beta_s: float = 0.0
    population: int = 100
    elite: int = 0
    crossover: str = "one-point"
    selection: str = "tournament"
    local_search: bool = False
    p_m_exponent: float = 0.0
    beta_s_exponent: float = 0.0
