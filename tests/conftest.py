import os

import pytest

# As under the harness. Tests run side by side, and more threads would only fight over the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """References are computed afresh, and the user's cache is left alone."""
    os.environ["PDEDUEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
