"""Stamps with no zone are in their file's, and typed and shown times in the reader's."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from logsearch.indexer.build import builder
from tests.reports.logs import OOM, traceback


@pytest.fixture
def in_zone(monkeypatch):
    def change(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield change
    monkeypatch.undo()
    time.tzset()


def times(archive, query="", field="time", **filters):
    return [
        value and f"{value:%m-%d %H:%M}"
        for hit in archive.search(query or None, **filters)
        for value in [getattr(hit, field)]
    ]


def test_a_job_that_just_died_in_los_angeles(archive_of, in_zone):
    in_zone("America/Los_Angeles")
    archive = archive_of(
        {"a.log": f"{datetime.now() - timedelta(minutes=10):%F %T} step 1\n{traceback(OOM)}"}
    )
    in_zone("Asia/Tokyo")
    assert archive.why(since="1h")["cause"].to_pylist() == ["cuda_oom"]
    assert archive.count("OutOfMemoryError", since="1h") == 1 and archive.count(until="1h") == 0


def test_a_zone_can_be_given_and_corrected(tmp_path, index_of, in_zone):
    in_zone("UTC")
    (tmp_path / "a.log").write_text("2025-07-01 12:00:00 loss 1.5\n2025-07-01T12:00:00Z loss 1.4\n")
    archive = index_of(tmp_path, timezone="Europe/Berlin")
    assert (
        times(archive) == ["07-01 10:00", "07-01 12:00"]
        and archive.metrics("loss")["time"][0].as_py().hour == 10
    )
    archive.index(tmp_path, timezone="Asia/Kolkata")
    (tmp_path / "b.log").write_text("2025-07-01 13:00:00 new\n")
    archive.index(engine="cpu")
    assert times(archive) == ["07-01 06:30", "07-01 12:00", "07-01 07:30"]
    assert archive.metrics("loss")["time"][0].as_py().hour == 6
    in_zone("America/New_York")
    assert times(archive, since="2025-07-01T03:00", until="2025-07-01T04:00") == ["07-01 07:30"]
    assert archive.count_by("day").to_pylist() == [{"day": datetime(2025, 7, 1, 4, tzinfo=UTC), "count": 3}]


def test_the_hour_that_clocks_show_twice(archive_of):
    clocks = ["01:50", "02:10", "02:09", "02:50", "02:10", "02:55", "03:10"]
    archive = archive_of(
        {"a.log": "".join(f"2025-10-26 {each}:00 up\n" for each in clocks)}, timezone="Europe/Berlin"
    )
    assert [each[6:] for each in times(archive)] == [
        "23:50",
        "00:10",
        "00:09",
        "00:50",
        "01:10",
        "01:55",
        "02:10",
    ]


@pytest.mark.parametrize("stretch", [64, 1 << 20])
def test_lines_with_no_stamp_stand_near_one(archive_of, monkeypatch, stretch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(1, 1, 1 << 20, stretch))
    filler = "filler of some length\n" * 9
    log = f"bare\n{filler}2025-03-01 10:00:00 a\n{filler}bare\n2025-03-09 10:00:00 b\n{filler}bare\n"
    archive = archive_of(
        {"job.out": log, "job.err": "bare\n", "other.log": "bare\n"}, timezone="America/Chicago"
    )
    *dated, fresh = times(archive, "bare", "near_time")
    assert dated == ["03-09 15:00", "03-01 16:00", "03-01 16:00", "03-09 15:00"]
    assert times(archive, "bare", "near_time", since="1h") == [fresh]
    assert archive.count("bare", since="2025-03-09T14:59Z", until="2025-03-09T15:01Z") == 2
    assert archive.count("bare", until="2025-03-02") == 2 and times(archive, "bare") == [None] * 5


@pytest.mark.parametrize(
    ("line", "clock", "level"),
    [
        ("2025-01-07 03:00:00 CET INFO saved", "02:00", "info"),
        ("Tue Jan  7 03:00:00 PST 2025", "11:00", None),
        ("2025-01-07 03:00:00 CST WARNING slow", "19:00", "warning"),
        ("2025-01-07 03:00:00 UTC+01:00 saved", "02:00", None),
        ("07 Jan 2025 03:00:00,120 [ERROR] lost", "19:00", "error"),
        ("Tue, 07 Jan 2025 03:00:00 GMT done", "03:00", None),
        ('10.0.0.1 - - [07/Jan/2025:03:00:00 -0500] "GET / HTTP/1.1" 200 5', "08:00", None),
        ("[01/07/25 03:00:00] WARNING  no text      train.py:81", "19:00", "warning"),
        ("<11>1 2025-01-07T03:00:00Z n1 train 41 - - lost", "03:00", "error"),
        ('{"__REALTIME_TIMESTAMP":"1736218800000001","PRIORITY":"3","MESSAGE":"lost"}', "03:00", "error"),
        ('{"date":1736218800.5,"log":"step 1"}', "03:00", None),
        ('{"stream":"stdout","date":1736218800.5,"log":"step 1"}', "03:00", None),
        ('{"level":40,"time":1736218800000,"msg":"slow"}', "03:00", "warning"),
        ('{"levelno": 40, "time": 1736218800.5, "message": "lost"}', "03:00", "error"),
        ('{"level": 40, "time": 1736218800, "reward": 0.5}', "03:00", None),
    ],
)
def test_spellings_of_stamps_and_levels(archive_of, line, clock, level):
    [hit] = archive_of({"a.log": line + "\n"}, timezone="Asia/Shanghai").search(None)
    assert (f"{hit.time:%Y %H:%M}", hit.level) == (f"2025 {clock}", level)
