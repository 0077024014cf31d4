import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """References are computed afresh, and the user's cache is left alone."""
    os.environ["PDEDUEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
