"""A Dask cluster whose workers are batch jobs."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import distributed

from gibbsga.errors import InputError
from gibbsga.execution.cluster import Workers
from gibbsga.execution.job_scripts import JobTemplate
from gibbsga.execution.remote import DaskWorkers, own_client, quiet_dask
from gibbsga.execution.servers import PrivateScheduler
from gibbsga.execution.stalls import at_any_end
from gibbsga.execution.supervisor import Supervisor


@contextlib.contextmanager
def _temporary_keys(folder: Path) -> Iterator[distributed.Security]:
    """Keys for this sweep alone, which only the user can read."""
    security = distributed.Security.temporary()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    try:
        for name, text in security.get_tls_config_for_role("worker").items():
            if name != "ciphers":
                path = folder / name.replace("_", "-")
                path.touch(mode=0o600)
                path.write_text(text)
        yield security
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def batch_workers(template: JobTemplate) -> Iterator[Workers]:
    """A scheduler in this process, and workers in batch jobs that are cancelled at the end."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(quiet_dask())
        security = (
            stack.enter_context(_temporary_keys(template.keys)) if template.file.tls else None
        )
        options: dict[str, Any] = {"security": security, "protocol": "tls" if security else "tcp"}
        options |= template.scheduler_options()
        kind = distributed.Scheduler if options["dashboard"] else PrivateScheduler
        scheduler = {"cls": kind, "options": options}
        try:
            cluster = distributed.SpecCluster(scheduler=scheduler, security=security)
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{template.path}: [scheduler] does not start: {error}") from None
        stack.enter_context(cluster)
        client = stack.enter_context(own_client(cluster))
        address = options.get("contact_address") or cluster.scheduler_address
        supervisor = Supervisor(template, address)
        supervisor.start()
        stack.enter_context(at_any_end(supervisor.stop))
        yield DaskWorkers(client, supervisor)
