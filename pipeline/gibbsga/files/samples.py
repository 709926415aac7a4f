"""A user's samples, as spins in a problem's order. dimod is never imported."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.errors import InputError


def read_spins(samples: Any, labels: Sequence[Hashable]) -> tuple[NDArray[np.int8], Floats]:
    """Rows of ±1, and how often each occurred. A binary 1 is a spin of +1."""
    counts = None
    if hasattr(samples, "record") and hasattr(samples, "variables"):  # a dimod SampleSet
        counts = samples.record.num_occurrences.astype(np.float64)
        samples = samples.record.sample[:, _places(list(samples.variables), labels)]
    elif isinstance(samples, pd.DataFrame) and not isinstance(samples.columns, pd.RangeIndex):
        # As dimod's to_pandas_dataframe writes them.
        if "num_occurrences" in samples and "num_occurrences" not in labels:
            counts = pd.to_numeric(samples["num_occurrences"], errors="coerce").to_numpy(np.float64)
            samples = samples.drop(
                columns=[*{"energy", "num_occurrences"} - {*labels}], errors="ignore"
            )
        samples = samples.iloc[:, _places(list(samples), labels)]
    try:
        values = np.atleast_2d(samples)
    except ValueError:
        raise InputError("spins: its rows differ in length; give every spin in each") from None
    if values.dtype.kind not in "biuf":
        raise InputError("spins: is not an array of numbers, nor a dimod SampleSet")
    if values.ndim != 2 or values.shape[1] != len(labels):
        raise InputError(
            f"spins: has the shape {values.shape}, and the problem has {len(labels)} spins; "
            "give a row for each sample and a column for each spin"
        )
    up = values == 1
    if not ((up | (values == -1)).all() or (up | (values == 0)).all()):
        found = ", ".join(map(str, np.unique(values)[:5]))
        raise InputError(f"spins: holds {found}; give only -1 and +1, or only 0 and 1")
    counts = np.ones(len(up)) if counts is None else counts
    if not (np.all((counts >= 0) & (counts % 1 == 0)) and counts.any()):
        raise InputError("spins: holds no samples, or num_occurrences that are not counts")
    return 2 * up[counts > 0].view(np.int8) - 1, counts[counts > 0]


def _places(variables: list[Hashable], labels: Sequence[Hashable]) -> list[int]:
    places = {variable: place for place, variable in enumerate(variables)}
    lacking, spare = [label for label in labels if label not in places], places.keys() - labels
    if lacking:
        fault = f"lacks the problem's variable {lacking[0]!r:.60}"
    elif spare:
        fault = f"has the variable {min(spare, key=places.__getitem__)!r:.60}, unlike the problem"
    elif len(places) < len(variables):
        fault = "has a variable twice"
    else:
        return [places[label] for label in labels]
    raise InputError(f"spins: {fault}; give both the same labels")
