"""Seeds made from values, so that a stream never depends on a position in a grid."""

import hashlib


def seed_from(*values: str | int | float) -> int:
    """A signed 64-bit seed, the same on every machine. Pass Python's own numbers, not NumPy's."""
    digest = hashlib.blake2b(repr(values).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
