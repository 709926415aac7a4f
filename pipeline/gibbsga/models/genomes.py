"""Packed genomes: a row of int64 words for each member, in which a set bit is a spin of −1.

Rows are padded with zeros to whole cache lines.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from gibbsga.compiled.bits import WORD, shift_down
from gibbsga.compiled.jit import inline
from gibbsga.compiled.lanes import element_pointer
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import draw_word

Words = NDArray[np.int64]

LINE = 8  # words in a cache line


def blank_genomes(rows: int, n: int) -> Words:
    width = -(-n // (WORD * LINE)) * LINE
    # A spare row at each end lets kernels read a neighbouring spin without asking if it exists.
    return aligned_zeros((rows + 2, width), np.int64)[1:-1]


def pack(spins: NDArray[Any]) -> Words:
    """Genomes from spins of ±1, of shape (member, n)."""
    genomes = blank_genomes(*spins.shape)
    octets = np.packbits(spins < 0, axis=-1, bitorder="little")
    genomes.view(np.uint8)[:, : octets.shape[1]] = octets
    return genomes


def unpack(genomes: Words, n: int) -> NDArray[np.int8]:
    """Spins of ±1, of shape (..., n)."""
    bits = np.unpackbits(genomes.view(np.uint8), axis=-1, count=n, bitorder="little")
    return 1 - 2 * bits.view(np.int8)


@inline
def words_for(n: int) -> int:
    return (n + WORD - 1) >> 6


@inline
def bits_up_to(stop: int) -> int:
    """A mask of the sites below `stop`, in the word that holds site stop − 1."""
    return shift_down(-1, -stop & 63)


@inline
def spin_at(genomes: Words, row: int, site: int) -> int:
    return 1 - 2 * ((genomes[row, site >> 6] >> (site & 63)) & 1)


@inline
def toggle(genomes: Words, row: int, site: int) -> None:
    genomes[row, site >> 6] ^= 1 << (site & 63)


@inline
def randomise(genomes: Words, n: int, state: int) -> int:
    for row in range(len(genomes)):
        for word in range(words_for(n)):
            state, genomes[row, word] = draw_word(state)
        genomes[row, words_for(n) - 1] &= bits_up_to(n)
    return state


@intrinsic  # type: ignore[untyped-decorator]
def load_bits(_typing: Any, genomes: Any, start: Any) -> Any:
    """A word whose low 25 bits are those from bit `start` on, counted through all the rows."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        start, int64 = values[1], values[1].type
        data = element_pointer(context, builder, genomes, values[0], int64(0))
        octets = builder.bitcast(data, ir.IntType(8).as_pointer())
        address = builder.gep(octets, [builder.ashr(start, int64(3))])
        bits = builder.load(builder.bitcast(address, ir.IntType(32).as_pointer()), align=1)
        return builder.lshr(builder.zext(bits, int64), builder.and_(start, int64(7)))

    return types.int64(genomes, types.int64), generate


def _line_at(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    pointer = element_pointer(context, builder, array_type, array, start)
    return builder.bitcast(pointer, ir.VectorType(ir.IntType(WORD), LINE).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def unlike_words(_typing: Any, first: Any, second: Any, start: Any) -> Any:
    """A bit for each word of one cache line, set where the two genomes differ."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lines = (
            builder.load(
                _line_at(context, builder, signature.args[at], values[at], values[2]), align=8
            )
            for at in (0, 1)
        )
        unlike = builder.bitcast(builder.icmp_signed("!=", *lines), ir.IntType(LINE))
        return builder.zext(unlike, ir.IntType(WORD))

    return types.int64(first, second, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _copy_line(_typing: Any, genomes: Any, source: Any, target: Any) -> Any:
    """Copy one cache line between two offsets, counted in words through all the rows."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        source, target = (_line_at(context, builder, genomes, values[0], at) for at in values[1:])
        builder.store(builder.load(source, align=8), target, align=8)

    return types.void(genomes, types.int64, types.int64), generate


@inline
def copy_genome(source: Words, target: Words) -> None:
    for word in range(len(target)):
        target[word] = source[word]


@inline
def copy_row(genomes: Words, source: int, target: int) -> None:
    width = genomes.shape[1]
    for line in range(width >> 3):
        _copy_line(genomes, source * width + line * LINE, target * width + line * LINE)
