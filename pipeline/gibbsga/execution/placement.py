"""The user's choice of where to compute. Nothing starts until there is work to do."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gibbsga.execution.grants import granted_cores, granted_memory

if TYPE_CHECKING:
    import distributed

    from gibbsga.execution.cluster import Workers


# Takes what is being made, how many are finished, of how many, and the finished share of the cost.
type Progress = Callable[[str, int, int, float], None]


@dataclass(frozen=True)
class Placement:
    cores: int | None = None
    cluster_file: Path | None = None
    existing: distributed.Client | str | None = None

    @property
    def local_cores(self) -> int:
        if self.cluster_file or self.existing is not None:
            return 0
        return self.cores or granted_cores()

    @property
    def local_memory(self) -> int:
        """The bytes that this process and its children may use."""
        return granted_memory()

    def prepare(self, results: Path) -> contextlib.AbstractContextManager[Workers]:
        """Check the choice now. The workers start when the context is entered."""
        if self.cluster_file:
            from gibbsga.execution import job_scripts, jobs

            return jobs.batch_workers(job_scripts.JobTemplate(self.cluster_file, results))
        if self.existing is not None:
            from gibbsga.execution.remote import existing_workers

            return existing_workers(self.existing)
        from gibbsga.execution.node import local_workers

        return local_workers(self.local_cores, self.local_memory)
