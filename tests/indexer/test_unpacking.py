import bz2
import gzip
import io
import lzma
import random
import shutil
import subprocess
import tarfile
import zipfile

import pytest
import zstandard

from logsearch.indexer.build import builder
from logsearch.indexer.sources import streams, unpacking
from logsearch.indexer.sources.listing import look_at
from logsearch.indexer.sources.source import Excludes

COMPRESSORS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress}
NOISE = random.Random(1).randbytes(20_000)


@pytest.mark.parametrize("feed", [1, 1 << 16])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_frame_is_read(site, monkeypatch, suffix, feed):
    monkeypatch.setattr(streams, "_FEED", feed)
    parts = [site.lines("a", 900), b"", site.lines("b", 3), b"no newline"]
    site.write(f"job.log.{suffix}", b"".join(map(COMPRESSORS[suffix], parts)) + bytes(700))
    assert site.index().problems == []
    assert site.stored() == [(f"job.log.{suffix}", b"".join(parts))]
    assert list(site.runs()) == ["job"]


@pytest.mark.parametrize("fault", ["truncated", "corrupt"])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_broken_stream_keeps_its_start_and_is_reported_each_time(site, suffix, fault):
    text = site.lines("a", 80_000 if suffix == "bz2" else 20_000)
    whole = COMPRESSORS[suffix](text)
    cut = len(whole) - 200
    site.write(f"job.{suffix}", whole[:cut] + (b"\xff" * 200 if fault == "corrupt" else b""))
    site.write("other.log", "fine\n")
    first = site.index()
    assert [problem.path for problem in first.problems] == [str(site / f"job.{suffix}")]
    kept = site.stored()[0][1]
    assert kept.startswith(text[: len(text) // 2])
    assert site.index()[1::7] == (0, first.problems)
    if fault == "truncated":
        site.write(f"job.{suffix}", whole)
        assert site.index().problems == []
        assert site.stored() == [(f"job.{suffix}", text), ("other.log", b"fine\n")]


def test_archives_nest(site):
    inner = site.zip({"x/c.log.xz": lzma.compress(b"c\n"), "x/w.pt": b"weights", "x/core": NOISE})
    members = {"./a.log": b"a\n", "b.log.gz": gzip.compress(b"b\n"), "in.zip": inner, "/d" * 90: b"d\n"}
    site.write("pack.tar.zst", zstandard.compress(site.tar(members) + site.tar({"joined.log": b"e\n"})))
    summary = site.index()
    assert (summary.problems, summary.skipped) == ([], {"binary": 2})
    assert dict(site.stored()) == {
        "pack.tar.zst!/a.log": b"a\n",
        "pack.tar.zst!/b.log.gz": b"b\n",
        "pack.tar.zst!/in.zip!/x/c.log.xz": b"c\n",
        "pack.tar.zst!" + "/d" * 90: b"d\n",
        "pack.tar.zst!/joined.log": b"e\n",
    }
    assert "pack/in/x/c" in site.runs()


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_zip_as_each_tool_writes_it(site, method, piped, zip64):
    logs = {"a.log": site.lines("a", 12_000), "empty.log": b"", "é.log": b"has PK\x07\x08 inside\n"}
    site.write(
        "p.zip", site.zip({"core": NOISE * 20, "w.pt": NOISE, "d/": b"", **logs}, method, piped, zip64)
    )
    assert site.index().problems == []
    assert dict(site.stored()) == {f"p.zip!/{name}": text for name, text in logs.items()}


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "zip"])
def test_an_archive_cut_anywhere_gives_a_beginning_and_one_problem(site, kind):
    logs = {name: site.lines(name, 40) for name in ("a.log", "b.log")}
    data = site.zip(logs) if kind == "zip" else site.tar(logs)
    end = data.index(b"PK\x01\x02") if kind == "zip" else 4096
    if kind == "tar.gz":
        end = len(data := gzip.compress(data)) - 1
    for cut in [*range(end, 270 if kind == "tar" else 4, -16)]:
        site.write(f"p.{kind}", data[:cut])
        unpacker = unpacking.Unpacker(look_at(str(site / f"p.{kind}")), Excludes([]))
        texts = [stream.read(9999) for log, stream in unpacker.logs() if "!/" in log.path]
        assert all(whole.startswith(text) for whole, text in zip(logs.values(), texts, strict=False))
        assert cut < end or texts == list(logs.values())
        assert len(unpacker.findings.problems) == 1, cut


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_damage_anywhere_in_an_archive_raises_nothing(site, kind):
    logs = {"a.log": site.lines("a", 9), "n" * 120: b"long name\n", "b.gz": gzip.compress(b"b\n")}
    data, chance, noticed = getattr(site, kind)(logs), random.Random(2), 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[chance.randrange(min(len(data), 4000))] = chance.choice([0, 45, 255, chance.randrange(256)])
        site.write(f"p.{kind}", damaged)
        unpacker = unpacking.Unpacker(look_at(str(site / f"p.{kind}")), Excludes([]))
        for _, stream in unpacker.logs():
            stream.read(9999)
        noticed += bool(unpacker.findings.problems)
    assert noticed > 30


def test_a_cut_zip_is_not_taken_for_the_zip_that_it_holds(site):
    data = site.zip({"a.log": b"a\n", "in.zip": site.zip({"b.log": b"b\n"})}, zipfile.ZIP_STORED)
    site.write("p.zip", data[: data.index(b"PK\x05\x06") + 22])
    assert len(site.index().problems) == 1
    assert site.stored() == [("p.zip!/a.log", b"a\n"), ("p.zip!/in.zip!/b.log", b"b\n")]


