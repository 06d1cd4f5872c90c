"""Hits whose stretches are decoded ahead of the caller."""

import json
import threading
from datetime import UTC, datetime, timedelta

import pytest

from logsearch.errors import LogsearchError
from logsearch.finding import decoding
from logsearch.finding.matches import matches
from logsearch.indexer.build import builder
from logsearch.search.query import Query

START = datetime(2025, 3, 2, tzinfo=UTC)


@pytest.fixture
def archive(archive_of, monkeypatch):
    """Each of three runs has dozens of stretches, and a stamp on every other line."""
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=128, batch=2048, segment=8192, stretch=512))
    monkeypatch.setattr(decoding, "usable_threads", lambda: 2)
    text = "".join(f"{(START + timedelta(seconds=n)).isoformat()} tick\nbare tick\n" for n in range(300))
    return archive_of({f"{run}.log": text for run in "abc"})


def test_each_hit_has_its_own_times_in_python_and_in_json(archive, cli):
    moments = [START + timedelta(seconds=n // 2) for n in range(600)]
    expected = [(run, n + 1, None if n % 2 else moments[n], moments[n]) for run in "abc" for n in range(600)]
    assert [(hit.run, hit.line, hit.time, hit.near_time) for hit in archive.search("tick")] == expected
    printed = map(json.loads, cli(archive, "search", "tick", "--json").stdout.splitlines())
    assert [(row["run"], row["line"], row["time"], row["near_time"]) for row in printed] == [
        (run, line, time and time.isoformat(), near.isoformat()) for run, line, time, near in expected
    ]


def test_the_blocks_before_an_error_come_first(archive):
    def failing(blocks):
        yield from blocks
        raise LogsearchError("later")

    with archive.reader() as reader:
        blocks, seen = list(matches(reader, Query(["tick"]))), []
        with pytest.raises(LogsearchError, match="later"):
            seen.extend(decoding.decoded_ahead(reader, failing(blocks), lambda found: [found]))
    assert seen == blocks and len(blocks) > 100


def test_an_error_in_the_fields_leaves_no_thread(archive):
    def items_of(found):
        if found is blocks[50]:
            raise LogsearchError("damaged")
        return []

    with archive.reader() as reader:
        blocks, before = list(matches(reader, Query(["tick"]))), set(threading.enumerate())
        with pytest.raises(LogsearchError, match="damaged"):
            list(decoding.decoded_ahead(reader, iter(blocks), items_of))
        assert set(threading.enumerate()) <= before
