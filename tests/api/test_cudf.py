"""The calls to cuDF. Without a GPU, real cuDF objects hold host memory, which cuDF itself never reads here."""

import ctypes

import numpy as np
import pytest

from logsearch import LogsearchError, extract

cudf = pytest.importorskip("cudf")
plc = pytest.importorskip("pylibcudf")

from logsearch.api import frames, loose_records  # noqa: E402
from logsearch.kernels.runtime import choosing, cudf_strings  # noqa: E402

LINES = ["step: 1 loss: \x1b[1m0.5\x1b[0m", "", "[rank2]: step: 2 loss: 0.25"]


class OnHost:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__

    def __len__(self):
        return len(self.array)


@pytest.fixture
def host_column(monkeypatch):
    def view(span, dtype):
        return np.frombuffer((ctypes.c_char * span.size).from_address(span.ptr), dtype)

    monkeypatch.setattr(cudf_strings, "_view", view)
    text = np.frombuffer(bytearray("".join(LINES).encode()), np.uint8)
    return text, cudf_strings.strings_column(OnHost(text), OnHost(np.cumsum([0, *map(len, LINES)])))


def test_buffers_go_in_and_out_without_a_copy(host_column):
    text, column = host_column
    viewed, offsets = cudf_strings.buffers_of(cudf.Series.from_pylibcudf(column))
    assert viewed.ctypes.data == text.ctypes.data
    assert [viewed[a:b].tobytes().decode() for a, b in zip(offsets, offsets[1:], strict=False)] == LINES


def test_a_sliced_series_is_read_in_place(host_column, monkeypatch):
    text, whole = host_column
    monkeypatch.setattr(loose_records, "choose_engine", lambda *_: choosing.choose_engine("cpu", 0))
    monkeypatch.setattr(frames, "as_frame", lambda table, cudf: (cudf, table.to_pylist()))
    for first in range(3):
        column = plc.Column(whole.type(), 3 - first, whole.data(), None, 0, first, whole.children())
        metrics = extract(cudf.Series.from_pylibcudf(column)).metrics
        assert metrics == (True, extract(LINES[first:]).metrics[1])
    assert text.tobytes().decode() == "".join(LINES)


def test_a_series_of_numbers_is_refused():
    numbers = plc.Column(
        plc.DataType(plc.TypeId.INT64), 2, plc.gpumemoryview(OnHost(np.arange(2))), None, 0, 0, []
    )
    with pytest.raises(LogsearchError, match="Series of strings, not of int64"):
        cudf_strings.buffers_of(cudf.Series.from_pylibcudf(numbers))
