import pytest

from oarlock.backends.api import backend
from oarlock.core.placement import on_device
from oarlock.core.spec import CPU


@pytest.fixture(autouse=True)
def chosen_device(request):
    name = request.config.getoption("--device")
    with on_device(backend(name if name == CPU or ":" in name else f"{name}:0").device):
        yield
