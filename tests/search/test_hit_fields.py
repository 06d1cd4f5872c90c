"""The fields of hits, which are worked out a block at a time."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from logsearch.indexer.build import builder
from logsearch.search.hits import FIELDS

START = datetime(2025, 3, 2, tzinfo=UTC)


@pytest.fixture
def archive(archive_of, monkeypatch):
    """Each of three runs has dozens of stretches, and a stamp on every other line."""
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=128, batch=2048, segment=8192, stretch=512))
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


def test_a_hit_has_the_fields_that_its_record_has_in_a_table(archive_of):
    """Hits skip the fields that their own parses lack, and tables do not."""
    lines = [
        "gpu-01:41:41 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/IPC alpha",
        "gpu-01:41:41 [0] NCCL INFO comm 0x5 rank 1 nranks 2 cudaDev 0 busId 1 commId 0x7 - Init COMPLETE beta",
        "[rank1]: step 7 loss 2.5 gamma",
        "3: [default1]: 2025-03-02 08:15:00 WARNING delta",
        '{"log":"[rank1]: 2025-03-02 08:16:00 epsilon\\n","stream":"stdout"}',
        "zeta",
    ]
    archive = archive_of({"a.log": "\n".join(lines), "b/rank3.log": "\n".join(lines)})
    table = archive.records().to_pylist()
    for number, word in enumerate("alpha beta gamma delta epsilon zeta".split(), 1):
        expected = [[row[name] for name in FIELDS] for row in table if row["line"] == number]
        assert [[getattr(hit, name) for name in FIELDS] for hit in archive.search(word)] == expected != []
