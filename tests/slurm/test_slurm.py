"""Sweeps through real sbatch. `make test-slurm` provides the Slurm."""

import signal

import pytest

from batch_systems import check_that_a_killed_job_is_replaced, output, run, submitting
from support import small_sweep

pytestmark = pytest.mark.slurm


def queue(states="pending,running"):
    return output("squeue", "--noheader", "--format=%i", f"--states={states}").split()


@pytest.fixture
def submit(tmp_path):
    with submitting(tmp_path, "slurm", queue) as submit:
        yield submit


@pytest.fixture
def failure(submit, tmp_path):
    def failure(**job):
        driver = submit(*run(small_sweep(), tmp_path / "out"), **job)
        errors = driver.communicate(timeout=120)[1]
        assert driver.returncode == 1
        return errors.rpartition("Error: ")[2]

    return failure


def test_a_cancelled_job_is_replaced_and_the_arrays_match_the_laptops(submit, tmp_path):
    def kill():
        output("scancel", job := queue("running")[0])
        return job

    check_that_a_killed_job_is_replaced(submit, tmp_path / "Zoë's runs: $HOME, 100%", kill)


def test_annealing_runs_in_jobs_too(submit, folder):
    assert "annealing ends" in submit("anneal", folder).communicate(timeout=120)[0]


def test_a_refused_submission_is_reported(failure):
    assert "`sbatch` failed: sbatch: error: invalid partition" in failure(queue="nowhere")


def test_workers_that_die_at_start_are_reported(failure):
    assert "/no/such/python: No such file" in failure(python="/no/such/python")


def test_jobs_that_no_node_can_ever_take_are_reported(failure):
    assert "PENDING (PartitionConfig)" in failure(cores=99)


def test_waiting_is_reported_and_ctrl_c_cancels_the_jobs(submit, tmp_path):
    driver = submit(*run(small_sweep(), tmp_path / "out"), job_extra_directives=["--hold"])
    assert any("PENDING (JobHeldUser)" in line for line in driver.stderr)
    assert len(queue()) == 2
    driver.send_signal(signal.SIGINT)
    errors = driver.communicate(timeout=20)[1]
    assert driver.returncode == 130, errors
