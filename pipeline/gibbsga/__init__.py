"""A thermometer for genetic algorithms on spin glasses."""

import importlib
from typing import TYPE_CHECKING, Any

from gibbsga.errors import InputError, WorkError
from gibbsga.version import __version__

if TYPE_CHECKING:
    from gibbsga.analysis.race import race
    from gibbsga.analysis.summary import reduce
    from gibbsga.api.couplings import best_spins, couplings, fields, labels
    from gibbsga.api.holland import holland
    from gibbsga.api.logs import learn
    from gibbsga.api.measuring import measure
    from gibbsga.api.plots import plot
    from gibbsga.api.results import open
    from gibbsga.api.single import simulate
    from gibbsga.api.sweeps import run
    from gibbsga.thermometer.limits import internal_energy

__all__ = [
    "InputError",
    "WorkError",
    "__version__",
    "best_spins",
    "couplings",
    "fields",
    "holland",
    "internal_energy",
    "labels",
    "learn",
    "measure",
    "open",
    "plot",
    "race",
    "reduce",
    "run",
    "simulate",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "best_spins": "api.couplings",
    "couplings": "api.couplings",
    "fields": "api.couplings",
    "holland": "api.holland",
    "internal_energy": "thermometer.limits",
    "labels": "api.couplings",
    "learn": "api.logs",
    "measure": "api.measuring",
    "plot": "api.plots",
    "race": "analysis.race",
    "open": "api.results",
    "reduce": "analysis.summary",
    "run": "api.sweeps",
    "simulate": "api.single",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gibbsga' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gibbsga.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
