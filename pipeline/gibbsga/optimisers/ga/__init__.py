"""The compiled genetic algorithm. It knows nothing of files or clusters."""
