"""What is known of one instance. All optimisers of a sweep share it."""

import base64
import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gibbsga import schema
from gibbsga.aliases import Floats
from gibbsga.sweep.models import Model


@dataclass(frozen=True, kw_only=True)
class Record:
    """Energies are per spin. schema.INSTANCE_VARIABLES explains the fields."""

    checksum: int
    search_energy: float
    best_energy: float
    best_spins: str
    ground_exact: bool
    search_agreed: bool
    curve_error: float
    curve_beta_max: float
    quench_energy: float
    curve: Floats | None = field(default=None, compare=False)  # (CURVE_VARIABLES, node), if kept

    def offered(self, energy: float, spins: str) -> Self:
        """With a run's best configuration if that is lower, or as low and first in the alphabet.

        So the outcome is the same whichever run comes first.
        """
        if energy < self.search_energy and (energy, spins) < (self.best_energy, self.best_spins):
            return replace(self, best_energy=energy, best_spins=spins)
        return self

    def variables(self, model: Model, disorder: int) -> dict[str, Any]:
        """The values of INSTANCE_VARIABLES."""
        own = {
            name: value for name, value in vars(self).items() if name in schema.INSTANCE_VARIABLES
        }
        return own | model.ground(disorder, self.best_energy, self.ground_exact)

    def as_text(self) -> str:
        curve = None if self.curve is None else self.curve.astype("<f8").tobytes()
        return json.dumps(vars(self) | {"curve": curve and base64.b64encode(curve).decode()})

    @classmethod
    def from_text(cls, text: str) -> Self:
        known = json.loads(text)
        if known["curve"]:
            nodes = np.frombuffer(base64.b64decode(known["curve"]), "<f8")
            known["curve"] = nodes.reshape(len(schema.CURVE_VARIABLES), -1)
        return cls(**known)
