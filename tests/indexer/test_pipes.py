"""`index -` commits as it reads, and holds the index only for that."""

import gzip
import signal
import subprocess
import sys
import time

import pytest

from bench.timing import environment
from logsearch import LogsearchError
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def _hangups_are_heard():
    """Under `nohup` the commands would inherit an ignored SIGHUP."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


def piped(site, *arguments):
    command = [sys.executable, "-m", "logsearch", "index", "-", "--index", site.archive.path, *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment(ROOT), bufsize=0
    )


def wait_for(site, query, count):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if site.archive.count(query) == count:
                return
        except LogsearchError:  # there is no index yet
            pass
        time.sleep(0.1)
    pytest.fail(f"{query} was never committed")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_jobs_pipe_side_by_side_and_a_signal_loses_nothing(site, number):
    with piped(site, "--run", "one") as one, piped(site, "--run", "two") as two:
        one.stdin.write(b"first of one\nbar 1\rbar 2\r")
        two.stdin.write(b"first of two\n")
        wait_for(site, "first", 2)
        site.write("a.log", "a file\n")
        assert site.index().files == 1
        one.stdin.write(b"\nsecond\nhalf a li")
        one.send_signal(number)
        assert one.wait(60) == -number
        two.stdin.write(b"last\n")
        assert b"2 lines in 1 file" in two.communicate(timeout=60)[1] and two.returncode == 0
    texts = {file.run.name: text for file, text in site.files()}
    assert texts == {
        "a": b"a file\n",
        "one": b"first of one\nbar 1\rbar 2\r\nsecond\nhalf a li",
        "two": b"first of two\nlast\n",
    }


def test_a_run_that_is_removed_meanwhile_starts_anew(site):
    with piped(site, "--run", "job", "--redact") as job:
        job.stdin.write(b"old\n")
        wait_for(site, "old", 1)
        site.archive.rm("job")
        job.communicate(b"password=hunter2abc\n", timeout=60)
    assert site.stored() == [("<stdin>", b"password=**********\n")]


def test_a_packed_pipe_in_many_pieces(site, monkeypatch):
    from logsearch.indexer.sources import pipes

    monkeypatch.setattr(pipes, "PIECE", 1)
    monkeypatch.setattr(pipes, "_BACKLOG", 1)
    members = {"a.log": site.lines("a", 30_000), "b.log": b"no line end", "c.log": b""}
    site.write("t", gzip.compress(site.tar(members)))
    with open(site / "t", "rb") as file:
        summary = site.archive.index(f"/dev/fd/{file.fileno()}", engine="cpu")
    assert site.stored() == [(f"<stdin>!/{name}", text) for name, text in members.items()]
    assert (summary.files, summary.lines, summary.problems) == (3, 30_001, [])
