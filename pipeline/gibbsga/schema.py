"""The names, types and meanings of everything in runs.zarr, declared once."""

import math
from typing import Any, NamedTuple


class Variable(NamedTuple):
    dtype: str
    fill: Any  # what an entry reads before it is computed
    description: str


def _real(description: str) -> Variable:
    return Variable("float64", math.nan, description)


def _whole(description: str) -> Variable:
    return Variable("int64", 0, description)


def _flag(description: str) -> Variable:
    return Variable("bool", False, description)


def _text(description: str) -> Variable:
    return Variable("str", "", description)


# A sweep has `sigma` or `beta_s`. That, `p_c` and `p_m` are always dimensions. The others are
# dimensions where the sweep gives a list, and scalar coordinates where it does not.
ALWAYS_SWEPT = ("sigma", "beta_s", "p_c", "p_m")
SETTING_KEYS = (*ALWAYS_SWEPT, "population", "elite", "crossover", "selection")

COORDINATES = {
    "model": _text("the model's name in the sweep"),
    "n": _whole("number of spins"),
    "kind": _text("chain, sk, lattice or file"),
    "gibbs": _text("the curve that temperatures are read from: limit or instance"),
    "energy_scale": _real("the energy E that makes t0, rate and beta_s free of units"),
    "sigma": _whole("tournament size"),
    "beta_s": _real("inverse temperature of Boltzmann selection, times E"),
    "p_c": _real("crossover probability"),
    "p_m": _real("mutation probability"),
    "population": _whole("population size"),
    "elite": _whole("best members that survive unchanged"),
    "crossover": _text("kind of crossover"),
    "selection": _text("kind of selection"),
    "disorder": _whole("disorder sample"),
    "seed": _whole("run on that sample"),
    "generation": _whole("generation"),
}

# Dimensions: model, the settings, disorder, seed, generation.
RUN_VARIABLES = {
    "energy_mean": _real("mean energy per spin of the population"),
    "energy_min": _real("energy per spin of the best member"),
    "energy_variance": _real("Var(H)/n within the population, with divisor M - 1"),
    "beta": _real("learned inverse temperature"),
    "beta_matched": _real("inverse temperature at which the Gibbs energy equals energy_mean"),
    "variance_ratio": _real("energy_variance over -du/dbeta; NaN where beta_matched is infinite"),
    "diversity": _real("mean Hamming distance between two members, over n"),
}

SOMETIMES_UNDEFINED = "variance_ratio"

# The same dimensions, in the store of an annealing.
ANNEAL_VARIABLES = {
    "energy_mean": _real("mean energy per spin over the generation's M proposals"),
    "energy_min": _real("lowest energy per spin among the generation's M proposals"),
    "beta": _real("inverse temperature of the schedule"),
}

# Dimensions: those of a run variable, less generation.
DONE = _flag("whether the run is stored")

# Dimensions: model, disorder.
INSTANCE_VARIABLES = {
    "best_energy": _real("the lowest energy per spin found"),
    "ground_energy": _real("energy per spin that residuals are measured from"),
    "ground_exact": _flag("whether ground_energy is proven"),
    "ground_given": _flag("whether ground_energy is the one in the sweep file"),
    "given_refuted": _flag("whether the ground_energy in the sweep file turned out to be wrong"),
    "search_energy": _real("lowest energy per spin before any run; runs may lower best_energy"),
    "search_agreed": _flag("whether independent repeats agreed on the ground state and the curve"),
    "curve_error": _real("largest standard error of the curve's energy; 0 for an exact curve"),
    "curve_beta_max": _real("largest beta that the curve resolves; inf for an exact curve"),
    "checksum": _whole("digest of the instance's couplings; 0 until the instance is stored"),
}

# These stand in the group `instances`. Among the runs, text would break xarray's `where`, and a
# further dimension would multiply the rows of `to_dataframe`.
BEST_SPINS = "instances/best_spins"
SPIN_VARIABLES = {BEST_SPINS: _text("the configuration of best_energy, as a + or - for each spin")}
CURVE_NODES = 1025
CURVE_VARIABLES = {
    "instances/curve_beta": _real("inverse temperature"),
    "instances/curve_energy": _real("Gibbs energy per spin"),
    "instances/curve_slope": _real("du/dbeta"),
}
