"""Simulated annealing and population annealing."""
