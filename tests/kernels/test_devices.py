"""Which GPU the engine takes, and what it leaves behind. CuPy and NVML are stand-ins."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench.agreement import output
from bench.generate import generate
from logsearch import Archive, LogsearchError, extract
from logsearch.indexer.build import builder
from logsearch.indexer.schedule import worker
from logsearch.indexer.schedule.runner import LocalRunner
from logsearch.kernels.runtime import choosing, occupancy, source

LOGS = Path(__file__).parents[2] / "examples/logs"
GIB = 1 << 30
IDLE, TRAINING = ([], GIB // 2), ([os.getpid() + 1], 60 * GIB)


class Nvml:
    """Devices are {PCI address: (processes, bytes in use)}."""

    def __init__(self, devices):
        self.devices = devices
        self.nvmlInit_v2 = self.nvmlShutdown = lambda: 0

    def nvmlDeviceGetHandleByPciBusId_v2(self, bus_id, handle):
        handle.contents.value = 1 + list(self.devices).index(bus_id.decode())

    def nvmlDeviceGetMemoryInfo(self, handle, memory):
        memory.contents.used = list(self.devices.values())[handle.value - 1][1]

    def nvmlDeviceGetComputeRunningProcesses_v3(self, handle, count, processes):
        pids = list(self.devices.values())[handle.value - 1][0]
        count.contents.value = len(pids)
        for process, pid in zip(processes, pids, strict=False):
            process.pid = pid


@pytest.fixture
def node(stand_in, monkeypatch):
    """Sets up GPUs in these states, of which CUDA shows the `visible` ones, in that order."""
    monkeypatch.setattr(choosing, "GPU_WORTHWHILE", 0)

    def set_up(*states, visible=None):
        nvml = Nvml({f"0000:{number:02x}:00.0": state for number, state in enumerate(states)})
        monkeypatch.setattr(occupancy, "_library", lambda: nvml)
        stand_in.bus_ids = [list(nvml.devices)[number] for number in visible or range(len(states))]
        return nvml

    return set_up


def held(machine):
    return machine.pool.total_bytes(), machine.pinned_pool.total_bytes() + len(machine.registered)


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        (TRAINING, "GPU 0 is busy (1 other process, 60.0 GiB in use)"),
        (([os.getpid() + 1, os.getpid() + 2], GIB), "GPU 0 is busy (2 other processes, 1.0 GiB in use)"),
        (([], 60 * GIB), "GPU 0 is busy (60.0 GiB in use)"),  # by a job in another container
        (([os.getpid()], 60 * GIB), "GPU 0 is busy (60.0 GiB in use)"),  # by a job that calls logsearch
    ],
)
def test_auto_leaves_a_busy_gpu_alone(node, stand_in, tmp_path, state, reason):
    node(state)
    chosen = choosing.choose_engine("auto", 0)
    assert (chosen.name, chosen.reason) == ("cpu", f"{reason}; --engine gpu uses busy GPUs too")
    assert chosen.reason in Archive(tmp_path).doctor()["result"].to_pylist()
    assert stand_in.contexts == set()


def test_auto_works_on_an_idle_gpu_and_touches_no_other(node, stand_in, tmp_path):
    node(TRAINING, TRAINING, IDLE, IDLE)
    reason = choosing.choose_engine("auto", 0).reason
    assert reason.startswith("GPUs 2, 3 are idle (") and "; GPUs 0, 1 are busy" in reason
    assert Archive(tmp_path / "index").index(LOGS).engine == "gpu"
    launches = len(stand_in.counts.launches)
    assert len(extract(["step: 1 loss: 2"]).metrics) == 1 and len(stand_in.counts.launches) > launches
    assert stand_in.contexts == {2} and stand_in.thread.device == 0


def test_auto_chooses_among_the_visible_gpus(node, stand_in):
    node(IDLE, TRAINING, IDLE, visible=[1])
    assert choosing.choose_engine("auto", 0).name == "cpu"
    node(IDLE, TRAINING, IDLE, visible=[1, 2])
    assert choosing.choose_engine("auto", 0).name == "gpu" and stand_in.contexts == {1}


def test_its_own_context_does_not_make_a_gpu_busy(node):
    node(([os.getpid()], GIB))
    assert choosing.choose_engine("auto", 0).name == "gpu"
    node(([os.getpid() + 1], GIB))  # its number outside a container
    assert choosing.choose_engine("auto", 0).name == "gpu"
    node(([os.getpid() + 1, os.getpid() + 2], GIB))
    assert choosing.choose_engine("auto", 0).name == "cpu"


def test_a_gpu_of_unknown_state_is_left_alone(node, stand_in, monkeypatch):
    node(IDLE).nvmlDeviceGetMemoryInfo = lambda *_: 4
    assert (
        "possibly busy (NVML cannot tell: nvmlDeviceGetMemoryInfo" in choosing.choose_engine("auto", 0).reason
    )
    monkeypatch.setattr(occupancy, "_library", SimpleNamespace)
    assert choosing.choose_engine("auto", 0).name == "cpu" and stand_in.contexts == set()


@pytest.mark.parametrize(
    ("pids", "load", "reason"),
    [
        ([], 0, "GPU 0 is idle"),
        ([], 97, "GPU 0 is busy (97% load)"),
        ([1], 0, "GPU 0 is busy (1 other process"),
    ],
)
def test_memory_that_the_system_holds_does_not_make_a_grace_hopper_busy(node, pids, load, reason):
    nvml = node((pids, 60 * GIB))
    nvml.nvmlDeviceGetNumaNodeId = lambda handle, number: 0
    nvml.nvmlDeviceGetUtilizationRates = lambda handle, rates: setattr(rates.contents, "gpu", load)
    assert choosing.choose("auto", 0).reason.startswith(reason)


def test_a_gpu_that_takes_one_process_gets_one_worker(node, stand_in, tmp_path):
    node(IDLE, IDLE)
    stand_in.exclusive = {0}
    runner = LocalRunner(str(tmp_path), "gpu", 32, print, None)
    assert [seat.device for seat in runner._seats([GIB] * 99)] == [0, 1, 1, 1, 1]
    assert stand_in.contexts == set()


_ON_A_NODE = """
import os, sys
from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.indexer.schedule import seating
from logsearch.kernels.runtime import choosing, occupancy

