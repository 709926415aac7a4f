"""The GA's residual energy beside that of annealing, on the same instances."""

import numpy as np
import xarray as xr

from gibbsga.analysis.ensembles import ensembles, setting_coordinates, setting_dimensions
from gibbsga.analysis.summary import with_bounds

COLUMNS = ("beta", *with_bounds("residual_ga", "residual_annealing", "difference"))


def compare(runs: xr.Dataset, annealed: xr.Dataset) -> xr.Dataset:
    """Both residuals against generation. `difference` is the annealer's less the GA's."""
    settings = setting_dimensions(runs)
    # Without the stores' chunks to follow, the two sides' ensembles come in the same order.
    sides = (
        side[["beta", "energy_mean", "done"]]
        .drop_encoding()
        .assign(ground_energy=runs["ground_energy"])
        for side in (runs, annealed)
    )
    pairs = zip(*(ensembles(side, False) for side in sides), strict=True)
    dimensions = (*settings, "generation")
    table = np.empty((len(COLUMNS), *(runs.sizes[name] for name in dimensions)))
    for ga, annealing in pairs:
        first, second = (ga.samples.means(side.sums["residual"]) for side in (ga, annealing))
        intervals = [ga.samples.interval(rows) for rows in (first, second, second - first)]
        beta = ga.samples.means(annealing.sums["beta"])[0]
        table[:, *ga.position] = [beta, *np.maximum(intervals[0] + intervals[1], 0), *intervals[2]]
    return xr.Dataset(
        {name: (dimensions, values) for name, values in zip(COLUMNS, table, strict=True)},
        setting_coordinates(runs),
    )
