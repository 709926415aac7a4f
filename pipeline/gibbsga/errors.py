"""The ways in which gibbsga fails on purpose. Each message names the cause and the remedy."""


class InputError(ValueError):
    """Something that the user gave is wrong, and nothing was changed (exit status 2)."""


class WorkError(RuntimeError):
    """Work was left undone; what had finished is kept (exit status 1)."""


class RunError(WorkError):
    """One run failed through its optimiser's own code. The other runs go on."""
