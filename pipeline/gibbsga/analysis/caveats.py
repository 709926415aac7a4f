"""How far a row can be trusted, and what its user can do about it."""

import math
from typing import Any

import numpy as np

from gibbsga.analysis.averages import Averages
from gibbsga.analysis.ensembles import Ensemble

_RESAMPLED_NOTES = {
    "disorders": [],
    "seeds": ["one instance: intervals resample its seeds"],
    "none": ["one sample: no intervals"],
}


def _more_samples(ensemble: Ensemble) -> str:
    if ensemble.logged is not None:
        return "add logs of more runs"
    if ensemble.label("kind") in ("file", "data"):
        return "add seeds, or more instances to the model"
    return "add disorders"


def _to_decide(averages: Averages, row: dict[str, Any]) -> str:
    """Once a run has left its Gibbs curve, no number of samples can show the learner's lag."""
    on_curve = averages.timeline.t[max(averages.last_matched, 0)]
    if 10 * row.get("t_min", math.nan) <= on_curve < row.get("t_max", math.nan):
        return "end --window where xi_matched ends, which the note in xi.csv gives"
    return _more_samples(averages.ensemble)


def _more_generations(ensemble: Ensemble) -> str:
    """Nothing for an annealer, which cools for as long as its schedule says."""
    if ensemble.label("optimiser_kind") == "annealing":
        return ""
    return "raise generations" if ensemble.logged is None else "log a longer run"


def _advice(averages: Averages, row: dict[str, Any]) -> list[str]:
    ensemble, timeline, notes = averages.ensemble, averages.timeline, []
    if row["verdict"] == "undecided":
        notes.append(f"undecided: {_to_decide(averages, row)}")
    if row["verdict"] == "learner-limited":
        notes.append("the learner lags: quote xi_matched, or raise the learning rate")
    if row["still_cooling"] and (remedy := _more_generations(ensemble)):
        notes.append(f"still cooling, or too noisy to show a plateau: {remedy}")
    elif row["still_cooling"]:
        notes.append("still cooling at the end of its schedule")
    elif not row["plateau"]:
        notes.append("no plateau: beta has not risen enough to level off")
    if averages.last_supported < timeline.last:
        notes.append(
            f"from generation {timeline.t[averages.last_supported + 1]:.0f} a run is colder than "
            "its Gibbs curve supports, so beta enters no fit: raise effort"
        )
    return notes


def caveats(
    averages: Averages, row: dict[str, Any], cooling: list[str], decay: list[str]
) -> dict[str, Any]:
    """The flags of a `row`, and the notes of both tables, which continue those of the fits."""
    ensemble = averages.ensemble
    instances, count = ensemble.instances, ensemble.disorders
    exact, given = (
        instances.get(f"ground_{how}", np.array(how == "given")).all() for how in ("exact", "given")
    )
    disagreed = int((instances.get("search_agreed", np.ones(1)) == 0).sum())
    refuted = bool(instances.get("given_refuted", np.zeros(1)).any())
    lowered = np.sum(instances.get("best_energy", 0) < instances.get("search_energy", -math.inf))
    shared = [*_RESAMPLED_NOTES[ensemble.resampled]]
    if disagreed:
        shared.append(f"search repeats disagreed on {disagreed} of {count} instances: raise effort")
    if lowered:
        shared.append(f"runs beat the search on {lowered} of {count} instances")
    cooling += _advice(averages, row)
    if math.isnan(row.get("residual_quench", math.nan)):
        decay.append("no residual_quench: the runs hold no quench_energy")
    unreached = given and bool(
        np.any(instances["ground_energy"] < instances.get("best_energy", -math.inf))
    )
    if unreached:
        decay.append("nothing reached the given ground_energy")
    if refuted:
        decay.append("the given ground_energy is wrong, and is not used")
    ground = "exact" if exact else "given" if given else "best-found"
    return {
        "ground": "limit" if "ground_limit" in instances else ground,
        "disorders": count,
        "runs": ensemble.runs,
        "resampled": ensemble.resampled,
        "disagreed": disagreed > 0,
        "unresolved": averages.last_supported < averages.timeline.last,
        "to_decide": _to_decide(averages, row),
        "more_generations": _more_generations(ensemble),
        "given_refuted": refuted,
        "given_unreached": unreached,
        "xi_note": "; ".join(cooling + shared),
        "residual_note": "; ".join(decay + shared),
    }