def test_an_encrypted_member_is_named_and_the_next_is_read(site):
    data = bytearray(site.zip({"a.log": b"a\n", "b.log": b"b\n"}))
    data[6] = data[data.index(b"PK\x01\x02") + 8] = 1
    site.write("p.zip", data)
    assert site.index().problems == [(f"{site / 'p.zip'}!/a.log", "it is encrypted")]
    assert site.stored() == [("p.zip!/b.log", b"b\n")]


def test_a_bad_member_does_not_stop_the_next(site):
    site.write("p.tar", site.tar({"a.log.gz": gzip.compress(site.lines("a", 50))[:-9], "b.log": b"b\n"}))
    assert [problem.path for problem in site.index().problems] == [f"{site / 'p.tar'}!/a.log.gz"]
    assert site.stored()[-1] == ("p.tar!/b.log", b"b\n")


def test_links_in_a_tar_are_skipped(site):
    data, link = io.BytesIO(), tarfile.TarInfo("latest.log")
    link.type, link.linkname = tarfile.SYMTYPE, "a.log"
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(link)
    site.write("p.tar", data.getvalue())
    assert (site.index().skipped, site.stored()) == ({"special": 1}, [])


@pytest.mark.skipif(not shutil.which("tar"), reason="needs tar")
def test_a_hole_of_nuls_is_part_of_a_log(site):
    text = bytes(1 << 16) + site.lines("a", 5)
    for name in ("job.log", "console"):
        with open(site / name, "wb") as file:
            file.seek(1 << 16)
            file.write(text.lstrip(b"\0"))
    site.write("zeros", bytes(1 << 16))
    subprocess.run(["tar", "-cSf", "p.tar", "job.log"], cwd=site.logs, check=True)
    assert site.index().skipped == {"binary": 1}
    assert site.stored() == [("console", text), ("job.log", text), ("p.tar!/job.log", text)]


def test_a_hole_may_be_longer_than_a_record(site, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(4096, 1 << 16, 1 << 19, longest_record=1 << 18))
    text = b"before\nopen " + bytes(1 << 20) + b"after\nlast\n"
    for size in (300_000, len(text)):
        site.write("job.log", text[:size])
        assert site.index().problems == []
    assert site.stored() == [("job.log", text)]
    assert [[hit.line for hit in site.archive.search(word)] for word in ("open", "after", "last")] == [
        [2],
        [2],
        [3],
    ]


def test_binary_files_are_skipped_but_a_log_may_hold_any_bytes(site):
    checkpoint = site.zip({"model/data.pkl": b"x", "model/version": b"3\n"})
    files = {"m.safetensors": b"{}", "events.out.tfevents.1.h": b"x", "core": NOISE, "last": checkpoint}
    for name, content in {**files, "a.out": b"\x7fELF" + NOISE, "DONE": b"", "noisy.log": NOISE}.items():
        site.write(name, content)
    assert site.index().skipped == {"binary": 5, "empty": 1}
    assert site.stored() == [("noisy.log", NOISE)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_is_stored_as_utf8_even_if_cut_within_a_character(site, encoding):
    text = "époque 1 🚀\r\nloss: 0.5\r\n"
    data = f"\ufeff{text}".encode(encoding)
    for cut in (21, 22, 23, len(data)):
        site.write("win.log", data[:cut])
        site.index()
    assert site.stored() == [("win.log", text.encode())]


@pytest.mark.parametrize("mark", [b"\xff\xfe", b"\xfe\xff"])
def test_stray_bytes_are_no_byte_order_mark(site, mark):
    site.write("job.log", text := mark + b" noise\nloss: 0.5\n")
    site.index()
    assert site.stored() == [("job.log", text)]


def test_corrupt_wide_text_keeps_its_start(site):
    site.write("job.log", "good\n".encode("utf-32") + b"bad!")
    [problem] = site.index().problems
    assert "corrupt" in problem.reason and site.stored() == [("job.log", b"good\n")]


def test_a_tar_without_the_ustar_mark(site):
    header = bytearray(512)
    data = gzip.compress(b"a\n")
    header[:8], header[100:156] = b"a.log.gz", b"0000644\0" * 3 + b"%011o\0" % len(data) * 2 + b" " * 8
    header[148:155] = b"%06o\0" % sum(header)
    site.write("old.tar", bytes(header) + data.ljust(3 * 512, b"\0"))
    assert (site.index().problems, site.stored()) == ([], [("old.tar!/a.log.gz", b"a\n")])


def test_nesting_is_limited(site):
    data = b"deep\n"
    for depth in range(1, unpacking.DEEPEST_NESTING + 2):
        site.write(f"{depth}.gz", data := gzip.compress(data))
    [problem] = site.index().problems
    assert problem.path.endswith("/9.gz") and "nested more than 8" in problem.reason
    assert len(site.stored()) == 8


def test_expansion_is_limited_for_the_whole_source(site, monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_EXPANSION", 1 << 16)
    bomb = bz2.compress(b"the same line\n" * 300_000)
    site.write("bomb.tar.gz", gzip.compress(site.tar({f"{at}.log.bz2": bomb for at in range(9)})))
    summary = site.index()
    assert ["expands more than 1,000 times" in problem.reason for problem in summary.problems] == [True]
    assert summary.bytes < 1 << 20


def test_short_records_count_for_more_than_their_bytes(site, monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_EXPANSION", 4 << 20)
    site.write("blank.log.zst", zstandard.compress(b"\n" * (3 << 20)))
    summary = site.index()
    assert "expands more than" in summary.problems[0].reason and summary.lines < 1 << 19


def test_record_size_is_limited(site, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(64, 256, 4096, longest_record=1000))
    site.write("a.log", b"before\n" + b"x" * 3000 + b"\n" + site.lines("after", 600))
    assert ["longer than the limit" in problem.reason for problem in site.index().problems] == [True]
    assert site.stored() == [("a.log", b"before\n")]
