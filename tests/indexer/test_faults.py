"""A fault at any write step leaves a whole index, and the next run ends where a clean build does."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from logsearch import Archive
from logsearch.indexer.build import builder
from tests.indexer import faults
from tests.indexer.format1.build import INDEX

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names descriptors through /proc")
STATUSES = {
    "error": faults.FAILED,
    "full": faults.FAILED,
    "SIGINT": faults.INTERRUPTED,
    "SIGKILL": -signal.SIGKILL,
}


def prepare(site, case):
    """Two small segments; for an update three, so that it compacts, and logs that have moved on."""
    site.write("debug.log", site.lines("debug", 3))
    if case == "convert":
        return shutil.copytree(INDEX, site.archive.path)
    site.write("old.tar.gz", gzip.compress(site.tar({"old.log": site.lines("old", 3)})))
    for name in ("job.log", "eval.log", "sweep.log"):
        site.write(name, site.lines(name, 12)[:-5])
        if case == "update" or (case != "create" and name != "eval.log"):
            site.index()
    os.makedirs(site.archive.path, exist_ok=True)
    if case in ("create", "update"):
        site.append("job.log", site.lines("job.log", 14)[len(site.lines("job.log", 12)) - 5 :])
        (site / "job.log").rename(site / "job.log.1")
        site.write("job.log", site.lines("again", 2))


def trials(fault, *arguments):
    command = [sys.executable, "-m", faults.__name__, fault, *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    statuses = dict(map(str.split, done.stdout.splitlines()))
    assert len(statuses) >= 5 and {*map(int, statuses.values())} - {0} == {STATUSES[fault]}
    return statuses


def shape(folder):
    return tuple(
        sorted(
            re.sub("[0-9a-f]{12,}|writer-.*", "*", str(path.relative_to(folder)))
            for path in folder.rglob("*")
        )
    )


@pytest.mark.filterwarnings("ignore:other extractors")
@pytest.mark.parametrize("fault", STATUSES)
@pytest.mark.parametrize("case", ["create", "update", "reindex", "rm", "convert"])
def test_a_fault_at_each_write_step(site, tmp_path, monkeypatch, case, fault):
    monkeypatch.setattr(builder, "SIZES", faults.SIZES)
    prepare(site, case)
    change, start = (
        {"create": "index", "update": "index", "convert": "reindex"}.get(case, case),
        site.archive.path,
    )
    before = [] if case == "create" else site.stored()
    site.archive = Archive(tmp_path / "clean")
    if case == "convert":
        shutil.copytree(start, site.archive.path)
        site.archive.reindex(engine="cpu")
    else:
        site.index(exclude="debug.log" if case == "rm" else None)
    after, answers = site.stored(), site.answers()

    recovered = set()
    for step in trials(fault, change, start, site.logs, tmp_path):
        site.archive, left = Archive(tmp_path / step), []
        if case != "create" or (tmp_path / step / "index.json").exists():
            left = site.stored()
            assert site.archive.verify() == [], step
            assert {*left} <= {*after} if case == "create" else left in (before, after), step
        if (state := (*left, shape(tmp_path / step))) not in recovered:
            recovered.add(state)
            faults.CHANGES["reindex" if case == "rm" and left == after else change](site.archive, site.logs)
            assert (site.stored(), site.answers(), site.leftovers()) == (after, answers, set()), step


def test_a_repair_that_is_killed_at_each_step_is_finished_by_the_next(site, tmp_path):
    site.write("a.log", site.lines("a", 9))
    site.index()
    stored, root = site.stored(), Path(site.archive.path)
    for path in root / "index.json", *root.glob("catalog-*"), *root.glob("segments/*/text"):
        path.unlink()
    for step in trials("SIGKILL", "repair", root, site.logs, tmp_path):
        site.archive = Archive(tmp_path / step)
        assert all(row.mended for row in site.archive.repair())
        assert (site.stored(), site.archive.verify(), site.leftovers()) == (stored, [], set()), step


def test_data_reaches_the_disk_before_a_catalog_names_it(site, monkeypatch):
    def replace(source, target):
        flushed_by_commit.append(flushed.copy())
        flushed.clear()
        original(source, target)

    flushed, flushed_by_commit, original = set(), [], os.replace
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: flushed.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    )
    monkeypatch.setattr(os, "replace", replace)
    site.write("a.log", "a\n")
    site.index()
    root = Path(site.archive.path)
    assert any("index.json.next" in path for path in flushed_by_commit[1])
    segments = {root, root / "segments", *root.glob("segments/*/**/[!.]*"), *root.glob("segments/*/")}
    assert set(map(str, segments)) <= flushed_by_commit[1]
    catalog = {root, *root.glob("catalog-*"), *root.glob("segments/ledger-*")}
    assert set(map(str, catalog)) <= flushed_by_commit[-1]
    assert str(root) in flushed
