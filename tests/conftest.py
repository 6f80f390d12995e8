import gc
import sys

import pytest
from guarding import guard, server  # noqa: F401
from harness import BINARY
from on_device import stand_in  # noqa: F401
from warming import cold_start  # noqa: F401


def pytest_collection_finish():
    gc.freeze()  # PyTorch has been imported by now, and every full collection would look through it again.


@pytest.fixture(scope="session")
def plain_python(tmp_path_factory):
    """An environment without PyTorch, so that what is installed here does not choose the framework."""
    folder = tmp_path_factory.mktemp("python")
    (folder / "lib/python3/site-packages").mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(sys.executable)
    (folder / "pyvenv.cfg").write_text("include-system-site-packages = false\n")
    return folder / "bin/python"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory, plain_python):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("PLAN_PYTHON", str(plain_python))
    monkeypatch.setenv("PLAN_BINARY", str(BINARY))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # The other core runs tests too, and waiting threads spin.
    for name in (
        "PYTHONPATH",
        "PYTORCH_ALLOC_CONF",
        "PYTORCH_CUDA_ALLOC_CONF",
        "CUBLAS_WORKSPACE_CONFIG",
        "WSL_DISTRO_NAME",
    ):
        monkeypatch.delenv(name, raising=False)
