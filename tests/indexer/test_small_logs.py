"""Small files are read many at a time, and must be stored just as if each had been read alone."""

import gzip
import os
import random

import pytest

from logsearch.indexer.build import builder
from logsearch.indexer.sources import listing, small_logs
from tests.indexer.conftest import Site

_TEXTS = [
    b"",
    b"\n",
    b"no line end",
    b"a\r\nb\r\n",
    b"bar 1\rbar 2\r",
    b"\xef\xbb\xbfmarked\n",
    b"caf\xe9 " * 9 + b"\n",
    "wide\n".encode("utf-16"),
    "wide\n".encode("utf-16-le"),
    b"before\n" + bytes(40) + b"after\n",
    bytes(range(1, 256)),
    b"\x7fELF and more\n",
    gzip.compress(b"packed\n"),
    Site.tar({"inner.log": b"member\n"}),
    b"JobID|State\n12|FAILED\n",
    b"[    0.000000] Linux version 6.1\n",
    b"#!/bin/sh\nsrun true\n",
    *(Site.lines("a", count) for count in (1, 5, 30, 300)),
]


def _outcome(site, **options):
    summary = site.index(**options)
    with site.archive.reader() as snapshot:
        described = snapshot.db.execute("SELECT path, encoding, unrotated, age, archive, head FROM files")
        kinds = {file.path: snapshot.kind_of(file.id) for file in snapshot.files()}
        rows = (
            sorted(described, key=repr),
            kinds,
            sorted(snapshot.db.execute("SELECT path, inode FROM files")),
        )
    files = sorted((file.path, file.run.name, file.size, file.lines, text) for file, text in site.files())
    return summary[:3], summary.skipped, summary.problems, summary.undecoded, files, rows


@pytest.mark.parametrize(
    "options", [{}, {"encoding": "latin-1"}, {"kind": "node"}, {"redact": True}], ids=str
)
@pytest.mark.parametrize("sizes", [builder.SIZES, builder.Sizes(256, 600, 1500)], ids=["usual", "tiny"])
def test_together_as_alone(site, tmp_path, monkeypatch, sizes, options):
    chance = random.Random(7)
    for number in range(150):
        name = chance.choice(["a.log", "b.err", "c.log.1", "notes", "d.json", "run.sh", "dmesg.txt"])
        site.write(f"job{number}/{name}", chance.choice(_TEXTS))
    site.write("secret.log", "HF_TOKEN=hf_" + "a1B2" * 9 + "\n")
    monkeypatch.setattr(builder, "SIZES", sizes)
    together = _outcome(site, **options)
    site.archive = type(site.archive)(tmp_path / "second")
    monkeypatch.setattr(small_logs, "read_small_logs", lambda sources: [])
    assert together == _outcome(site, **options)


def test_only_the_listed_file_and_its_listed_bytes_are_read(site):
    names = ["grown.log", "cut.log", "gone.log", "replaced.log"]
    for name in names:
        site.write(name, "first\n")
    sources = [listing.look_at(str(site / name)) for name in names]
    site.append("grown.log", "second\n")
    site.write("cut.log", "f\n")
    site.write("new.log", "other\n")
    (site / "new.log").rename(site / "replaced.log")
    (site / "gone.log").unlink()
    descriptors = os.listdir("/dev/fd")
    assert [(log.path, text) for log, text in small_logs.read_small_logs(sources)] == [
        (sources[0].path, b"first\n")
    ]
    assert os.listdir("/dev/fd") == descriptors
