"""Levels, times and NCCL's fields, as single records state them."""

import os
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from logsearch import extract
from tests.metrics.formats import FORMATS

AT = "2025-03-02T08:15:07"
NCCL = "gpu07:4121:4180 [1] NCCL INFO "


def fields(record):
    found = extract([record]).records.to_pylist()[0]
    return {name: value for name, value in found.items() if value is not None}


@pytest.mark.parametrize(
    "record, time, level",
    [
        ("[2025-03-02 08:15:07,126] [INFO] text", AT + ".126", "info"),
        ("[WARNING|trainer.py:469] 2025-03-02 08:15:07,5 >> text", AT + ".5", "warning"),
        ("[NeMo E 2025-03-02 08:15:07 nemo_logging:1] text", AT, "error"),
        ("2025-03-02 08:15:07.685562: I x.cc:1] text", AT + ".685562", "info"),
        ("2025/03/02 08:15:07 - mmengine - DEBUG - text", AT, "debug"),
        ("2025-03-02T10:15:07+02:00 CRITICAL text", AT, "critical"),
        ("2025-03-02T02:45:07.25-0530 text", AT + ".25", None),
        ("2025-03-02T08:15:07Z text", AT, None),
        ("03/02/2025 08:15:07 - INFO - text", AT, "info"),
        ("[I 250302 08:15:07 text", AT, "info"),
        ("[Sun Mar  2 08:15:07 2025] text", AT, None),
        ("[1740903307.25] text", AT + ".25", None),
        ('{"time": "2025-03-02T08:15:07Z", "level": "error"}', AT, "error"),
        ("2025-03-02,08:15:07 | WARNING | text", AT, "warning"),
        ("03/02/2025 08:15:07 PM ERROR text", "2025-03-02T20:15:07", "error"),
        ("03/02/2025 12:15:07 AM text", "2025-03-02T00:15:07", None),
        ("[2025-03-02 08:15:07 net](main.py 221): WARNING text", AT, "warning"),
        ("2025-03-02 08:15:07 [Rank 3] ERROR text", AT, "error"),
        ('{"_timestamp": 1740903307.25, "loss": 0.5}', AT + ".25", None),
        ("2025-02-30 08:15:07 text", None, None),
        ("x.py:3: UserWarning: text", None, "warning"),
        ("ValueError: text", None, "error"),
        ("no error was found", None, None),
        ("error: 0.25", None, None),
    ],
)
def test_time_and_level(record, time, level):
    found = fields(record)
    assert (found.get("time"), found.get("level")) == (time and datetime.fromisoformat(time + "Z"), level)


@pytest.mark.parametrize(
    "message, expected",
    [
        (
            "Channel 03/0 : 9[1] -> 10[2] via P2P/IPC/read",
            dict(channel=3, group_rank=9, peer=10, transport="P2P/IPC/read"),
        ),
        (
            "Channel 00/1 : 7[7] -> 9[1] [receive] via NET/IB/2",
            dict(channel=0, group_rank=9, peer=7, transport="NET/IB/2"),
        ),
        (
            "Channel 02/0 : 9[1] -> 8[0] [send] via NET/AWS Libfabric/1/GDRDMA comm 0x5a0 nRanks 16",
            dict(channel=2, group_rank=9, peer=8, transport="NET/AWS Libfabric/1/GDRDMA"),
        ),
        (
            "Ring 01 : 9[1a000] -> 8[2a000] via direct shared memory",
            dict(channel=1, group_rank=9, peer=8, transport="direct shared memory"),
        ),
        ("Channel 02/24 :    0   3   2   1", dict(channel=2)),
        ("comm 0x5a0 rank 9 nranks 16 cudaDev 1 busId 2a000 - Init COMPLETE", dict(group_rank=9)),
        ("[Service thread] Connection closed by localRank 4", dict(peer=4)),
    ],
)
def test_nccl(message, expected):
    assert fields(NCCL + message) == dict(level="info", host="gpu07", pid=4121, device=1, **expected)


