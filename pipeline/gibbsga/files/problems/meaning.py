"""From entries and their format to a problem."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gibbsga.aliases import Floats
from gibbsga.errors import InputError
from gibbsga.files.formats import CHOICES, CONVENTIONS, Layout
from gibbsga.files.problems.entries import Entries, Positions, check_size
from gibbsga.models.instance import Instance, make_instance
from gibbsga.models.resolution import check_resolved

_LARGEST_VALUE = 1e100  # so that squares and sums stay finite
_SYMMETRY = 1e-12  # a computed matrix may be this far from symmetric

type Terms = tuple[Positions, Positions, Floats]  # low ≤ high, and each pair once


@dataclass(frozen=True, eq=False)
class Problem:
    """An instance, and how it relates to what the user gave. A spin of +1 is the binary 1."""

    instance: Instance
    labels: Sequence[Hashable]  # the user's name of each spin
    name: str
    format: str  # one of CONVENTIONS
    maximise: bool  # whether H is minus the user's objective
    linear_terms: int  # how many the user gave; binary ones make more fields than that
    reading_bytes: int  # about the most memory that reading it took

    @property
    def binary(self) -> bool:
        """Whether the user's variables are 0 and 1."""
        return CONVENTIONS[self.format].binary


def interpret(
    entries: Entries,
    name: str,
    format: str | None,
    layout: Layout | None,
    maximise: bool,
    energy_scale: float | None,
) -> Problem:
    format = _settle_format(entries, format)
    convention, n = CONVENTIONS[format], len(entries.labels)
    _check_values(entries, format)
    low, high, values = _terms(entries, format, layout)
    own = low == high
    fields = np.bincount(low[own], values[own], n).astype(np.float64)
    bonds = ~own & (values != 0)
    low, high, couplings = low[bonds], high[bonds], convention.pair_count * values[bonds]
    check_size(n, len(couplings))

    offset, linear_terms = entries.offset, int(np.count_nonzero(fields))
    if convention.binary:
        offset += float(couplings.sum() / 4 + fields.sum() / 2)
        couplings /= 4
        fields = _spin_fields(low, high, couplings, fields)
    sign = -convention.sign if maximise else convention.sign
    couplings *= -sign
    instance = make_instance(
        low, high, couplings, -sign * fields, offset=sign * offset + 0, energy_scale=energy_scale
    )
    check_resolved(instance, values)
    reading_bytes = 100 * len(entries.values) + 50 * n + 16 * entries.cells
    return Problem(instance, entries.labels, name, format, maximise, linear_terms, reading_bytes)


def _settle_format(entries: Entries, format: str | None) -> str:
    declared = entries.declaration
    if format is not None and format != "coo":
        if declared and CONVENTIONS[format] != CONVENTIONS[declared.format]:
            raise InputError(
                f'{declared.words}, so it is not "{format}"; use format = "{declared.format}", '
                "or leave the format out"
            )
        return format
    if declared:
        return declared.format
    if format == "coo":
        raise InputError(
            "has no line `# vartype=` to say what its variables are; if dimod wrote it, use "
            'format = "ising-plus" for SPIN or "qubo" for BINARY'
        )
    raise InputError(f"does not say what its numbers mean; give its format: {CHOICES}")


def _check_values(entries: Entries, format: str) -> None:
    sizes = np.abs(entries.values)
    if not (usable := sizes <= _LARGEST_VALUE).all():
        raise InputError(
            f"{entries.place(int(usable.argmin()))}: {entries.values[usable.argmin()]} is not a "
            f"number between ±{_LARGEST_VALUE:g}"
        )
    if not abs(entries.offset) <= _LARGEST_VALUE:
        raise InputError(f"its offset {entries.offset} is not between ±{_LARGEST_VALUE:g}")
    if 0 < sizes.max(initial=0) < 1 / _LARGEST_VALUE:
        raise InputError(f"every value is below {1 / _LARGEST_VALUE:g}; use other units")
    if CONVENTIONS[format].binary and not entries.is_weighted:
        raise InputError('has no values, so it is no QUBO; to cut a graph, use format = "maxcut"')
    if format == "maxcut" and (loops := (entries.first == entries.second) & (sizes > 0)).any():
        raise InputError(
            f"{entries.place(int(loops.argmax()))}: joins a vertex to itself, which a graph to "
            f"cut does not. If that is a field or a linear term, choose among {CHOICES}"
        )


def _terms(entries: Entries, format: str, layout: Layout | None) -> Terms:
    low, high = np.minimum(entries.first, entries.second), np.maximum(entries.first, entries.second)
    pairs = low.astype(np.int64) * len(entries.labels) + high
    order = np.argsort(pairs, kind="stable")
    pairs = pairs[order]
    again = np.append(False, pairs[1:] == pairs[:-1])[: len(pairs)]
    del pairs
    if not again.any() and layout != "both-ways":
        return low, high, entries.values
    if (format == "qubo" or entries.declaration) and layout != "both-ways":
        starts = np.flatnonzero(~again)
        return low[order[starts]], high[order[starts]], _sums(entries.values[order], starts)

    lone = _unmirrored(entries, order, again)
    if entries.is_matrix or layout == "both-ways":
        if lone is None:
            upper = entries.first <= entries.second
            return low[upper], high[upper], entries.values[upper]
        raise InputError(
            f"{entries.place(lone)}: has no equal entry with i and j swapped; give every pair "
            'once, or every pair both ways with one value. Only "qubo" adds unequal ones up'
        )
    repeat = np.flatnonzero(again)[order[again].argmin()]
    remedy = (
        'every pair is listed from both ends, so if each counts once, set layout = "both-ways"'
        if lone is None
        else "give each once"
    )
    raise InputError(
        f"{entries.place(order[repeat])}: repeats the pair of {entries.place(order[repeat - 1])}; "
        f"{remedy}"
    )


def _unmirrored(entries: Entries, order: NDArray[np.intp], again: NDArray[np.bool_]) -> int | None:
    """An entry, if there is one, that keeps the entries from being a symmetric matrix."""
    later, earlier = order[again], order[np.roll(again, -1)]
    mirrored = (entries.first[later] == entries.second[earlier]) & np.isclose(
        entries.values[later], entries.values[earlier], rtol=_SYMMETRY, atol=0
    )
    partners = np.bincount(np.append(later[mirrored], earlier[mirrored]), minlength=len(order))
    faulty = partners != (entries.first != entries.second)
    faulty[later[~mirrored]] = True
    return int(faulty.argmax()) if faulty.any() else None


def _sums(values: Floats, starts: NDArray[np.intp]) -> Floats:
    return _without_noise(np.add.reduceat(values, starts), np.add.reduceat(np.abs(values), starts))


def _spin_fields(low: Positions, high: Positions, quarters: Floats, linear: Floats) -> Floats:
    """The linear terms after x = (1 + s)/2."""

    def summed(own: Floats, bonds: Floats) -> Floats:
        return own / 2 + np.bincount(low, bonds, len(own)) + np.bincount(high, bonds, len(own))

    return _without_noise(summed(linear, quarters), summed(np.abs(linear), np.abs(quarters)))


def _without_noise(sums: Floats, sizes: Floats) -> Floats:
    """0.1 + 0.2 − 0.3 is 0. What floats leave of it would hide the values' common divisor."""
    return np.where(np.abs(sums) < 1e-15 * sizes, 0.0, sums)
