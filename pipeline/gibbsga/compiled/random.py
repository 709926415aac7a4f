"""Random numbers: SplitMix64, whose whole state is one counter that can stay in a register.

A function that draws takes the state and returns the new one beside its result.
"""

from gibbsga.compiled.bits import scale_down, shift_down, wrapping_add, wrapping_multiply
from gibbsga.compiled.jit import inline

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
def draw_uniform(state: int) -> tuple[int, float]:
    """A float uniform on [0, 1)."""
    state, word = draw_word(state)
    return state, shift_down(word, 11) * 2.0**-53
