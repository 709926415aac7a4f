"""The optimisers that a sweep can measure. They know nothing of stores or clusters."""
