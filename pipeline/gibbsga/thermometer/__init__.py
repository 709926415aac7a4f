"""Gibbs curves, ground states and temperatures: arrays in, arrays out."""
