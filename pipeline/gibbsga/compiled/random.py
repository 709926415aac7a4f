"""Random numbers: SplitMix64, whose whole state is one counter that can stay in a register.

A function that draws takes the state and returns the new one beside its result.
"""

import numpy as np
from numpy.typing import NDArray

from gibbsga.compiled.bits import scale_down, shift_down, wrapping_add, wrapping_multiply
from gibbsga.compiled.jit import inline

type Indices = NDArray[np.uint32]

_STEP = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MIXER = 0xBF58476D1CE4E5B9 - 2**64
_SECOND_MIXER = 0x94D049BB133111EB - 2**64


@inline
def draw_word(state: int) -> tuple[int, int]:
    """64 random bits."""
    state = wrapping_add(state, _STEP)
    word = wrapping_multiply(state ^ shift_down(state, 30), _FIRST_MIXER)
    word = wrapping_multiply(word ^ shift_down(word, 27), _SECOND_MIXER)
    return state, word ^ shift_down(word, 31)


@inline
def skip_words(state: int, count: int) -> int:
    """The state after so many draws, without making them."""
    return wrapping_add(state, wrapping_multiply(count, _STEP))


@inline
def draw_index(state: int, bound: int) -> tuple[int, int]:
    """An integer uniform on 0..bound-1, to within bound/2⁶⁴."""
    state, word = draw_word(state)
    return state, scale_down(word, bound)


@inline
def draw_indices(state: int, first_bound: int, second_bound: int) -> tuple[int, int, int]:
    """Two independent indices from one word: what the first leaves over is still uniform."""
    state, word = draw_word(state)
    rest = wrapping_multiply(word, first_bound)
    return state, scale_down(word, first_bound), scale_down(rest, second_bound)


@inline
def whole_vectors(count: int) -> int:
    """`count` rounded up, so that a vectorised loop has no remainder to finish one by one."""
    return (count + 15) & -16


@inline
def draw_many_indices(
    state: int, count: int, firsts: Indices, first_bound: int, seconds: Indices, second_bound: int
) -> int:
    """Fill both arrays to `whole_vectors(count)`. No product needs over 64 bits, so it vectorises.

    The bounds are at most 2¹⁶ and 2²⁰, and a pair is uniform to within their product over 2⁴⁸.
    """
    # Told that the bounds fit 32 bits, LLVM needs fewer multiplications without AVX-512.
    first_bound, second_bound = first_bound & 0xFFFFFFFF, second_bound & 0xFFFFFFFF
    for at in range(whole_vectors(count)):
        state, word = draw_word(state)
        scaled = wrapping_multiply(shift_down(word, 16), first_bound)
        firsts[at] = shift_down(scaled, 48)
        rest = shift_down(scaled, 4) & (2**44 - 1)
        seconds[at] = shift_down(wrapping_multiply(rest, second_bound), 44)
    return state


@inline
def draw_uniform(state: int) -> tuple[int, float]:
    """A float uniform on [0, 1)."""
    state, word = draw_word(state)
    return state, shift_down(word, 11) * 2.0**-53
