"""Sweeps through real sbatch. `make test-slurm` provides the Slurm."""

import signal

import pytest

import gibbsga
from batch_systems import (
    PATIENCE,
    Site,
    check_that_a_killed_job_is_replaced,
    leaving_nothing,
    output,
    run,
)
from support import small_sweep

pytestmark = pytest.mark.slurm


def queue():
    return output("squeue", "--noheader", "--format=%i", "--states=pending,running").split()


@pytest.fixture
def site(tmp_path):
    with leaving_nothing(Site(tmp_path, "slurm"), queue) as site:
        yield site


def test_a_cancelled_job_is_replaced_and_the_arrays_match_the_laptops(site):
    check_that_a_killed_job_is_replaced(site, "scancel")


def test_annealing_runs_in_jobs_too(site, folder):
    driver = site.start("anneal", folder)
    errors = driver.communicate(timeout=PATIENCE)[1]
    assert driver.returncode == 0, errors
    assert list(folder.glob("jobs/*"))
    assert gibbsga.open(folder, "anneal")["done"].all()


def test_a_refused_submission_is_reported(site):
    assert "`sbatch` failed: sbatch: error: invalid partition" in site.failure(queue="nowhere")


def test_workers_that_die_at_start_are_reported(site):
    assert "/no/such/python: No such file" in site.failure(python="/no/such/python")


def test_jobs_that_no_node_can_ever_take_are_reported(site):
    assert "PENDING (PartitionConfig)" in site.failure(cores=99)


def test_waiting_is_reported_and_ctrl_c_cancels_the_jobs(site, tmp_path):
    driver = site.start(*run(small_sweep(), tmp_path / "out"), job_extra_directives=["--hold"])
    assert any("PENDING (JobHeldUser)" in line for line in driver.stderr)
    assert len(queue()) == 2
    driver.send_signal(signal.SIGINT)
    errors = driver.communicate(timeout=PATIENCE)[1]
    assert driver.returncode == 130, errors
