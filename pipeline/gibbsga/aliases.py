"""Type aliases that all layers share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

# Long computations call this often. It raises when their result is no longer wanted.
type Checkpoint = Callable[[], None]
