import os
import tempfile

import pytest

import oarlock.eager  # noqa: F401  (gives ops a planner in tests that skip the facade)
from oarlock.ir.rewriter import PassManager

PassManager.verifies = True


@pytest.fixture(scope="session", autouse=True)
def private_kernel_cache():
    """Compile every kernel afresh, and leave the user's cache alone."""
    if "OARLOCK_CACHE_DIR" in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OARLOCK_CACHE_DIR", folder)
        yield
