"""The problems that users bring, as files or from memory.

A container's module finds the entries `i j value` that it holds, and `meaning` alone says what
they stand for.
"""

from gibbsga.files.problems.meaning import Problem
from gibbsga.files.problems.sources import (
    each_problem,
    matching_paths,
    natural_order,
    read_problems,
)

__all__ = [
    "Problem",
    "each_problem",
    "matching_paths",
    "natural_order",
    "read_problems",
]
