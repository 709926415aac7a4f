"""Exact integer energies of packed genomes, by the route that suits an instance."""
