"""Sweeps through real qsub. `make test-sge` provides the Grid Engine."""

import os
import re
import tomllib

import pytest

from batch_systems import Site, check_that_a_killed_job_is_replaced, leaving_nothing, output
from support import ROOT

pytestmark = pytest.mark.skipif(
    "GIBBSGA_TEST_SGE" not in os.environ, reason="`make test-sge` starts a Grid Engine for these"
)


def queue():
    return re.findall(r"^ *(\d+) ", output("qstat"), re.MULTILINE)


@pytest.fixture
def site(tmp_path):
    bundled = tomllib.loads((ROOT / "sweeps" / "sge.toml").read_text())["job"]
    bundled["resource_spec"] = bundled["resource_spec"].replace("1G", "10M")  # for any machine
    with leaving_nothing(Site(tmp_path, "sge", **bundled), queue) as site:
        yield site


def test_a_killed_job_is_replaced_and_the_arrays_match_the_laptops(site):
    check_that_a_killed_job_is_replaced(site, "qdel")


def test_jobs_in_an_error_state_end_the_sweep(site):
    cause = site.failure(job_extra_directives=["-i /no/such/file"])
    assert re.match(r"job \d+ will never run.* Eqw .*/no/such/file", cause, re.DOTALL)
