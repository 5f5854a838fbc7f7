import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real images that docs/reproduction.md describes."""
    if "SMMSEG_DATA" not in os.environ:
        pytest.skip("SMMSEG_DATA is not set")
    return Path(os.environ["SMMSEG_DATA"])
