"""The search's budgets, and what a survey costs. Light, so that planning needs no Numba.

Work is counted in nominal cycles, worked out from an instance's size, so no result depends on a
clock.
"""

import math

from gibbsga.models.sizes import Size

LINEAGES = 4  # independent searches for a sparse instance's ground state
TABU_STEPS_PER_SPIN = 20
AGREEING_WALKS, FEWEST_WALKS = 10, 64  # of tabu search
REPEATS = 4  # of tempering's ladder
MOST_SAMPLES = 8192  # of each rung of each repeat
SWEEPS_BETWEEN_CLUSTERS = 16
CYCLES_BETWEEN_CHECKS = 1e8

_CYCLES_PER_SECOND = 3.5e9
# At effort 1, the most that one lineage spends in its last round, one repeat, and all walks.
_LINEAGE_CYCLES = 3e9
_REPEAT_CYCLES = 6e9
_WALKING_CYCLES = 3e10
# Past this, neighbouring rungs overlap too little to exchange, and each anneals on its own.
_MOST_TEMPERED = 40_000


def sweep_cycles(size: Size) -> float:
    """One sweep of 64 replicas."""
    return 30 * size.n + 5 * size.edges + 100


def ground_rounds(size: Size, effort: float) -> list[int]:
    """A lineage's work in each round, as sweeps on each level."""
    most = min(16 * size.n, max(64, _LINEAGE_CYCLES / sweep_cycles(size)))
    return _doubling(min(256, max(32, size.n // 8)), effort * most)


def may_have_patches(size: Size) -> bool:
    """Annealing suffices for smaller graphs, and those with more edges are far from planar."""
    return 1000 <= size.n <= _MOST_TEMPERED and size.edges <= 3 * size.n


def polished_tries(sweeps: int, work: int) -> int:
    """How many polished descents of so many sweeps a round's work pays for."""
    return max(work // (8 * sweeps), 1)


def patience(size: Size) -> float:
    """The work of the search's last round, over that of the round in which its lineages met."""
    return min(16, max(2, size.n / 128))


def most_walks(size: Size, effort: float) -> int:
    affordable = max(FEWEST_WALKS, _WALKING_CYCLES / _walk_cycles(size))
    return math.ceil(effort * min(4096, affordable))


def fits_16_bits(size: Size) -> bool:
    """Whether 16 bits can count the steps of a tabu walk."""
    return TABU_STEPS_PER_SPIN * size.n <= 32_000


def keeps_fields(size: Size) -> bool:
    """Whether tempering is quicker if it updates the local fields on each flip."""
    return size.is_dense and size.n >= 160


def has_clusters(size: Size) -> bool:
    """With more than six neighbours to a spin, one cluster takes in nearly all that differ."""
    return size.edges <= 3 * size.n and 100 <= size.n <= _MOST_TEMPERED


def rungs(size: Size) -> int:
    if keeps_fields(size):
        return 8 * math.ceil(1.4 * math.sqrt(size.n) / 8)
    return 128 if 2500 < size.n <= _MOST_TEMPERED else 64


def ladder_cycles(size: Size, rungs: int) -> float:
    """One sweep of one repeat of tempering."""
    if keeps_fields(size):
        return rungs * size.n * (5 + size.n / 80)
    return rungs / 64 * (sweep_cycles(size) + 1000)


def tempering_rounds(size: Size, effort: float) -> list[int]:
    """The sweeps in all after which the curve's error is looked at."""
    affordable = max(512, _REPEAT_CYCLES / ladder_cycles(size, rungs(size)))
    most = min(4096 if keeps_fields(size) else 32_768, affordable)
    return _doubling(1024 if size.is_dense else min(8192, 16 * size.n), max(16, effort * most))


def pilot_sweeps(size: Size, effort: float) -> int:
    return max(16, tempering_rounds(size, effort)[0] // 8)


def target_error(size: Size) -> float:
    """The curve's error, in units of E, at which tempering stops. Large instances are quieter."""
    return min(0.001, max(0.0005, 0.016 / math.sqrt(size.n)))


def survey_seconds(size: Size, with_curve: bool, effort: float) -> float:
    """The usual CPU time of one instance's ground state and curve."""
    seconds = 2e-4 + 1e-7 * size.edges
    if size.is_searched:
        cycles = _ground_cycles(size, effort) + with_curve * _curve_cycles(size, effort)
        seconds += cycles / _CYCLES_PER_SECOND
    elif not size.is_chain:
        states = 2**size.n
        seconds += 1e-3 + 1e-8 * states + with_curve * (3e-8 * states + 2e-5 * min(states, 4096))
    return seconds


def survey_bytes(size: Size, with_curve: bool, effort: float) -> float:
    """The most memory that a survey needs beside the instance."""
    if size.is_searched:
        samples = with_curve * min(MOST_SAMPLES, tempering_rounds(size, effort)[-1])
        graph = 200 * size.n + (40 if size.is_dense else 250) * size.edges
        return 22 * REPEATS * rungs(size) * samples + graph
    return 0 if size.is_chain else 24 * 2**size.n + with_curve * 25e3 * min(2**size.n / 2, 4096)


def _ground_cycles(size: Size, effort: float) -> float:
    if size.is_dense:
        walks = min(most_walks(size, effort), max(FEWEST_WALKS, (size.n / 87) ** 3))
        return walks * (_walk_cycles(size) + 5e4)
    rounds = ground_rounds(size, effort)
    usual = [sweeps for sweeps in rounds if sweeps <= 3 * rounds[0] * patience(size)]
    # The levels add up to about four times the first, and contracting one costs about 32 sweeps.
    return LINEAGES * sum(4 * (sweeps + 32) * _measured_sweep(size) + 1e7 for sweeps in usual)


def _curve_cycles(size: Size, effort: float) -> float:
    usual = min(4096, 40 * size.n) if size.is_dense else max(8192, 75 * size.n)
    sweeps = REPEATS * min(tempering_rounds(size, effort)[-1], usual)
    if keeps_fields(size):
        return 1e8 + 2 * sweeps * ladder_cycles(size, rungs(size))
    cycles = sweeps * rungs(size) / 64 * _measured_sweep(size)
    return 2e8 + cycles * (1.3 if has_clusters(size) else 1)


def _measured_sweep(size: Size) -> float:
    """`sweep_cycles` as measured with AVX2. Unlike that budget, it changes no result."""
    return 60 * size.n + 24 * size.edges + 1000


def _walk_cycles(size: Size) -> float:
    return TABU_STEPS_PER_SPIN * size.n * (70 + size.n / (4 if fits_16_bits(size) else 1.5))


def _doubling(first: int, most: float) -> list[int]:
    """Powers of two from about `first` to about `most`, or that one alone if it is the less."""
    last = max(0, round(math.log2(most)))
    return [2**power for power in range(min(last, round(math.log2(first))), last + 1)]
