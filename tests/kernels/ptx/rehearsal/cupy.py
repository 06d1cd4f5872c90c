"""With this folder on PYTHONPATH, importing CuPy installs the stand-in, in child processes too.

STAND_IN_DEVICES is their count. Into the folder STAND_IN_REPORTS, a process puts a file for each device that it uses.
"""

import os
from pathlib import Path

import pytest

from logsearch.kernels.runtime import gpu
from tests.kernels.ptx.stand_in import install


class _Reported(set):
    def add(self, device):
        if device not in self:
            queues = os.environ.get("CUDA_DEVICE_MAX_CONNECTIONS", "")
            Path(os.environ["STAND_IN_REPORTS"], f"{device} {os.getpid()}").write_text(queues)
        super().add(device)


_machine = install(pytest.MonkeyPatch(), gpu.device_kernels("90", lambda message: None))
_machine.bus_ids = [f"0000:{n:02x}:00.0" for n in range(int(os.environ.get("STAND_IN_DEVICES", 1)))]
if "STAND_IN_REPORTS" in os.environ:
    _machine.contexts = _Reported()