def years(archive):
    return [hit.time.year for hit in archive.search("text")]


def test_a_stamp_without_a_year_is_near_the_files_first_date(archive_of):
    log = "W1230 23:00:00.1 7 x.py:1] text\n2021-12-31 10:00:00 text\nINFO 01-02 01:00:00 text\n"
    assert years(archive_of({"a.log": log})) == [2021, 2021, 2022]


def test_or_else_just_before_the_file_was_last_written(tmp_path, index_of):
    (path := tmp_path / "a.log").write_text(
        "I1230 23:00:00.1 7 x.py:1] text\nI0102 01:00:00.1 7 x.py:1] text\n"
    )
    os.utime(path, (0, datetime(2020, 1, 5, tzinfo=UTC).timestamp()))
    assert years(index_of(path)) == [2019, 2020]


def test_time_filters_honour_offsets(archive_of):
    archive = archive_of({"a.log": "2025-03-02T09:00:00+02:00 text\n2025-03-02 08:00:00 text\nplain text\n"})
    assert [hit.line for hit in archive.search(since="2025-03-02T07:30")] == [2, 3]
    assert [hit.line for hit in archive.search(until="2025-03-02T08:30+01:00")] == [1]


@pytest.mark.parametrize(
    "until, count",
    [("2025-03-02 08:15:07.1", 0), (AT, 1), (AT + "Z", 1), ("2025-03-02T09:15+01:00", 2), ("2025-03-02", 3)],
)
def test_until_takes_in_all_that_it_names(archive_of, until, count):
    stamps = ["02 08:15:07,5", "02 08:15:59", "02 08:16:00", "03 00:00:00"]
    archive = archive_of({"a.log": "".join(f"2025-03-{stamp} text\n" for stamp in stamps)})
    assert archive.count(until=until) == count


@pytest.mark.parametrize("name", ["loss", "val_loss", "*loss*", "acc", "*", "[l]oss", "grad_norm"])
def test_where_finds_every_nan_that_metrics_has(archive_of, name):
    values = ["nan", "NaN", "-nan", "+NAN", "inf", "2.5", "nanny", "\x1b[31mnan\x1b[0m"]
    shapes = [
        "step 7 | loss {} | number of nan iterations: 0",
        "\x1b[1mstep 7\x1b[0m val_loss={} acc=nan",
        "2025-13-01 10:00:00 step 7 grad_norm: {} loss: 1.5",  # no stamp, unlike the next of its template
        "2025-12-01 10:00:00 step 7 grad_norm: {} loss: 1.5",
        '{{"log":"step 7 | loss {}\\n","stream":"stdout"}}',
    ]
    for shape in shapes[:4], shapes:
        archive = archive_of({"a.log": "".join(f"{each.format(v)}\n" * 2 for each in shape for v in values)})
        points = archive.metrics(name).to_pylist()
        lines = sorted({point["line"] for point in points if point["value"] != point["value"]})
        assert len(lines) >= 6
        assert [hit.line for hit in archive.search(where=f"{name}=nan")] == lines


def test_where_finds_every_point_that_metrics_has(archive_of):
    logs = {
        f"log{n}.log": text for n, text in enumerate([*FORMATS, "step,reward,kl\n1,0.25,nan\n2,0.5,0.125\n"])
    }
    logs["phases.log"] = "Train: step 1 acc: 0.5125\nTest: step 1 acc: 0.25\n"
    archive = archive_of(logs)
    places = defaultdict(set)
    for point in archive.metrics("*").to_pylist():
        places[point["name"]].add((point["file"], point["line"]))
    assert {"reward", "test/acc"} <= places.keys()
    for name, own in places.items():
        assert own <= {
            (hit.file, hit.line) for hit in archive.search(where=f"{name}!=-1e99", fields=False)
        }, name
    assert archive.count(where="kl=nan") == 1
