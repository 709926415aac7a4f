"""Building blocks of the Numba kernels: compilation, bits, vectors and random numbers."""
