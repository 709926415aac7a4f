"""Stores of format 1. They are read where they stand, and rebuilt before anything is written."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from gibbsga.errors import InputError
from gibbsga.optimisers.kinds import optimiser_type
from gibbsga.store.chunks import METADATA, read_attributes, read_metadata
from gibbsga.sweep import stored

MEAN_SCHEDULE = "each setting's learned schedule"  # what its annealer followed by default

_ADDED_SINCE = re.compile(
    "optimiser|optimiser_kind|samples|local_search|p_m_exponent|beta_s_exponent|j0|j|h|shape|degree"
    "|energy_min_so_far|evaluations|beta_local|quench_energy|backup/.*|problems/.*"
)
_NOT_IN_ANNEALING = re.compile(
    "energy_variance|beta_matched|variance_ratio|diversity"
    "|instances/.*|(best|search|ground|given|curve)_.*|checksum"
)


def holds(name: str, optimiser_kind: str) -> bool:
    """Whether a store of format 1 has this array of today's format."""
    return not (
        _ADDED_SINCE.fullmatch(name)
        or (optimiser_kind == "shadow" and _NOT_IN_ANNEALING.fullmatch(name))
    )


def header_fields(path: Path) -> dict[str, Any]:
    root = read_metadata(path)
    try:
        attributes = root["attributes"]
        grid = stored.from_attributes(attributes)
        if schedule := attributes.get("schedule"):
            power = re.fullmatch(r"β = (.*) t\^(.*)", schedule)
            keys = {"beta0": power[1], "xi": power[2]} if power else {}
            table = grid.optimiser.table() | keys | {"kind": "shadow"}
            shadow = optimiser_type("shadow").model_validate(table)
            grid = replace(grid, name="anneal", optimiser=shadow)
        done = root["consolidated_metadata"]["metadata"]["done"]
        return {
            "grid": grid,
            "chunks": tuple(done["chunk_grid"]["configuration"]["chunk_shape"]),
            "revision": 1,
            "versions": tuple(json.loads(attributes["versions"])),
            "stream": attributes["gibbsga_stream"],
            "format": 1,
        }
    except KeyError, TypeError, ValueError, AttributeError:
        raise InputError(
            f"{path / METADATA}: is damaged, and format 1 keeps no other copy of the sweep's "
            "definition; restore that file, or use another --out"
        ) from None


def follows_mean_schedule(path: Path) -> bool:
    return read_attributes(path).get("schedule") == MEAN_SCHEDULE


def mixture(path: Path) -> InputError:
    return InputError(
        f"{path}: its files disagree on the sweep, as in a copy that was only partly refreshed; "
        "copy the whole store again"
    )
