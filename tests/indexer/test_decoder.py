"""The decoder that docs/format.md prints gives back the text, without logsearch."""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from logsearch import Archive
from tests.indexer.format2.build import INDEX

PAGE = Path(__file__).parents[2] / "docs/format.md"


def test_the_documented_decoder_reads_a_segment(site):
    chance = random.Random(1)
    site.write("a.log", site.lines("a", 30_000) + b"no line end 1")
    site.write("b.log", b"\xef\xbb\xbf1\r\n2\r\n\r\r\x1b[31m\xff\x0b7\n\x1b[32m\xff\x0b8\n\n")
    site.write("c.log", "".join(f"{chance.getrandbits(48):x}\n" for _ in range(3000)))
    site.index()
    site.write("d.log", "each record\nis a first record\n")
    site.index()
    assert_decoded(site.archive)


def test_it_reads_a_segment_of_format_2(tmp_path):
    assert_decoded(Archive(shutil.copytree(INDEX, tmp_path / "index")))


def assert_decoded(archive):
    [code] = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    assert "logsearch" not in code
    with archive.reader() as snapshot:
        for segment in map(snapshot.segment, snapshot.segment_names()):
            decoded = subprocess.check_output([sys.executable, "-c", code, f"{segment.path}/text"])
            assert decoded == b"".join(map(segment.text, range(segment.info.blocks)))
