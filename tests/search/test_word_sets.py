"""What word sets spare a search, and that they count only text which a file has."""

import random
from array import array
from itertools import pairwise
from pathlib import Path

import pytest

from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.store.format2 import TemplateSegment
from logsearch.store.set_listing import Entries, encode_sets
from logsearch.store.word_sets import WordSets

LOGS = {
    "a.log": "".join(f"INFO step {n} fine\n" for n in range(3000)) + "ERROR CUDA out of memory\n",
    "b.log": "".join(f"INFO out of {n}\nINFO CUDA memory {n}\n" for n in range(3000))
    + "WARNING out of luck\n",
    "c.log": "".join(f"0x{n * 7919:x} cudaMalloc2 done\n" for n in range(3000)) + "torch.OutOfMemoryError\n",
}


@pytest.fixture
def archive(archive_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=2000, batch=20_000, stretch=4000))
    return archive_of(LOGS)


@pytest.fixture
def unpacked(monkeypatch):
    """The stretches whose text is read."""
    read, stretch = set(), TemplateSegment.stretch
    monkeypatch.setattr(
        TemplateSegment, "stretch", lambda self, n: read.add((self.path, n)) or stretch(self, n)
    )
    return read


def test_counts_of_plain_words_read_no_text(archive, unpacked):
    assert archive.count("out of") == 3002
    assert (archive.count("out", level="warning"), archive.count(level="error")) == (2, 1)
    assert (archive.count("out", run="b"), archive.count("out", file="a.log")) == (3001, 1)
    assert archive.count("(cuda OR luck) NOT info", operators=True) == 2
    assert archive.count("info", invert=True) == 3003
    assert archive.matching_runs("CUDA out of memory") == ["a"]
    assert archive.count_by("run", "memory").to_pylist() == [
        {"run": "a", "count": 1},
        {"run": "b", "count": 3000},
    ]
    assert not unpacked


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("CUDA out of memory", {}),
        ("DA out of mem", {"fixed": True}),
        ("OutOfMem", {"fixed": True}),
        ("*MemoryError", {}),
        (r"\bcuda\b\s+out of", {"regex": True}),
        ('"out of memory" OR nothing', {"operators": True}),
        ("out NOT info NOT luck", {"operators": True}),
    ],
)
def test_only_stretches_with_a_hit_are_unpacked(archive, unpacked, query, options):
    hits = list(archive.search(query, fields=False, **options))
    assert len(hits) == 1 and len(unpacked) == 1


@pytest.mark.parametrize("level", [0, 1, 4])
@pytest.mark.parametrize("listed", [0.1, 1])
def test_finding_a_set_unpacks_no_counts_and_finds_the_blocks_that_a_count_does(level, listed):
    draw = random.Random(level)

    def entry():
        return draw.randrange(3000), draw.randrange(6), draw.choice([1, 256, 70_000])

    def packed(own):
        data = array("q", [number | has << 16 | count << 24 for number, has, count in own])
        return Entries(data.tobytes(), [len(own)])

    blocks = [[entry() for _ in range(300)] if draw.random() < listed else None for _ in range(400)]
    stored = encode_sets(3000, [(1, own and packed(own)) for own in blocks])
    expected = [sum(n for s, has, n in own or () if s in (7, 2999) and has >= level) for own in blocks]
    sets = WordSets(stored, len(blocks))
    found = [b - a for a, b in pairwise(sets.totals([7, 2999], level, counted=False))]
    assert list(map(bool, found)) == list(map(bool, expected)) and len(sets._data) < 0.6 * sets.size
    assert [b - a for a, b in pairwise(sets.totals([7, 2999], level))] == expected
    assert sets.unlisted == {number for number, own in enumerate(blocks) if own is None}


def test_prose_is_not_listed_and_is_counted_all_the_same(archive_of):
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefgh", k=5)) for _ in range(500)]
    lines = [" ".join(draw.choices(words, k=12)) for _ in range(5000)]
    archive = archive_of({"a.log": "\n".join(lines)})
    with archive.reader() as snapshot:
        (segment,) = map(snapshot.segment, snapshot.segment_names())
        assert (segment.word_sets.count, segment.word_sets.unlisted) == (0, {0})
    assert archive.count(words[0]) == sum(words[0] in line.split() for line in lines)


def test_edited_superseded_and_removed_text_counts_as_it_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=60, batch=2000, segment=3000, stretch=300))
    draw, archive, texts = random.Random(1), Archive(tmp_path / "index"), {}
    (logs := tmp_path / "logs").mkdir()
    for _ in range(25):
        name, new = (
            draw.choice("abc"),
            "".join(draw.choices(["ERROR red\n", "blue ", "red 7\n", "re", "d\n"], k=40)),
        )
        old = texts.get(name, "")
        texts[name] = draw.choice([old + new, old + new, new, old.replace("blue", "red", 1) + new])
        (logs / f"{name}.log").write_text(texts[name])
        archive.index(logs, checksum=True)
        if draw.random() < 0.15:
            archive.rm(name)
            (logs / f"{name}.log").unlink()
            del texts[name]
        for query, options in ("red", {}), ("blue red", {}), (None, {"level": "error"}):
            scanned = list(archive.search(query, match_case=True, fields=False, **options))
            assert archive.count(query, **options) == len(scanned)
            assert archive.matching_runs(query, **options) == sorted({hit.run for hit in scanned})
            assert sum(archive.count_by("file", query, **options)["count"].to_pylist()) == len(scanned)


def test_a_damaged_table_is_done_without_and_mended(archive):
    for path in Path(archive.path).glob("segments/*/sets"):
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.warns(UserWarning, match="sets is damaged"):
        assert archive.count("out of") == 3002
    assert archive.repair() and archive.verify() == []
