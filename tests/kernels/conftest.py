import importlib.util
import os
import shutil

import pytest

from logsearch.kernels.runtime import gpu


def _require(found, name):
    if not found and not os.environ.get("LOGSEARCH_REQUIRE_CUDA_COMPILER"):
        pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def build():
    """The kernels, compiled for an H100."""
    _require(importlib.util.find_spec("numba_cuda"), "numba-cuda")
    return gpu.device_kernels("90", print)


@pytest.fixture(scope="session")
def c_compiler():
    _require(shutil.which("cc"), "a C compiler")


@pytest.fixture
def stand_in(c_compiler, build, monkeypatch):
    """Makes the GPU engine run its compiled PTX on the CPU. Gives the `Machine`, with its counts and pools."""
    from tests.kernels.ptx.stand_in import install

    return install(monkeypatch, build)
