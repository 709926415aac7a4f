"""Both forms of the masked vector operations, whichever of them this processor would get."""

import numba
import numpy as np
import pytest

from gibbsga.compiled import lanes
from gibbsga.compiled.lines import line_total, load_line


@pytest.mark.parametrize("mask_registers", [False, True])
def test_masked_sums_equal_numpys(monkeypatch, mask_registers):
    monkeypatch.setattr(lanes, "_has_mask_registers", lambda: mask_registers)

    @numba.njit
    def sums(values, chosen, negative, signs, word):
        lanes.store_signs(signs, 8, load_line(chosen, 8), load_line(negative, 8))
        loaded = lanes.load_lanes(values, 64 * word)
        signed = line_total(lanes.signed_sums(loaded, signs[2 * word], signs[2 * word + 1]))
        return signed, lanes.lane_total(lanes.keep_lanes(loaded, chosen[word]))

    rng = np.random.default_rng(0)
    values = rng.integers(-(2**27), 2**27, (16, 64), np.int32)
    bits = rng.integers(0, 2, (2, 16, 64))
    words = np.packbits(bits, axis=-1, bitorder="little").view(np.int64).reshape(2, 16)
    for word in range(8, 16):
        kept = values[word] * bits[0, word]
        expected = kept @ (1 - 2 * bits[1, word]), kept.sum()
        assert sums(values, *words, np.zeros(32, np.int64), word) == expected
