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
from gibbsga.compiled.lines import LINE, load_line, store_line
from gibbsga.compiled.memory import aligned_zeros
from gibbsga.compiled.random import draw_word
from gibbsga.compiled.vectors import element_pointer

Words = NDArray[np.int64]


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


@inline
def copy_genome(source: Words, target: Words) -> None:
    for word in range(len(target)):
        target[word] = source[word]


@inline
def copy_row(genomes: Words, source: int, target: int) -> None:
    width = genomes.shape[1]
    for line in range(width >> 3):
        words = load_line(genomes, source * width + line * LINE)
        store_line(genomes, target * width + line * LINE, words)
