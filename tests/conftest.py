import os
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, and with no deadline because the first example compiles the kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def published():
    """A folder with `instances/` and `logs/` that other people made, which is not in the project."""
    folder = os.environ.get("GIBBSGA_TEST_DATA")
    if not folder:
        pytest.skip("set GIBBSGA_TEST_DATA to a folder of published instances and logs")
    return Path(folder)
