"""The versions that a store records and checks."""

__version__ = "0.1.0"

# The layout of runs.zarr. Raising it needs a migration and a new fixture in tests/fixtures.
FORMAT_VERSION = 1

# Raised when the same parameters would give other numbers: a change to the GA's random stream,
# the learner or the search. A store is never filled by two such versions.
STREAM_VERSION = 1
