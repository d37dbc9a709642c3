import os
import tempfile

import oarlock.eager  # noqa: F401  (gives ops a planner in tests that skip the facade)
from oarlock.ir.rewriter import PassManager

PassManager.verifies = True


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where tests/ops runs, such as opencl or gpu")


def pytest_configure(config):
    """Compile each kernel afresh but once, for all workers, and leave the user's cache alone."""
    if "OARLOCK_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["OARLOCK_CACHE_DIR"] = folder.name
    os.environ.setdefault("POCL_CACHE_DIR", os.path.join(os.environ["OARLOCK_CACHE_DIR"], "pocl"))
