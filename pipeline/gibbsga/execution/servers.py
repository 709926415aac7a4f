"""The Dask scheduler and workers that gibbsga starts itself."""

import os
import threading
from typing import Any

import distributed
from dask.utils import parse_bytes

LOOPBACK = "127.0.0.1:0"  # Dask binds a port for HTTP even with no dashboard

_CLOSING_SECONDS = 30.0


class PrivateScheduler(distributed.Scheduler):
    """Dask's status pages show logs and paths to anybody on the machine, even under TLS."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        super().start_http_server(*arguments, **options)
        self.http_server.stop()


class JobWorker(distributed.Worker):
    """It has no status pages either, and leaves its memory to the batch system to police.

    Near its limit a Dask worker pauses until it has spilled results to disk. Ours hold next to
    none, so it would keep its slot and never resume.
    """

    def __init__(self, *arguments: Any, memory_limit: str, **options: Any) -> None:
        self.job_memory = 0 if memory_limit == "auto" else parse_bytes(memory_limit)
        super().__init__(*arguments, memory_limit=0, **options)

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        super().start_http_server(*arguments, **options)
        self.http_server.stop()


class JobProcess(JobWorker):
    """Its process ends when it closes. One that is closed while it starts can hang inside Dask."""

    async def close(self, *arguments: Any, **options: Any) -> Any:
        last_resort = threading.Timer(_CLOSING_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        return await super().close(*arguments, **options)
