"""Ising problems: instances, their generators, and the energy updates that optimisers share."""
