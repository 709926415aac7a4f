import logging
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import gibbsga
from gibbsga.analysis.report import Report
from gibbsga.execution.driver import Driver
from support import small_sweep

# Seeded, and with no deadline because the first example compiles the kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def published():
    """A folder with `instances/` and `logs/` that other people made, outside the project."""
    folder = os.environ.get("GIBBSGA_TEST_DATA")
    if not folder:
        pytest.skip("set GIBBSGA_TEST_DATA to a folder of published instances and logs")
    return Path(folder)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than a small sweep does."""
    monkeypatch.setattr("gibbsga.analysis.report.compose", lambda *_: Report("", {}))


@pytest.fixture
def tables_only(monkeypatch, no_report):
    """So does writing summary.zarr."""
    monkeypatch.setattr("gibbsga.store.outputs.Outputs.write_summary", lambda *_: None)


@pytest.fixture
def computed(monkeypatch):
    """How many instances and runs each command has sent to the cluster."""
    counts, complete = [], Driver._complete

    def counting(self, what, batches, count, *costs):
        counts.append(count)
        complete(self, what, batches, count, *costs)

    monkeypatch.setattr(Driver, "_complete", counting)
    return counts


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The results folder of the small sweep, undisturbed. Tests must not change it."""
    folder = tmp_path_factory.mktemp("finished") / "results"
    gibbsga.run(small_sweep(), folder, workers=1)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    """A copy of `finished` to change."""
    return shutil.copytree(finished, tmp_path / "results")


@pytest.fixture(autouse=True)
def _restore_process_state():
    """A command run in the test's process sets signal handlers and a log handler."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    logging.getLogger("gibbsga").handlers = []
    for number, handler in handlers.items():
        signal.signal(number, handler)
