"""An edited log's unchanged lines are found once, and a log that changes under the reader is never spliced."""

import gzip
import os
import random
from pathlib import Path

import pytest

from logsearch.indexer.changes.differing import find_edit
from logsearch.indexer.sources import streams

pytestmark = pytest.mark.usefixtures("tiny")

EDITS = {
    "last line": lambda lines: [*lines[:-1], b"rewritten\n"],
    "one line": lambda lines: [*lines[:40], b"edited\n", *lines[41:]],
    "first line": lambda lines: [b"edited\n", *lines[1:]],
    "inserted": lambda lines: [*lines[:7], b"one\n", b"two\n", *lines[7:]],
    "deleted": lambda lines: lines[:7] + lines[10:],
    "scattered": lambda lines: [b"x\n" if n % 20 in (3, 5) else line for n, line in enumerate(lines)],
    "start cut off": lambda lines: [*lines[70:], b"more\n"],
}


def found(site, query="*"):
    return sorted(hit.text for hit in site.archive.search(query))


@pytest.mark.parametrize("edit, name", [*((edit, "job.log") for edit in EDITS), ("one line", "job.log.gz")])
def test_each_line_is_found_once_and_both_versions_stay(site, edit, name):
    old = site.lines("a", 100).splitlines(keepends=True)
    versions = [b"".join(old), b"".join(EDITS[edit](old))]
    for text in versions:
        site.write(name, gzip.compress(text) if name.endswith("gz") else text)
        assert site.index().problems == []
    assert [b"".join(site.archive.cat(name, version=n)) for n in (1, 2)] == versions
    assert found(site, "step") == sorted(line.decode().strip() for line in old)
    assert site.archive.metrics("loss").num_rows == versions[1].count(b"loss")
    for hit in site.archive.search("step", before=1):
        assert any(text.splitlines()[hit.line - 1 : hit.line] == [hit.text.encode()] for text in versions)
    assert (site.archive.runs()["files"].to_pylist(), site.archive.why().num_rows) == ([1], 1)


def test_reports_give_what_the_file_now_says(new_site):
    def reports(site):
        tables = [
            getattr(site.archive, name)() for name in "why config metrics tail ranks nccl patterns".split()
        ]
        tables = [table.drop_columns({"version"} & {*table.column_names}) for table in tables]
        return repr([table.to_pylist() for table in tables]).replace(str(site.logs), "")

    edited, fresh = new_site(), new_site()
    lines = (Path(__file__).parents[2] / "examples/logs/pretrain-4217.out").read_bytes().split(b"\n")
    edited.write("job.log", b"\n".join(lines))
    edited.index()
    lines[2], lines[276] = lines[2] + b" ", b"all is well"
    for site in edited, fresh:
        site.write("job.log", b"\n".join(lines))
        os.utime(site / "job.log", (1_800_000_000,) * 2)
        site.index()
    assert reports(edited) == reports(fresh)
    assert edited.archive.runs() == fresh.archive.runs()
    assert edited.archive.count("ECC") == fresh.archive.count("ECC") + 1
    assert edited.archive.patterns("ECC").num_rows and edited.archive.view("job.log:277", version=1).num_rows


def test_a_status_line_that_is_rewritten_again_and_again(site):
    versions = [b"error 1\nerror 2\nerror 3\n" + b"status %d" % n for n in range(5)]
    for text in versions:
        site.write("job.log", text)
        site.index()
    assert (site.archive.count("error"), site.archive.count("status")) == (3, 5)
    (site / "job.log").rename(site / "job.log.1")
    site.index(run="other")
    site.archive.reindex(engine="cpu")
    assert [b"".join(site.archive.cat("job.log.1", version=n + 1)) for n in range(5)] == versions
    assert site.archive.rm("*") == ["other"]
    assert (site.segments(), site.leftovers()) == (set(), set())


def test_the_old_copy_of_the_shared_lines_is_freed(site):
    site.write("other.log", "other\n")
    for last in "first\n", "second\n":
        site.write("job.log", site.lines("a", 200) + last.encode())
        site.index()
    with site.archive.reader() as snapshot:
        assert sum(snapshot.segment_sizes().values()) < (site / "job.log").stat().st_size + 100


def test_another_jobs_log_keeps_both_whole(site):
    for job in "ab":
        site.write("job.log", site.lines("banner", 300) + site.lines(job, 12))
        site.index()
    assert site.archive.count("banner") == 600


def test_checksum_finds_an_edit_in_a_file_that_also_grew(site):
    text = site.lines("a", 2000)
    site.write("job.log", text)
    site.index()
    site.write("job.log", text := text.replace(b"a step 105 ", b"B step 105 ") + b"more\n")
    assert (site.index().bytes, site.archive.count("B")) == (5, 0)
    site.index(checksum=True)
    assert (b"".join(site.archive.cat("job.log")), site.archive.count("step")) == (text, 2001)
    assert site.index(checksum=True)[:2] == (0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_the_parts_of_any_edit_make_the_old_text(seed):
    draw, edits = random.Random(seed), 0
    for _ in range(300):
        lines = [
            b"%d%b" % (draw.randrange(9), draw.choice([b"\n", b"\r", b"\r\n"]))
            for _ in range(draw.randrange(80))
        ]
        old = b"".join(lines)[: draw.choice([None, -1, -2])]
        for _ in range(draw.randint(1, 3)):
            at = draw.randint(0, len(lines))
            lines[at : at + draw.randrange(3)] = [b"new\n"] * draw.randrange(3)
        new = b"".join(lines)
        chunks = (iter([text[at : at + 7] for at in range(0, len(text), 7)]) for text in (old, new))
        if edit := find_edit(*chunks, len(old)):
            parts = [(start, new[there : there + size]) for start, size, there in edit.shared]
            assert b"".join(text for _, text in sorted(parts + [hunk[::2] for hunk in edit.own])) == old
            assert all(line == old.count(b"\n", 0, start) + 1 for start, line, _ in edit.own)
            edits += 1
    assert edits > 150


@pytest.mark.parametrize("lines, read", [(250, 2), (800, 7)])
@pytest.mark.parametrize("how", ["longer", "shorter", "shifted"])
def test_a_file_that_is_overwritten_while_it_is_read(site, monkeypatch, lines, read, how):
    def fill(self, view):
        if next(reads) == read:
            site.write("job.log", new)
        return original(self, view)

    old = site.lines("old", lines)
    new = {"longer": site.lines("new", 2 * lines), "shorter": b"new\n", "shifted": b"header\n" * 9 + old}[how]
    site.write("job.log", old)
    original, reads = streams.LocalStream._fill, iter(range(1, 1 << 30))
    monkeypatch.setattr(streams.LocalStream, "_fill", fill)
    assert site.index(jobs=1).problems == []
    monkeypatch.setattr(streams.LocalStream, "_fill", original)
    site.index()
    *earlier, (_, last) = site.files()
    assert last == new and all(old.startswith(text) for _, text in earlier)
    assert len(hits := found(site, "step")) == len(set(hits))
    site.archive.rm("job")
    assert os.listdir(f"{site.archive.path}/segments")[1:] == []
