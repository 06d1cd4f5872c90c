"""Indexing again: each line once, whatever has happened to its file."""

import gzip
import os
import shutil
import tarfile

import pytest

from logsearch.indexer.changes import comparing
from logsearch.indexer.sources import listing, streams

BANNER = b"".join(b"module %d loaded\n" % number for number in range(120))
pytestmark = pytest.mark.usefixtures("tiny")


def compress(site, name, keep=False):
    site.write(f"{name}.gz", gzip.compress((site / name).read_bytes()))
    if not keep:
        (site / name).unlink()


def pack(site, archive, *names):
    with tarfile.open(site / archive, "w:gz") as file:
        for name in names:
            file.add(site / name, name)


def test_an_unchanged_source_is_not_opened(site, monkeypatch):
    site.write("sub/a.log", BANNER)
    site.write("p.tar", site.tar({"b.log": b"b\n"}))
    site.write("core", bytes(range(256)))
    site.index(".", "sub")
    before = sorted(os.listdir(site.archive.path))
    monkeypatch.setattr(listing, "_open_local", None)
    assert (site.index().unchanged, site.index("sub").unchanged) == (3, 1)
    assert sorted(os.listdir(site.archive.path)) == before


@pytest.mark.parametrize("name", ["job.log", "job.log.gz"])
def test_a_log_grows_from_any_byte(site, name):
    text = b"a\r\nbar 1\rbar 2\r" + b"long" * 70 + b"\n\n" + site.lines("a", 12) + b"open"
    stored = lines = 0
    for start, end in zip(
        cuts := [0, 0, 1, 2, 3, 9, 100, 295, 296, 400, 430], [*cuts[1:], len(text)], strict=True
    ):
        site.append(name, gzip.compress(text[start:end]) if name.endswith("gz") else text[start:end])
        summary = site.index()
        stored, lines = stored + summary.bytes, lines + summary.lines
        assert site.stored() == [(name, text[:end])]
    assert (stored, lines) == (len(text), 16)


def test_a_grown_log_is_not_read_again(site, monkeypatch):
    def counting(self, view):
        read.append(original(self, view))
        return read[-1]

    site.write("job.log", site.lines("a", 2000))
    site.index()
    site.append("job.log", "more\n")
    original, read = streams.FileStream._fill, []
    monkeypatch.setattr(streams.FileStream, "_fill", counting)
    assert site.index().bytes == 5
    assert sum(read) + comparing.SAMPLED_BLOCKS * 128 < (site / "job.log").stat().st_size / 3


@pytest.mark.parametrize("how", ["rename", "copytruncate", "compress"])
@pytest.mark.parametrize("first", [0, 30], ids=["banner-only", "banner-and-more"])
def test_rotation(site, how, first):
    texts = [BANNER + site.lines("launch0", first)]
    site.write("job.log", texts[0])
    site.index()
    suffix = ".gz" * (how == "compress")
    for launch in range(1, 4):
        if launch > 1:  # written since the last look
            site.append("job.log", b"last words\n")
            texts[0] += b"last words\n"
        for age in range(launch - 1, 0, -1):
            (site / f"job.log.{age}{suffix}").rename(site / f"job.log.{age + 1}{suffix}")
        (shutil.copy if how == "copytruncate" else os.rename)(site / "job.log", site / "job.log.1")
        if suffix:
            compress(site, "job.log.1")
        texts.insert(0, BANNER + site.lines(f"launch{launch}", 30))
        site.write("job.log", texts[0])
        site.index()
        assert [text for _, text in site.stored()] == texts
    assert list(site.runs()) == ["job"]


