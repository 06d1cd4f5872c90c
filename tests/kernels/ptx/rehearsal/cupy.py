"""With this folder on PYTHONPATH, importing CuPy installs the stand-in, in child processes too."""

import pytest

from logsearch.kernels.runtime import gpu
from tests.kernels.ptx.stand_in import install

install(pytest.MonkeyPatch(), gpu.device_kernels("90", lambda message: None))
