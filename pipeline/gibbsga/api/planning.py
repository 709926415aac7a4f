"""What running a sweep would take, given what its folder holds."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gibbsga.store import folder as folders
from gibbsga.store.records import RecordStore
from gibbsga.sweep import resources
from gibbsga.sweep.definition import Sweep


class Plan(NamedTuple):
    runs: int
    missing: int
    run_seconds: float  # of CPU time, like the next two
    instance_seconds: float
    report_seconds: float
    driver_bytes: float
    core_bytes: float
    disk_bytes: float

    @property
    def seconds(self) -> float:
        return self.run_seconds + self.instance_seconds + self.report_seconds


def estimate(asked: Sweep, source: str, folder: Path) -> Plan:
    folders.check_ownership(folder, "run")
    updates = folders.updates(folder, asked, source)
    grids = [update.target for update in updates]
    missing, running, building = 0, 0.0, 0.0
    surveyed = dict.fromkeys(asked.models, 0)
    for update in updates:
        grid, runs = update.target, update.missing()
        missing += int(runs.sum())
        running += float((grid.per_setting(runs) * resources.run_seconds(grid)).sum())
        setups = [resources.setup_seconds(model) for model in grid.models.values()]
        building += float(grid.instances_of(runs).sum(axis=1) @ np.array(setups))
        if update.stored:
            counts = RecordStore(update.stored).surveyed().sum(axis=1).tolist()
            for name, count in zip(update.stored.grid.models, counts, strict=True):
                surveyed[name] = max(surveyed.get(name, 0), count)
    searching = sum(
        max(asked.samples[name] - surveyed[name], 0) * resources.survey_seconds(model)
        for name, model in asked.models.items()
    )
    return Plan(
        sum(grid.run_count for grid in asked.grids.values()),
        missing,
        running,
        building + searching,
        resources.report_seconds(grids),
        resources.driver_bytes(grids),
        resources.task_bytes(grids),
        resources.disk_bytes(grids),
    )
