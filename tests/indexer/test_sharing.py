"""One index among several readers, writers, users and versions."""

import json
import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tantivy

from logsearch import Archive, LogsearchError
from logsearch.store.writer import open_writer

pytestmark = pytest.mark.usefixtures("tiny")


def test_a_search_keeps_its_state_through_every_kind_of_change(site):
    for name in "abc":
        site.write(f"{name}.log", site.lines(name, 20)[:-3])
        site.index()
    expected, first_segments = site.answers()[0], site.segments()
    unstarted, started = site.archive.search("loss"), site.archive.search("loss")
    first = next(started)
    site.append("c.log", "00\n" * 150)
    site.index()
    site.archive.reindex(engine="cpu")
    site.archive.rm("b")
    assert not first_segments & site.segments() and first_segments <= site.leftovers()
    assert [first, *started] == list(unstarted) == expected
    site.index("a.log")
    assert site.leftovers() == set()


def test_readers_see_only_whole_commits(site):
    def read():
        counts = []
        while not finished.is_set():
            counts.append(site.archive.count("loss"))
        return counts

    site.write("job.log", site.lines("a", 10))
    site.index()
    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            for update in range(1, 6):
                site.append("job.log", site.lines("a", 10, 10 * update))
                site.index()
            site.archive.reindex(engine="cpu")
        finally:
            finished.set()
    counts = reading.result()
    assert counts == sorted(counts) and {*counts} <= {10, 20, 30, 40, 50, 60} and len({*counts}) > 1


def test_a_second_writer_is_told_who_holds_the_index_and_waits(site):
    site.write("a.log", "a\n")
    heard, told = [], threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with open_writer(site.archive.path, print, create=True):
            second = pool.submit(site.index, announce=lambda message: (heard.append(message), told.set()))
            assert told.wait(60) and not second.done() and site.archive.count("a") == 0
        assert second.result().files == 1
    assert f"held by process {os.getpid()} on {os.uname().nodename} since" in heard[0]


def test_a_copied_index_answers_and_goes_on(site, tmp_path):
    site.write("a.log", site.lines("a", 30))
    site.index()
    answers = site.answers()
    moved = shutil.copytree(site.archive.path, tmp_path / "odd ?#% name", copy_function=shutil.copy)
    shutil.rmtree(site.archive.path)
    site.archive = Archive(moved)
    assert (site.answers(), site.archive.verify()) == (answers, [])
    site.append("a.log", "more\n")
    assert site.index().bytes == 5


def test_a_read_only_index_can_be_searched(site, monkeypatch):
    def refusing(path):
        """Modes do not bind root, so tantivy is refused its lock here too."""
        if path.startswith(site.archive.path):
            raise ValueError("Failed to acquire Lockfile")
        return original(path)

    site.write("a.log", site.lines("a", 30))
    site.index()
    answers, original = site.answers(), tantivy.Index.open
    paths = [Path(site.archive.path), *Path(site.archive.path).rglob("*")]
    for path in paths:
        path.chmod(0o555)
    if os.geteuid() == 0:
        monkeypatch.setattr(tantivy, "Index", type("Index", (), {"open": refusing}))
    changed = [path.stat().st_ctime_ns for path in paths]
    assert (site.answers(), site.archive.verify()) == (answers, [])
    assert [path.stat().st_ctime_ns for path in paths] == changed
    for path in paths:
        path.chmod(0o755)


@pytest.mark.parametrize("umask", [0o077, 0o027, 0o002])
def test_every_file_follows_the_umask(site, umask):
    site.write("a.log", "a\n")
    previous = os.umask(umask)
    try:
        site.index()
    finally:
        os.umask(previous)
    for path in [Path(site.archive.path), *Path(site.archive.path).rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o777 == (0o777 if path.is_dir() else 0o666) & ~umask, path


def test_a_newer_format_is_refused(site):
    site.write("a.log", "a\n")
    site.index()
    Path(site.archive.path, "index.json").write_text(json.dumps({"format": 99}))
    for action in (site.index, site.archive.reindex, site.archive.verify, lambda: site.archive.count("a")):
        with pytest.raises(LogsearchError, match="format 99, written by a newer logsearch"):
            action()
