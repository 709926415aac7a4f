"""What a problem's numbers may mean. Light, so that checking a sweep file needs no pandas."""

from typing import Literal, NamedTuple

Format = Literal["maxcut", "ising", "ising-plus", "coo", "qubo", "qubo-symmetric"]
# What a file holds, for the few files that could hold either of two things.
Layout = Literal["edges", "header", "matrix", "both-ways"]


class Convention(NamedTuple):
    """objective = sign · (pair_count · Σ value vᵢ vⱼ + Σ value vᵢ), with each pair once."""

    binary: bool  # whether v is 0 or 1, and not −1 or +1
    sign: int = 1
    pair_count: int = 1


# "coo" is missing, as it stands for whichever of these the file declares.
CONVENTIONS = {
    "maxcut": Convention(binary=False),
    "ising": Convention(binary=False, sign=-1),
    "ising-plus": Convention(binary=False),
    "qubo": Convention(binary=True),
    "qubo-symmetric": Convention(binary=True, pair_count=2),
}

OBJECTIVES = {
    "maxcut": "+Σ w s s = Σ w − 2 cut",
    "ising": "−Σ J s s − Σ h s",
    "ising-plus": "+Σ J s s + Σ h s",
    "coo": "+Σ bias v v + Σ bias v",
    "qubo": "+Σ Q x x as written, x = 0 or 1",
    "qubo-symmetric": "+Σ Q x x with pairs counted twice, x = 0 or 1",
}

CHOICES = ", ".join(f'"{format}" (H = {OBJECTIVES[format]})' for format in CONVENTIONS)
