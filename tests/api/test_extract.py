import math
from datetime import UTC, datetime

import pyarrow as pa
import pytest

import logsearch
from logsearch import LogsearchError, extract
from logsearch.api import loose_records

LINES = [
    "[2025-03-04 05:06:07] gpu-a:41:77 [2] NCCL INFO Channel 03/0 : 10[2] -> 11[3] via P2P/IPC",
    "[rank5]: step: 20  loss: \x1b[32m1.25\x1b[0m  grad_norm: nan",
    "",
    "{'eval_loss': 0.5, 'epoch': 2.0}\n",
]


def test_a_row_for_each_string_and_for_each_point():
    records, metrics = extract(LINES)
    link, step, blank, _ = records.to_pylist()
    assert {name: value for name, value in link.items() if value is not None} == {
        "time": datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC),
        "level": "info",
        "host": "gpu-a",
        "pid": 41,
        "device": 2,
        "channel": 3,
        "peer": 11,
        "transport": "P2P/IPC",
        "group_rank": 10,
    }
    assert (step["rank"], step["step"]) == (5, 20)
    assert set(blank.values()) == {None}
    loss, norm, *evaluation = metrics.to_pylist()
    assert loss == {"row": 1, "name": "loss", "value": 1.25, "unit": None, "step": 20, "rank": 5}
    assert norm["name"] == "grad_norm" and math.isnan(norm["value"])
    assert [(point["row"], point["name"]) for point in evaluation] == [(3, "eval_loss"), (3, "epoch")]


@pytest.mark.parametrize(
    "strings",
    [
        pa.array(LINES),
        pa.array(["loss: 9", *LINES, "loss: 9"], pa.large_string())[1:-1],
        pa.chunked_array([LINES[:1], LINES[1:]]),
        pa.array(LINES).dictionary_encode(),
        [line.encode() or None for line in LINES],
        tuple(LINES),
    ],
)
def test_every_kind_of_column_reads_alike(strings):
    assert str([table.to_pylist() for table in extract(strings)]) == str(
        [t.to_pylist() for t in extract(LINES)]
    )


def test_the_callers_text_is_left_alone():
    array = pa.array(LINES)
    extract(array)
    assert array.to_pylist() == LINES


@pytest.mark.parametrize("chunk", [1, 50, 1000])
def test_chunks_change_nothing(monkeypatch, chunk):
    lines = [line for n in range(40) for line in (f"step: {n} loss: {n / 8}", "", "")]
    monkeypatch.setattr(loose_records, "CHUNK", chunk)
    records, metrics = extract(lines)
    assert len(records) == 120
    assert [(p["row"], p["value"]) for p in metrics.to_pylist()] == [(3 * n, n / 8) for n in range(40)]


@pytest.mark.parametrize("strings", [[], [""], [None, None], pa.array([], pa.string())])
def test_no_text_gives_typed_tables(strings):
    records, metrics = extract(strings)
    assert (len(records), len(metrics)) == (len(strings), 0)
    assert (records.schema, metrics.schema) == tuple(table.schema for table in extract(LINES))


@pytest.mark.parametrize("strings", ["loss: 1", [1, 2], pa.array([1.5]), None, ["\ud800"]])
def test_what_is_not_strings_is_refused(strings):
    with pytest.raises(LogsearchError, match="expected a list"):
        extract(strings)


def test_the_public_names():
    public = {name for name in dir(logsearch.Archive) if not name.startswith("_")}
    assert public >= {"index", "search", "metrics", "why", "doctor"}
    assert all(hasattr(logsearch, name) for name in logsearch.__all__)
