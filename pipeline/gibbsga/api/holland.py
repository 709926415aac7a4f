"""Holland's condition, on a run that kept its populations."""

from collections.abc import Mapping

import xarray as xr

from gibbsga.errors import InputError
from gibbsga.thermometer.holland import holland_sides


def holland(
    run: xr.Dataset, schema: Mapping[int, int] | str, beta: str = "beta_matched"
) -> xr.Dataset:
    """Both sides of the modified Holland condition, for a run that kept its populations.

    A schema fixes some spins: `{0: +1, 2: -1}`, or `"+*-"` from spin 0 on. The result has its
    `probability` P, and dP/dt as `measured` and as `predicted` for a Gibbs distribution that
    follows the run's variable `beta`.
    """
    if "spins" not in run or run.sizes.get("generation", 0) < 2:
        raise InputError(
            "holland needs simulate(..., keep_populations=True), at two generations or more"
        )
    if isinstance(schema, str):
        schema = {
            site: {"+": 1, "-": -1}.get(sign, 0) for site, sign in enumerate(schema) if sign != "*"
        }
    if not all(
        site in range(run.sizes["spin"]) and spin in (1, -1) for site, spin in schema.items()
    ):
        raise InputError(f"a schema sets spins from 0 to {run.sizes['spin'] - 1} to +1 or -1")
    members = (run["spins"].to_numpy()[..., list(schema)] == list(schema.values())).all(axis=-1)
    arrays = (run[name].to_numpy() for name in ("energies", beta, "generation"))
    sides = members.mean(axis=1), *holland_sides(members, *arrays)
    names = "probability", "measured", "predicted"
    return xr.Dataset(
        {name: ("generation", side) for name, side in zip(names, sides, strict=True)},
        run["beta"].coords,
    )
