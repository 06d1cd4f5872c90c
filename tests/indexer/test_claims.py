"""Two writers that `flock` does not keep apart."""

import fcntl
import itertools
import os
from pathlib import Path

import pytest

from logsearch import LogsearchError
from logsearch.indexer.committer import Committer
from logsearch.store import claims
from logsearch.store.writer import Writer, open_writer


@pytest.fixture(autouse=True)
def two_nodes(site, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    monkeypatch.setattr(claims, "BEAT", 0.02)
    for name in "abc":
        site.write(f"{name}.log", f"{name}\n")
    site.index("c.log")


def once_before(monkeypatch, owner, name, act):
    def wrapped(*arguments):
        monkeypatch.setattr(owner, name, original)
        act()
        return original(*arguments)

    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, wrapped)


def elsewhere(monkeypatch):
    monkeypatch.setattr(claims, "_system", map(str, itertools.count()).__next__)


@pytest.mark.parametrize("same_machine", [True, False])
def test_the_second_stops_and_the_first_goes_on(site, monkeypatch, same_machine):
    def second():
        for action in lambda: site.index("b.log"), lambda: site.archive.rm("c"), site.archive.repair:
            with pytest.raises(LogsearchError, match=f"process {os.getpid()} on .* is writing to the index"):
                action()

    if not same_machine:
        elsewhere(monkeypatch)
    once_before(monkeypatch, Committer, "accept", second)  # its segment is on the disk, and unpublished
    site.index("a.log")
    assert (list(site.runs()), site.archive.verify(), site.leftovers()) == (["a", "c"], [], set())


@pytest.mark.parametrize(
    "owner, step", [(Committer, "accept"), (Writer, "_publish"), (os, "replace"), (Writer, "close")]
)
def test_one_that_was_taken_for_dead_undoes_nothing(site, monkeypatch, owner, step):
    elsewhere(monkeypatch)
    monkeypatch.setattr(claims, "SILENCE", 0)
    once_before(monkeypatch, owner, step, lambda: site.index("b.log"))
    if step == "close":
        site.index("a.log")
    else:
        with pytest.raises(LogsearchError, match="has taken over the index"):
            site.index("a.log")
    assert (list(site.runs()), site.archive.verify()) == (["a"] * (step == "close") + ["b", "c"], [])
    site.index()
    assert (list(site.runs()), site.leftovers()) == (["a", "b", "c"], set())


def test_a_dead_writers_claim_on_another_machine_runs_out(site, monkeypatch):
    monkeypatch.setattr(claims, "SILENCE", 0.3)
    Path(site.archive.path, "writer-other-7-1-1-00@node-2").touch()
    heard = []
    with open_writer(site.archive.path, heard.append):
        assert "whether process 7 on node-2 is still writing" in heard[0]
    assert site.leftovers() == set()
