"""What `run` and `reduce` print of a sweep."""

import numpy as np

from gibbsga.api.results import Results
from gibbsga.cli.race import show_race
from gibbsga.cli.summary import show_summary
from gibbsga.cli.terminal import say
from gibbsga.store.records import RecordStore
from gibbsga.sweep.definition import Frame


def show_models(frame: Frame) -> None:
    """What was read from the user's files."""
    for name, model in frame.models.items():
        if line := model.describe():
            say(f"{name}: {line}")


def show(results: Results) -> None:
    show_summary(*results.summaries)
    if len(results.summaries) > 1:
        show_race(results.race)
    store = next(iter(results.stores.values()))
    if any(model.is_given for model in store.grid.models.values()):
        best = np.full(store.grid.instances.shape, np.nan)
        for place, record in RecordStore(store):
            best[place] = record.best_energy
        for (name, model), energies in zip(store.grid.models.items(), best, strict=True):
            if line := model.describe_best(energies[: store.grid.samples[name]].tolist()):
                say(f"{name}: {line}")