def test_an_overwritten_or_deleted_source_keeps_its_text(site):
    site.write("job.log", BANNER + b"one\n")
    site.index()
    stamp = (site / "job.log").stat()
    site.write("job.log", BANNER + b"two\n")
    os.utime(site / "job.log", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    site.index()
    (site / "job.log").unlink()
    site.index()
    assert site.stored() == [("job.log", BANNER + b"one\n"), ("job.log", BANNER + b"two\n")]


def test_a_truncated_log_adds_nothing_until_it_differs(site):
    text = BANNER + site.lines("a", 50)
    for content in (text, text[:2500], b"", BANNER, text):
        site.write("job.log", content)
        site.index()
        assert site.stored() == [("job.log", text)]
    site.write("job.log", BANNER + b"again\n")
    site.index()
    assert site.stored() == [("job.log", text), ("job.log", BANNER + b"again\n")]


def test_a_rotated_copy_that_lacks_the_last_lines(site):
    site.write("job.log", BANNER + b"one\ntwo\n")
    site.index()
    site.write("job.log.1", BANNER + b"one\n")
    site.write("job.log", b"three\n")
    assert site.index().bytes == 6


def test_a_shared_banner_makes_no_two_logs_one(site):
    site.write("a/train.log", BANNER)
    site.write("kept.log", BANNER)
    site.index()
    shutil.rmtree(site / "a")
    site.write("b/train.log", BANNER + b"b\n")
    site.write("c/train.log", BANNER)
    shutil.copy2(site / "kept.log", site / "copy.log")
    site.index()
    assert list(site.runs()) == ["a/train", "b/train", "c/train", "copy", "kept"]


@pytest.mark.parametrize("move", ["rename", "copy", "copy-and-grow", "copy-dated"])
def test_a_moved_folder_takes_its_text_along(site, move):
    text = b"10:15:00 start\n" * (move == "copy-dated") + BANNER
    for rank in range(20):
        site.write(f"job/rank{rank}.log", text)
    site.index()
    target = "old/job" if move == "copy-and-grow" else "old/other"
    (site / "old").mkdir()
    if move == "rename":
        (site / "job").rename(site / target)
    else:
        shutil.copytree(
            site / "job", site / target, copy_function=shutil.copy2 if move == "copy" else shutil.copy
        )
        shutil.rmtree(site / "job")
    grown = b"more\n" * (move in ("rename", "copy-and-grow"))
    if grown:
        site.append(f"{target}/rank3.log", grown)
    site.write("job/rank0.log", b"a new job\n")
    assert site.index().bytes == len(grown) + 10
    assert {name: len(files) for name, files in site.runs().items()} == {"job": 1, target: 20}


@pytest.mark.parametrize("order", ["together", "plain-first", "compressed-first"])
def test_a_compressed_copy_beside_a_log_is_the_same_log(site, order):
    site.write("job.log", BANNER)
    compress(site, "job.log", keep=True)
    if order != "together":
        site.index("job.log" if order == "plain-first" else "job.log.gz")
    site.index()
    site.append("job.log", "more\n")
    site.index()
    site.index()
    assert site.stored() == [("job.log", BANNER + b"more\n")]


def test_logs_that_are_packed_renamed_repacked_and_unpacked(site):
    texts = {"job/a.log": BANNER + b"a\n", "job/b.log": b"short\n"}
    for name, text in texts.items():
        site.write(name, text)
    site.index()
    site.append("job/b.log", "end\n")
    pack(site, "job.tar.gz", "job")
    shutil.rmtree(site / "job")
    assert site.index().bytes == 4
    assert site.runs() == {"job/a": ["job.tar.gz!/job/a.log"], "job/b": ["job.tar.gz!/job/b.log"]}
    (site / "job.tar.gz").rename(site / "2025.tgz")
    assert site.index().bytes == 0
    with tarfile.open(site / "2025.tgz") as file:
        file.extractall(site.logs, filter="data")
    site.write("job/0.log", "new\n")
    site.append("job/a.log", "more\n")
    pack(site, "2025.tgz", "job")
    assert site.index("2025.tgz").bytes == 9
    (site / "2025.tgz").unlink()
    assert site.index().bytes == 0
    assert site.stored() == [
        (f"job/{name}", (site / "job" / name).read_bytes()) for name in ("0.log", "a.log", "b.log")
    ]


def test_a_backup_does_not_take_a_live_log_away(site):
    site.write("job/a.log", BANNER)
    site.index("job")
    shutil.copytree(site / "job", site / "backup/job")
    site.append("job/a.log", "more\n")
    site.index("backup")
    assert site.stored() == [("backup/job/a.log", BANNER), ("job/a.log", BANNER)]
