"""What the generation loop asks of a model: three ways to keep integer energies up to date.

Each model is a named tuple of read-only arrays and `scratch`, and gives these functions their
bodies with `specialises`. All three are exact, so the loop may take whichever is quickest.
"""

from typing import Any

from gibbsga.models.genomes import Words


def prepare(model: Any, genomes: Words) -> float:
    """Called now and then, for a model to adapt its scratch to the population.

    Returns the cycles that `evaluate` now takes if it has found a shortcut, and else inf.
    """
    raise NotImplementedError


def flip_spin(model: Any, genomes: Words, row: int, site: int, soon: int) -> int:
    """Flip one spin of a member, and return the change in its energy.

    `soon` is a site that may be flipped shortly, whose couplings are worth fetching meanwhile.
    """
    raise NotImplementedError


def swap_changes(
    model: Any,
    genomes: Words,
    rows: tuple[int, int],
    moved: Words,
    span: tuple[int, int],
) -> tuple[int, int]:
    """The changes in two members' energies if both flipped the spins set in `moved`.

    The two differ at all of those spins. `moved` is zero outside the words `range(*span)`.
    """
    raise NotImplementedError


def evaluate(model: Any, genomes: Words, energies: Words) -> None:
    """Compute every member's energy afresh."""
    raise NotImplementedError
