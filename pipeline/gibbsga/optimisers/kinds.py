"""The kinds of optimiser that a sweep file can name."""

import pkgutil

from gibbsga.optimisers.keys import Optimiser

# Imported only when named, so that a mistake in a sweep file is answered before Numba loads.
KINDS = {
    "ga": "gibbsga.optimisers.ga.keys:Ga",
    "annealing": "gibbsga.optimisers.annealing.keys:Annealing",
    "python": "gibbsga.optimisers.python.keys:Python",
}
# `gibbsga anneal` makes this one, and stores hold it; a sweep file cannot name it.
_STORED_KINDS = KINDS | {"shadow": "gibbsga.optimisers.shadow:Shadow"}


def optimiser_type(kind: str) -> type[Optimiser]:
    return pkgutil.resolve_name(_STORED_KINDS[kind])
