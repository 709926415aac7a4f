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

type Words = NDArray[np.int64]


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
def toggle_between(_typing: Any, genomes: Any, row: Any, site: Any) -> Any:
    """Toggle a spin. Returns the three bits around it as they were, which may reach another row."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array = context.make_array(genomes)(context, builder, values[0])
        row, site = values[1:]
        word, short = site.type, ir.IntType(16)
        before = builder.sub(site, word(1))
        start = builder.mul(row, builder.extract_value(array.strides, 0))
        offset = builder.add(start, builder.ashr(before, word(3)))
        address = builder.gep(builder.bitcast(array.data, ir.IntType(8).as_pointer()), [offset])
        address, shift = builder.bitcast(address, short.as_pointer()), builder.and_(before, word(7))
        bits = builder.zext(builder.load(address, align=1), word)
        toggled = builder.xor(bits, builder.shl(word(2), shift))
        builder.store(builder.trunc(toggled, short), address, align=1)
        return builder.and_(builder.lshr(bits, shift), word(7))

    return types.int64(genomes, types.int64, types.int64), generate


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
