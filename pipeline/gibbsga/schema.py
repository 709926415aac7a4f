"""The names, types and meanings of everything in a store of runs, declared once."""

import math
import re
from typing import Any, NamedTuple

# What an entry of each type reads before it is computed.
FILLS = {"float64": math.nan, "int64": 0, "uint8": 0, "bool": False, "str": ""}


class Variable(NamedTuple):
    dtype: str
    description: str


def holding(values: Any, description: str) -> Variable:
    """The variable that an array needs."""
    return Variable("str" if values.dtype.kind in "OTU" else values.dtype.name, description)


def _real(description: str) -> Variable:
    return Variable("float64", description)


def _whole(description: str) -> Variable:
    return Variable("int64", description)


def _flag(description: str) -> Variable:
    return Variable("bool", description)


def _text(description: str) -> Variable:
    return Variable("str", description)


# The descriptions of coordinates. Their types follow from their values.
COORDINATES = {
    "model": "the model's name in the sweep",
    "n": "number of spins",
    "kind": "kind of model",
    "gibbs": "the curve that temperatures are read from: limit or instance",
    "energy_scale": "the energy E that makes t0, rate and the optimisers' betas free of units",
    "j0": "mean of a generated model's couplings; NaN for a given one",
    "j": "standard deviation of a generated model's couplings; NaN for a given one",
    "h": "a generated model's uniform field; NaN for a given one",
    "shape": "a lattice's sides, as in 16x16; empty for other models",
    "degree": "mean number of neighbours in a random graph; NaN for other models",
    "samples": "the model's number of disorder samples",
    "optimiser": "the optimiser's name in the sweep",
    "optimiser_kind": "kind of optimiser",
    "disorder": "disorder sample",
    "seed": "run on that sample",
    "generation": "generation",
}

# Dimensions: model, the optimiser's swept keys, disorder, seed, generation.
RUN_VARIABLES = {
    "energy_mean": _real("mean energy per spin of the population"),
    "energy_min": _real("energy per spin of the best member"),
    "energy_min_so_far": _real("lowest energy per spin in this or any earlier generation"),
    "energy_variance": _real("Var(H)/n within the population, with divisor M - 1"),
    "beta": _real("learned inverse temperature"),
    "beta_matched": _real("inverse temperature at which the Gibbs energy equals energy_mean"),
    "beta_local": _real("inverse temperature of greatest pseudo-likelihood, from a few members"),
    "variance_ratio": _real("energy_variance over -du/dbeta; NaN where beta_matched is infinite"),
    "diversity": _real("mean Hamming distance between two members, over n"),
    "evaluations": _real("energies and changes of energy that the optimiser has looked at"),
}

# These are never NaN in a run that is done, whatever the optimiser and the format.
ALWAYS_DEFINED = ("energy_mean", "energy_min", "beta")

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
    "quench_energy": _real("mean energy per spin after single-flip descent from random spins"),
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

# The group `backup` holds what it takes to check and restore all else, short of running again.
DIGESTS = "backup/digests"
DIGEST = _whole("digest of the run's values; 0 until it is stored")
RECORDS = "backup/records"
RECORD = _text("all that is known of the instance, as JSON")
PROBLEM = Variable("uint8", "the couplings of a model that the user gave, as bytes")

# Names of results, which an optimiser's key must not shadow as a coordinate.
TAKEN_NAMES = re.compile(
    "|".join([*COORDINATES, *RUN_VARIABLES, *INSTANCE_VARIABLES, "done|instances|backup|problems"])
    + "|node|member|spin|spins|energies|entrant|work"
    + "|xi|verdict|plateau|still_cooling|ground|disorders|runs|resampled|note|budget|success"
    + "|t_(min|max|gibbs|plateau)|local_exponent|ensemble_variance_ratio|behind_best"
    + "|disagreed|unresolved|given_unreached|undecided|evaluations_to_target|temperature|residual"
    + "|(xi|residual)_.*|temperature_(final|plateau|window_end)|.*_(low|high)"
    + "|cools_on|parted|gibbs_variance_ratio|to_decide|more_generations|logged"
    + "|evaluations_used|target|work_curve|record|setting"
)
