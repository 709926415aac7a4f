"""What a sweep is: its definition, its grid of runs and its cost."""
