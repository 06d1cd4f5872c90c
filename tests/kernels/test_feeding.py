"""What passes between the host and the device, counted by the stand-in for CuPy."""

import sys
from unittest import mock

import numpy as np
import pytest

from bench.generate import generate
from bench.timing import disk_size
from logsearch import LogsearchError, extract
from logsearch.api import loose_records
from logsearch.indexer.build import builder
from logsearch.kernels.runtime import gpu
from logsearch.kernels.runtime.choosing import choose_engine

HUGE = "\x1b[1mloss: 0.5\x1b[0m " * (gpu.LONGEST_RECORD // 16) + "needle"


@pytest.fixture
def device(stand_in):
    """Started, which takes a wait of its own."""
    choose_engine("gpu", 0)
    stand_in.reset_counts()
    return stand_in


def test_the_corpus_takes_four_waits_a_batch_and_little_comes_back(device, corpus_folder, index_of):
    index_of(corpus_folder, engine="gpu", jobs=1)
    counts, size = device.counts, disk_size(corpus_folder)
    batches = counts.launches.count("count_ends")
    waits = [wait for wait in counts.waits if not wait.startswith("synchronize")]
    print(f"{size:,} bytes, {batches} batches, {len(waits)} waits, {len(counts.launches)} launches, ", end="")
    print(f"{counts.downloaded / counts.uploaded:.1%} downloaded, {device.peak:,} bytes of the device")
    assert len(waits) <= 4 * batches and len(counts.waits) == len(waits) + 1  # the last frees the lane
    assert counts.uploaded > 0.95 * size and counts.downloaded < 0.35 * counts.uploaded
    assert device.peak < gpu._MEMORY_PER_BYTE * 4 * builder.SIZES.batch


def test_a_wait_leaves_its_core_to_other_threads(device, archive_of):
    archive_of({"a.log": "\x1b[1mstep 1 loss: 2\n" * 100}, engine="gpu")
    assert [wait.split()[0] for wait in device.counts.waits] == [*["sleep"] * 4, "synchronize"]


def test_a_batch_allocates_from_its_own_pool(device, archive_of):
    archive_of({"a.log": "step 1 loss: 2\n" * 100}, engine="gpu")
    assert device.counts.launches and not device.counts.unpooled


@pytest.mark.parametrize("allowed", [True, False])
def test_sources_are_read_into_the_memory_that_is_uploaded(device, index_of, tmp_path, monkeypatch, allowed):
    generate(tmp_path, 600_000)
    expected = list(index_of(tmp_path).search("loss"))
    register = mock.Mock(side_effect=device.register if allowed else RuntimeError("cudaErrorNotSupported"))
    monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "hostRegister", register)
    monkeypatch.setattr(np, "copyto", copy := mock.Mock(wraps=np.copyto))
    monkeypatch.setattr(builder, "SIZES", builder.SIZES._replace(block=2000, batch=5000, segment=40_000))
    assert list(index_of(tmp_path, engine="gpu", jobs=1).search("loss")) == expected
    staged = [call for call in copy.call_args_list if isinstance(call.args[1].base, memoryview)]
    batches = device.counts.launches.count("count_ends")
    assert batches > 25 and len(staged) == (0 if allowed else batches)
    assert not device.registered and (register.call_count <= 8 or not allowed)


def test_a_batch_with_a_huge_record_goes_to_the_cpu(device, archive_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.SIZES._replace(block=1000, batch=4000))
    lines = "".join(f"step {n} loss: 1\n" for n in range(2000))
    logs = {"a.log": f"{lines}{HUGE}\n", "b.log": lines * 9}
    cpu, mixed = (archive_of(logs, engine=name, jobs=1) for name in ("cpu", "gpu"))
    assert [hit.line for hit in mixed.search("needle")] == [2001]
    assert mixed.metrics("loss")["value"] == cpu.metrics("loss")["value"]
    with_it = device.counts.uploaded
    archive_of({**logs, "a.log": lines}, engine="gpu", jobs=1)
    assert len(lines) < with_it < device.counts.uploaded - with_it + len(HUGE) // 2


@pytest.mark.parametrize("on_device", [False, True])
def test_so_does_a_chunk_of_strings(device, monkeypatch, on_device):
    lines = ["step 1 loss: 2"] * 500 + [HUGE] + ["step 3 loss: 4"] * 500
    expected = extract(lines, engine="cpu")
    monkeypatch.setattr(loose_records, "CHUNK", 1000)
    if on_device:  # as a cuDF Series is
        buffers = loose_records._host_buffers(lines)
        text, offsets = map(sys.modules["cupy"].asarray, (buffers[0], buffers[1].astype(np.int32)))
        cudf = mock.Mock(**{"buffers_of.return_value": (text, offsets)})
        monkeypatch.setitem(sys.modules, "logsearch.kernels.runtime.cudf_strings", cudf)
        monkeypatch.setattr(loose_records, "is_cudf", lambda strings: True)
    sizes, upload = [], loose_records._readings

    def fields(lane, text, *rest):
        sizes.append((lane.xp is np, len(text) >= len(HUGE)))
        return upload(lane, text, *rest)

    monkeypatch.setattr(loose_records, "_readings", fields)
    assert loose_records.read_strings(lines, [], "gpu") == list(expected)
    assert {*sizes} == {(True, True), (False, False)}


def test_extract_says_when_the_device_is_full(device):
    device.capacity = 2000
    with pytest.raises(LogsearchError, match="out of memory in the gpu engine"):
        extract(["step 1 loss: 2"] * 100, engine="gpu")
