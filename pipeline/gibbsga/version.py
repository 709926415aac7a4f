"""The versions that a store records and checks."""

import functools
import hashlib
from pathlib import Path

__version__ = "0.2.0"

# The layout of a store. Raising it needs a migration and a new fixture in tests/fixtures.
FORMAT_VERSION = 2

# Raised when the same parameters would give other runs: a change to an optimiser's random stream
# or to the learner. A store is never filled by two such versions. The search may improve without
# it, since a store keeps each instance's curve.
STREAM_VERSION = 1


@functools.cache
def source_digest(*packages: str) -> str:
    """A digest of the source of some subpackages, or of all: it tells two checkouts apart."""
    root = Path(__file__).parent
    files = sorted(path for name in packages or (".",) for path in (root / name).rglob("*.py"))
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
