"""Single runs in this process."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from gibbsga import schema
from gibbsga.errors import InputError
from gibbsga.execution import tasks
from gibbsga.generations import recorded_generations
from gibbsga.models.instance import Instance
from gibbsga.optimisers.ga.costs import generation_cycles
from gibbsga.optimisers.ga.engine import Engine
from gibbsga.sweep.definition import Ga, Learning, Sweep
from gibbsga.sweep.models import FileReference, GeneratedModel, Model
from gibbsga.sweep.reading import check_sweep
from gibbsga.thermometer.curve import Curve
from gibbsga.thermometer.holland import holland_sides, satisfied_bonds
from gibbsga.thermometer.learner import Learner

_MOST_KEPT_BYTES = 2 * 10**9
_KEYS = {
    key for table in (Ga, Learning, GeneratedModel, FileReference) for key in table.model_fields
}
_BOND_FIGURE_CYCLES = 2e9


def simulate(
    kind: str,
    *,
    generations: int,
    disorder: int = 0,
    seed: int = 0,
    root_seed: int = 0,
    record: Sequence[int] | None = None,
    keep_populations: bool = False,
    **keys: Any,
) -> xr.Dataset:
    """One run, with no cluster and no files: the very run that a sweep makes with these values.

    `keys` are those of a sweep file's `[ga]`, `[learning]` and model tables, as in
    `simulate("chain", n=2000, generations=1000, sigma=2, p_c=0.1, p_m=0.001)`. `record` lists
    the generations to keep in place of the logarithmic grid. `keep_populations` adds their
    `spins` (as int8, so widen them before a product) and total `energies`, member by member.
    """
    for key in keys.keys() - _KEYS:
        raise InputError(f"simulate: unknown key {key!r}; use {', '.join(sorted(_KEYS))}")
    ga = {key: keys.pop(key) for key in Ga.model_fields if key in keys}
    learning = {key: keys.pop(key) for key in Learning.model_fields if key in keys}
    table = {"generations": generations, "root_seed": root_seed, "ga": ga, "learning": learning}
    sweep = check_sweep(table | {"models": {kind: {"kind": kind, **keys}}}, "simulate")
    if max(sweep.shape) > 1:
        raise InputError("simulate makes one run, so it takes no lists; use gibbsga.run for those")
    if not all(isinstance(index, int | np.integer) and index >= 0 for index in (disorder, seed)):
        raise InputError(
            f"disorder = {disorder!r} and seed = {seed!r} must be whole numbers from 0"
        )
    recorded = recorded_generations(sweep.generations) if record is None else np.unique(record)
    if not (
        len(recorded)
        and recorded.dtype.kind in "iu"
        and 0 <= recorded[0] <= recorded[-1] <= generations
    ):
        raise InputError(f"record must list whole generations from 0 to {generations}")
    setting = (0,) * len(sweep.swept)
    return _simulate(
        sweep, 0, setting, int(disorder), int(seed), recorded.astype(np.int64), keep_populations
    )


@functools.lru_cache(maxsize=4)
def _prepared(model: Model, root_seed: int, disorder: int) -> tuple[Instance, tasks.Record, Curve]:
    """Remembered, as a search for the ground state takes far longer than a run."""
    [record] = tasks.survey_instances(model, root_seed, [disorder], lambda: None)
    instance = model.instance(root_seed, disorder)
    return instance, record, tasks.gibbs_curve(model, instance, record)


def _simulate(
    sweep: Sweep,
    model_index: int,
    position: tuple[int, ...],
    disorder: int,
    seed: int,
    recorded: NDArray[np.int64],
    keep_populations: bool,
) -> xr.Dataset:
    model, setting = sweep.model(model_index), sweep.setting(position)
    if (
        keep_populations * len(recorded) * setting.population * max(model.size.n, 64)
        > _MOST_KEPT_BYTES
    ):
        raise InputError("the populations would take over 2 GB; record fewer generations")
    instance, record, curve = _prepared(model, sweep.root_seed, disorder)
    engine = Engine(instance, setting, recorded, keep_populations)
    learner = Learner(curve, sweep.learning.t0, sweep.learning.rate, instance.energy_scale)
    beta = learner.follow(
        map(instance.per_spin, engine.run(sweep.root_seed, disorder, seed)), recorded
    )
    values = tasks.run_variables(instance, curve, engine.statistics, beta)

    variables: dict[str, Any] = {
        name: ("generation", curve, {"long_name": variable.description})
        for (name, variable), curve in zip(schema.RUN_VARIABLES.items(), values, strict=True)
    }
    found = tasks.beaten_record(instance, engine, record)
    variables |= {
        name: value for name, value in record.items() if name in schema.INSTANCE_VARIABLES
    }
    if found:
        variables["best_energy"] = found[0]
    variables |= model.ground(variables["best_energy"], variables["ground_exact"]) | {"done": True}
    if keep_populations:
        variables["spins"] = ("generation", "member", "spin"), engine.populations()
        variables["energies"] = ("generation", "member"), instance.total(engine.kept_energies)
    coordinates = {
        "generation": recorded,
        "model": sweep.axes["model"][model_index],
        **{key: getattr(setting, key) for key in (*sweep.swept, *sweep.fixed)},
        "disorder": disorder,
        "seed": seed,
        **model.coordinates,
    }
    return xr.Dataset(variables, coordinates, sweep.to_attributes())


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


def bond_satisfaction(sweep: Sweep) -> xr.Dataset | None:
    """Three generations of the sweep's first run on a chain, if it has one, bond by bond."""
    chains = [at for at, model in enumerate(sweep.models.values()) if model.kind == "chain"]
    position = (0,) * len(sweep.swept)
    if not chains:
        return None
    model, setting = sweep.model(chains[0]), sweep.setting(position)
    if 3 * setting.population * model.size.n > _MOST_KEPT_BYTES / 10:
        return None
    affordable = 10 ** max(
        int(np.log10(_BOND_FIGURE_CYCLES / generation_cycles(model.size, setting))), 1
    )
    last = min(sweep.generations, affordable, 10**4)
    recorded = np.unique(np.rint(last ** np.array([0.25, 0.5, 1])).astype(np.int64))
    run = _simulate(sweep, chains[0], position, 0, 0, recorded, keep_populations=True)
    instance = _prepared(model, sweep.root_seed, 0)[0]
    bonds = instance.weights.astype(np.float64) * instance.unit
    return run.assign(
        strength=("bond", np.abs(bonds)),
        satisfied=(("generation", "bond"), satisfied_bonds(run["spins"].to_numpy(), bonds)),
    )
