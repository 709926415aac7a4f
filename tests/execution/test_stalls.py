"""A driver that is stuck, and one that only waits. The supervisor's tests have the command."""

import os
import threading
from functools import partial

import pytest

import gibbsga
import toy_tasks as toys
from gibbsga.execution import dispatch, stalls, watch
from gibbsga.execution.node import local_workers
from support import wait_until


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(dispatch, "_POLL_SECONDS", 0.002)
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.05)


def test_a_function_that_is_stuck_says_where_and_leaves_the_process_alive(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(watch, "LOOKS_TO_GIVE_UP", 1)
    os.mkfifo(path := tmp_path / "sweep.toml")

    def answer_at_last():
        try:
            wait_until(lambda: "text.py, line" in caplog.text, 10)
        finally:
            path.write_text("generations = 0")

    threading.Thread(target=answer_at_last).start()
    with pytest.raises(gibbsga.InputError, match="generations"):
        gibbsga.run(path)
    assert "the driver is held up at" in caplog.text


def test_waiting_for_a_task_is_no_stall(caplog):
    with stalls.watching(), local_workers(1, 1e12) as workers:
        toys.results(workers, [partial(toys.nap, 1)])
    assert "still advancing" in caplog.text
    assert "held up" not in caplog.text
