"""The kernels' records and distinct words, against the rules of `logsearch.words` written as regexes."""

import random
import re
from itertools import pairwise

import pytest

from bench.agreement import block_ends, output
from logsearch import words
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.text import grouping
from tests.naive import ESCAPES, with_other_digits

PIECES = [
    *(
        b"a",
        b"Zq",
        b"loss",
        b"ms",
        b"e",
        b"x" * 40,
        b"0",
        b"7",
        b"42",
        b"123",
        b"9876",
        b"10.0.",
        b"1.",
        b".",
    ),
    *(
        b" ",
        b" ",
        b"_",
        b"-",
        b":",
        b"\n",
        b"\r",
        b"\r\n",
        b"\0",
        b"\xff",
        b"\xe2\x82",
        "é".encode(),
        "语".encode(),
    ),
    *(b"\x1b[0m", b"\x1b[1;31m", b"\x1b]0;t\x07", b"\x1b", b"\x1b[", b"#033[32m", b";m"),
    *(b"\\", b"\\n", b"\\u", b"\\u003c", b"\\u001b[", b"m"),
]
CHARACTER = rb"[\xc0-\xdf][\x80-\xff]|[\xe0-\xef][\x80-\xff]{2}|[\xf0-\xff][\x80-\xff]{3}"
ADDRESS = re.compile(rb"(?:\d{1,3}\.){3}\d{1,3}(?![a-z0-9])")


def indexed_as(word):
    if word.isdigit():
        return word if len(word) in words.ID_DIGITS else None
    quantity = re.fullmatch(rb"\d{2,}(\d[a-z]{1,2})", word)
    return quantity[1] if quantity else word[: words.LONG_WORD]


def visible(block):
    return b"\n".join(ESCAPES.sub(b"", record) for record in re.split(rb"[\r\n]", block)).lower()


def word_starts(text):
    after_escapes = (found.end(1) for found in re.finditer(b"(?=(%b))" % words.SPELLED_ESCAPE[4:], text))
    starts = {found.start() for found in re.finditer(rb"[a-z0-9]+", text)}
    return starts | {at for at in after_escapes if text[at : at + 1].isalnum()}


def words_of(block):
    text = visible(block)
    return [re.match(rb"[a-z0-9]+", text[at : at + 2000])[0] for at in word_starts(text)]


def naive_filter(block):
    size, bits = words.filter_size(len(block)), 0
    for digits in filter(re.compile(rb"\d{4,6}|\d{10,}").fullmatch, words_of(block)):
        bits |= 1 << words.number_slot(digits.decode(), 8 * size)
    return bits.to_bytes(size, "little")


def naive_words(block):
    text = visible(block)
    found = {indexed_as(word) for word in words_of(block)} - {None}
    runs = (run for word in found if not word.isalpha() for run in re.findall(rb"[a-z]{3,}", word))
    found |= {run.upper() for run in list(runs) if run.strip(b"abcdef")}
    found |= {b"%" for word in list(found) if len(word) == words.LONG_WORD}
    found |= {address[0] for at in word_starts(text) if (address := ADDRESS.match(text, at))}
    return sorted(found | {*re.findall(rb"(?=(%b))" % CHARACTER, text)})


@pytest.mark.parametrize("block", [1, 50, 3000, 1 << 20])
def test_words_and_records_of_random_text(block, monkeypatch):
    monkeypatch.setattr(grouping, "BYTES_PER_ID", 1)
    draw = random.Random(block)
    lines = b"".join(draw.choices(PIECES, k=30_000)).split(b"\n")
    text = b"".join(
        with_other_digits(line, draw) + b"\n" for line in lines for _ in range(draw.randint(1, 3))
    )
    found = output(choose_engine("cpu", 0), text, block, 1)
    blocks = [text[a:b] for a, b in pairwise([0, *block_ends(text, block)])]
    assert found["offsets"].tolist() == [0, *(end.end() for end in re.finditer(rb"[\r\n]", text))]
    assert found["newlines"] == [each.count(b"\n") for each in blocks]
    assert [sorted({*each}) for each in found["words"]] == [naive_words(each) for each in blocks]
    hashes = {}
    for (firsts, *_), own in zip(found["streams"], found["word sets"], strict=True):
        for record, mixed in zip(re.findall(rb"[^\r\n]*[\r\n]", firsts), own, strict=True):
            plain = sorted(word[: words.LONG_WORD] for word in words_of(record) if word[:65].isalpha())
            assert hashes.setdefault(tuple(plain), mixed) == mixed
    assert len({*hashes.values()}) == len(hashes) and hashes[()] == 0
    assert found["filter of numbers"] == [naive_filter(each) for each in blocks]


def test_tables_grow_when_every_word_and_key_is_new():
    lines = [b"w%dx k%dy=0.5 a=1 b=2 c=3\n" % (number, number) for number in range(60_000)]
    found = output(choose_engine("cpu", 0), b"".join(lines), 1 << 30)
    assert found["words"] == [naive_words(b"".join(lines))]
    assert found["key"][::4] == [f"k{n}y" for n in range(60_000)]


def test_a_stretch_crowded_with_ids_has_them_in_its_filter(archive_of):
    ids = random.Random(0).sample(range(10**7, 10**8), 5000)
    text = "".join(f"sample {number}\n" for number in ids)
    assert output(choose_engine("cpu", 0), text.encode())["words"] == [[b"#", b"%d" % ids[0], b"sample"]]
    archive = archive_of({"a.log": text})
    for line in (1, 2, 777, 5000):
        assert [hit.line for hit in archive.search(str(ids[line - 1]))] == [line]
