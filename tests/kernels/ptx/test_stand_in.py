"""The stand-in for CuPy refuses what would go wrong on a device, and counts what would be slow."""

import numpy as np
import pytest

from tests.kernels.ptx.machine import Machine
from tests.kernels.ptx.stand_in import modules


@pytest.fixture
def made():
    cupy, _, cupyx = modules(machine := Machine(), {})
    return machine, cupy, cupyx


def test_device_and_host_arrays_do_not_mix(made):
    _, cupy, _ = made
    device, host = cupy.arange(4), np.arange(4)
    for mistake in (
        lambda: np.asarray(device),
        lambda: memoryview(device),
        lambda: host + device,
        lambda: host[device],
        lambda: host[: device[1]],
        lambda: cupy.cumsum(host),
        lambda: device.__setitem__(slice(None), host),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_fresh_memory_holds_garbage(made):
    _, cupy, cupyx = made
    assert cupy.empty(9, np.uint8).get().all() and cupyx.empty_pinned(9, np.uint8).all()


def test_waits_and_bytes_are_counted(made):
    machine, cupy, _ = made
    array = cupy.asarray(np.arange(4))
    cupy.cumsum(array, out=array)
    array[:2] = array[2:]
    assert machine.counts.waits == [] and machine.counts.uploaded == 32
    assert (int(array[-1]), bool(array[0]), array.get().tolist()) == (6, True, [3, 6, 3, 6])
    cupy.flatnonzero(array)
    cupy.cuda.get_current_stream().synchronize()
    causes = [wait.partition(" at test_stand_in.py:")[0] for wait in machine.counts.waits]
    assert causes == ["int", "bool", "get", "flatnonzero", "synchronize"] and machine.counts.downloaded == 48


def test_a_download_arrives_when_its_stream_is_waited_for(made):
    machine, cupy, cupyx = made
    with cupy.cuda.Stream(non_blocking=True) as stream:
        array = cupy.arange(3)
        out = array.get(stream=stream, out=cupyx.empty_pinned(3, np.int64), blocking=False)
        array.fill(9)
    assert machine.counts.waits == []
    cupy.cuda.get_current_stream().synchronize()
    assert out.tolist() != [0, 1, 2]
    stream.synchronize()
    assert out.tolist() == [0, 1, 2]


@pytest.mark.parametrize("mistake", ["changed", "freed"])
def test_the_source_of_an_upload_must_last(made, mistake):
    _, cupy, cupyx = made
    staged = cupyx.empty_pinned(3, np.int64)
    cupy.empty(3, np.int64).set(staged)
    if mistake == "changed":
        staged[0] = 1
    else:
        del staged
    with pytest.raises(AssertionError, match=mistake):
        cupy.cuda.get_current_stream().synchronize()
