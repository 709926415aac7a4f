"""A user's own optimiser, written as a Python generator."""
