"""What a survey costs. Light, so that planning needs no Numba."""

import math

from gibbsga.models.sizes import Size

_CYCLES_PER_SECOND = 3.5e9


def survey_seconds(size: Size, with_curve: bool, effort: float) -> float:
    """The CPU time of one instance's ground state and curve, if a search spends all its effort."""
    seconds = 2e-4 + 1e-7 * size.edges
    if size.is_searched:
        replicas = _replicas(size)
        cycles = 2 * size.last_round_sweeps(replicas, effort) * size.sweep_cycles(replicas)
        thrift = 0.1 if size.is_dense and not with_curve else 1
        seconds += thrift * cycles / _CYCLES_PER_SECOND
    elif not size.is_chain:
        seconds += 2**size.n * 2e-8 + 1e-5 * min(2**size.n, 4096) * with_curve
    return seconds


def survey_bytes(size: Size) -> float:
    """The most memory that a survey needs beside the instance."""
    if size.is_searched:
        return _replicas(size) * (size.n / 4 + 150_000)
    return 0 if size.is_chain else 40 * 2**size.n


def _replicas(size: Size) -> int:
    return max(64, int(2.7 * math.sqrt(size.n)))