choosing.GPU_WORTHWHILE, seating.TEXT_PER_WORKER = 0, 1
builder.SIZES = builder.SIZES._replace(segment=100_000)
occupancy.obstacle = lambda bus_id, opened: "busy" if bus_id == "0000:01:00.0" else None
print(os.getpid(), Archive(sys.argv[1]).index(sys.argv[2], engine=sys.argv[3], jobs=int(sys.argv[4])).engine)
"""


@pytest.mark.parametrize(
    ("engine", "jobs", "devices"), [("auto", 2, ["0", "2"]), ("gpu", 3, ["0", "1", "2"])]
)
def test_workers_spread_over_the_gpus(c_compiler, build, index_of, tmp_path, engine, jobs, devices):
    generate(logs := tmp_path / "logs", 500_000)
    (reports := tmp_path / "reports").mkdir()
    variables = {
        "PYTHONPATH": f"{Path(__file__).parent / 'ptx/rehearsal'}:{LOGS.parents[1]}",
        "STAND_IN_DEVICES": "3",
        "STAND_IN_REPORTS": str(reports),
        "CUDA_DEVICE_MAX_CONNECTIONS": "1",
    }
    command = [sys.executable, "-c", _ON_A_NODE, tmp_path / "index", logs, engine, str(jobs)]
    first, said = subprocess.check_output(command, env=os.environ | variables, text=True).split()
    contexts = dict(sorted(path.name.split() for path in reports.iterdir()))
    assert (list(contexts), said) == (devices, "gpu")
    assert len({first, *contexts.values()}) == 1 + len(devices) == 1 + len(list(reports.iterdir()))
    assert {path.read_text() for path in reports.iterdir()} == {""}
    assert list(Archive(tmp_path / "index").search("loss")) == list(index_of(logs).search("loss"))


def test_asking_for_the_gpu_takes_the_current_one_even_if_busy(node, stand_in):
    node(IDLE, TRAINING)
    stand_in.thread.device = 1
    assert choosing.choose_engine("gpu", 0).name == "gpu" and stand_in.contexts == {1}


def test_an_archive_call_gives_back_its_memory(stand_in, tmp_path):
    archive = Archive(tmp_path / "index")
    for call in (lambda: archive.index(LOGS, engine="gpu"), lambda: archive.reindex(engine="gpu")):
        counts = stand_in.reset_counts()
        call()
        assert counts.launches and held(stand_in) == (0, 0)


def test_so_does_one_that_fails(stand_in, tmp_path):
    stand_in.capacity = 10_000
    with pytest.raises(LogsearchError, match="out of memory"):
        Archive(tmp_path / "index").index(LOGS, engine="gpu")
    assert held(stand_in) == (0, 0)


def test_a_worker_gives_back_its_memory_once_its_tasks_end(stand_in, tmp_path):
    running, *_ = worker._builder(worker.Session(str(tmp_path), "", "gpu", 1, 0, builder.SIZES), 1)
    output(running.engine, b"step: 1 loss: 2\n")
    worker.finish()
    assert stand_in.pool.used_bytes()
    del running
    assert held(stand_in) == (0, 0)


def test_extract_starts_the_device_once_and_keeps_no_memory(stand_in):
    for modules in (len(source.all_kernels()), 0):
        counts = stand_in.reset_counts()
        assert extract(["step: 1 loss: 2"], engine="gpu").metrics["value"].to_pylist() == [2]
        assert counts.modules == modules and held(stand_in) == (0, 0)
