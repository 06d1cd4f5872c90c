"""`ranks`, `why` by time and by message, and the SQL tables made of them."""

import os
from datetime import UTC, datetime

import pytest

from bench import big_jobs
from logsearch import LogsearchError
from tests.reports.logs import OOM, STARTED, steps, timeout, torchrun, traceback

COLLECTIVE = "box1:503:503 [1] NCCL INFO AllReduce: opCount 4c sendbuff 0x7f00 recvbuff 0x7f00 count 8\n"


def test_ranks_shows_where_each_stood(archive_of):
    log = STARTED + "".join(steps(1, 9 - rank // 3, f"[rank{rank}]: ") for rank in range(4)) + COLLECTIVE
    rows = archive_of({"a.log": log + "".join(map(timeout, range(3)))}).ranks().to_pylist()
    names = "rank", "host", "last_step", "last_collective", "suspect"
    assert [tuple(map(row.get, names)) for row in rows] == [
        *((rank, f"box{rank // 2}", 9, 77, False) for rank in range(3)),
        (3, "box1", 8, 76, True),
    ]
    assert (rows[3]["text"], rows[3]["line"], rows[3]["last_time"]) == (
        COLLECTIVE[:-1],
        log.count("\n"),
        None,
    )
    assert f"{rows[0]['last_time']:%m-%d %T}" == "04-12 10:30:00"


def test_a_rank_that_printed_nothing_has_a_row(archive_of):
    rows = archive_of({"a.log": "".join(map(timeout, (0, 1, 3)))}).ranks().to_pylist()
    assert [(row["rank"], row["suspect"], row["line"]) for row in rows][1:3] == [
        (1, False, 2),
        (2, True, None),
    ]


def test_torchruns_summary_gives_a_ranks_host_but_not_its_last_words(archive_of):
    others = "  host      : box8\n  rank      : 0 (local_rank: 0)\n  exitcode  : -15 (pid: 50)\n"
    archive = archive_of({"a.log": steps(1, 40) + f"[rank1]: {OOM}\n" + torchrun(1, rank=1) + others})
    assert archive.ranks().select(["rank", "host", "text"]).to_pylist() == [
        {"rank": 0, "host": "box8", "text": None},
        {"rank": 1, "host": "box9.lan", "text": f"[rank1]: {OOM}"},
    ]
    assert archive.tail(per_rank=True)["text"].to_pylist() == [f"[rank1]: {OOM}"]


@pytest.mark.parametrize("ranks", [40, 2100])
def test_one_whole_traceback_among_those_of_every_rank(archive_of, ranks):
    lines = traceback("ValueError: no such layer").splitlines()
    log = "".join(f"[rank{rank}]: {line}\n" for line in lines for rank in range(ranks))
    [row] = archive_of({"a.log": steps(1, 40) + log}).why().to_pylist()
    assert (row["rank"], row["ranks"], row["traceback"]) == (0, list(range(ranks)), lines)


@pytest.mark.parametrize("apart", [False, True])
def test_a_hang_in_which_all_but_one_print_a_traceback(tmp_path, index_of, apart):
    big_jobs.write_hang(tmp_path, 48, apart, seed=0)
    [row] = index_of(tmp_path).why().to_pylist()
    assert (len(row["ranks"]), row["suspects"]) == (47, [big_jobs.SILENT_RANK])
    assert row["traceback"] == [line.format(rank=0) for line in big_jobs.TRACEBACK]


def test_failures_by_time_and_message(site_with_failures):
    archive = site_with_failures
    assert archive.why(run="june1")["time"].to_pylist() == [datetime(2025, 6, 1, 10, tzinfo=UTC)]
    assert archive.why(since="2025-06-02", until="2025-06-03")["run"].to_pylist() == ["june2", "june3"]
    assert archive.why(until="2020-01-01")["run"].to_pylist() == ["unstamped"]
    rows = archive.why(since="2025-01-01", by="message").to_pylist()
    assert [(row["cause"], row["pattern"][:21], row["count"], row["runs"], row["line"]) for row in rows] == [
        ("exception", "IndexError: no item *", 2, 2, 7),
        ("cuda_oom", "CUDA out of memory", 1, 1, 7),
    ]
    with pytest.raises(LogsearchError, match="--since takes a time"):
        archive.why(since="yesterday")


@pytest.fixture
def site_with_failures(tmp_path, index_of):
    for day, final in enumerate(["IndexError: no item 4", OOM, "IndexError: no item 123"], 1):
        (tmp_path / f"june{day}.log").write_text(f"2025-06-0{day} 10:00:00 hello\n{traceback(final)}")
    (tmp_path / "unstamped.log").write_text(traceback(OOM))
    os.utime(tmp_path / "unstamped.log", (1e9, 1e9))
    return index_of(tmp_path)


def test_points_and_ranks_join_their_attempts(archive_of):
    restart = "[default] Worker group FAILED. 2/3 attempts left; will restart worker group\n"
    archive = archive_of(
        {"a.log": steps(1, 5, "[rank0]: ") + traceback(OOM) + restart + steps(1, 3, "[rank0]: ")}
    )
    query = """SELECT attempt, cause, ranks.last_step, count(*) AS points FROM attempts JOIN ranks USING (run, attempt)
        JOIN metrics USING (run, attempt) WHERE name = 'loss' GROUP BY ALL ORDER BY attempt"""
    assert [tuple(row.values()) for row in archive.sql(query).to_pylist()] == [
        (1, "cuda_oom", 5, 5),
        (2, None, 3, 3),
    ]


def test_a_long_number_in_a_users_message_tells_records_apart(archive_of, tmp_path):
    (tmp_path / "own.toml").write_text(
        '[[message]]\ncause = "fabric"\nrole = "crash"\nfind = "status 4711"\n'
    )
    archive = archive_of({"a.log": "status 4700\n" * 99 + "status 4711\n" + "status 4700\n" * 3})
    [row] = archive.why(signatures=tmp_path / "own.toml").to_pylist()
    assert (row["cause"], row["line"]) == ("fabric", 100)
