"""Sweeps through real qsub. `make test-sge` provides the Grid Engine."""

import os
import re
import tomllib

import pytest

from batch_systems import check_that_a_killed_job_is_replaced, output, run, submitting
from support import ROOT, small_sweep

pytestmark = pytest.mark.skipif(
    "GIBBSGA_TEST_SGE" not in os.environ, reason="`make test-sge` starts a Grid Engine for these"
)


def queue(*filters):
    return re.findall(r"^ *(\d+) ", output("qstat", *filters), re.MULTILINE)


@pytest.fixture
def submit(tmp_path):
    bundled = tomllib.loads((ROOT / "sweeps" / "sge.toml").read_text())["job"]
    bundled["resource_spec"] = bundled["resource_spec"].replace("1G", "10M")  # for any machine
    with submitting(tmp_path, "sge", queue, **bundled) as submit:
        yield submit


def test_a_killed_job_is_replaced_and_the_arrays_match_the_laptops(submit, tmp_path):
    def kill():
        output("qdel", job := queue("-s", "r")[0])
        return job

    check_that_a_killed_job_is_replaced(submit, tmp_path / "Zoë's runs: $HOME, 100%", kill)


def test_jobs_in_an_error_state_end_the_sweep(submit, tmp_path):
    driver = submit(
        *run(small_sweep(), tmp_path / "out"), job_extra_directives=["-i /no/such/file"]
    )
    errors = driver.communicate(timeout=120)[1]
    assert driver.returncode == 1
    assert re.search(r"Error: job \d+ will never run.* Eqw .*/no/such/file", errors, re.DOTALL)
