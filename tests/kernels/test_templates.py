"""Templates against their definition, and shared parses against a parse of each record by itself."""

import contextlib
import random
import re
from functools import partial
from itertools import pairwise
from unittest import mock

import pytest

from bench.agreement import AWKWARD, block_ends, output, scanned, uploaded
from logsearch import LogsearchError, extract
from logsearch.errors import DamagedIndexError
from logsearch.kernels import pipeline
from logsearch.kernels.runtime import native
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.text.grouping import Grouping
from logsearch.kernels.text.layout import DIGIT_CHUNK
from logsearch.kernels.text.packed import Streams, Unpacked, rebuilt_blocks
from logsearch.store.frames import pack_digits, unpack_chunk
from tests.metrics.formats import FORMATS
from tests.naive import with_other_digits

BY_VALUE = (
    b"""\
2025-02-28 10:00:00 +0100 INFO step 9007199254740991 loss: 0.5
[2025-02-28 23:59:60] W train.py:1 loss 0.25
2024-02-29 10:00:00,123 - INFO - loss 0.25
2025-11-21T10:00:00.5 +2000 INFO loss 0.25
2025-11-21 10:00:00-15 INFO loss 0.25
Sun Feb 23 10:11:12 2025 loss: 1.5
Feb 27 2025 10:11:12 oak-1 kernel: NVRM: Xid 79
12/01/2025 11:00:00 PM - WARNING - acc 0.5
I0601 10:00:00.123456 9007199254740991 a.py:1] rank=12, top1: 0.5, top5: 0.7
[1712345678.123456] [oak-1:77] loss=1
9007199254740991: [rank9007199254740991]: step: 9.000 loss: 0.125
step: 1e+06 loss: 1,125.5 tokens: 100,200,300
iter -0 loss: 0.5
loss = 0.000
 5/10 - 3s - loss: 0.5
Epoch: [3][ 60/457] loss 0.5
Epoch 3, 45 of 50, loss np.float32(0.5) after 9007199254740991 steps, acc: 1,125/2,000 (1,100%)
epoch,step,loss
1,100,200,0.5
| 1,125 | 0,125 | 5/10 |
 Average Recall     (AR) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.5
\xe2\x94\x81\xe2\x94\x81 13/25 loss 0.5
loss: np.float32(0.5) acc: np.int64(1)
  1024  256  int8  sum  -1  12.5  0.08  0.15  0  12.4  0.08  0.15  0
{"time": 1712345678123, "level": "error", "step": 12, "loss": 0.5}
:::MLLOG {"time_ms": 1712345678123, "key": "eval_accuracy", "value": 0.5, "metadata": {"step_num": 9007199254740991}}
oak-1:77:91 [1] NCCL INFO comm 0x55 rank 9007199254740991 nranks 8 cudaDev 1 - Init COMPLETE
\x1b[31mstep 12\x1b[0m loss: 0.5
""".splitlines()
    + [
        b"loss: 9007199254740993." + b"0" * 120 + b"1 acc: 0.5",
        b"step 1 loss: 0.5 " + b" ".join(b"n%d: 1,000" % n for n in range(20)),
    ]
)


def variations(lines, draw, each):
    return [with_other_digits(line, draw) if n else line for line in lines for n in range(each)]


def naive_streams(text):
    members = {}
    records = re.findall(rb"[^\r\n]*[\r\n]", text)
    for record in records:
        members.setdefault(re.sub(rb"[0-9]", b"0", record), []).append(record)
    columns = [column for same in members.values() for column in zip(*same, strict=True)]
    varies = sum(1 << bit for bit, column in enumerate(columns) if len({*column}) > 1)
    order, numbers = {}, []
    for template in (re.sub(rb"[0-9]", b"0", record) for record in records):
        numbers.append(order.get(template, 0))
        order.setdefault(template, len(order) + 1)
    width = 0 if len(order) == len(records) else 1 if len(order) < 256 else 2
    return (
        bytes(column[0] for column in columns),
        varies.to_bytes(-(len(columns) // -8), "little"),
        b"".join(number.to_bytes(width, "little") for number in numbers),
        b"".join(bytes(column[1:]) for column in columns if len({*column}) > 1),
        len(order),
    )


def rebuilt(streams, records):
    return rebuilt_blocks(Unpacked(streams, records, native.Memory()), [0, records])


@pytest.mark.parametrize("block", [1, 700, 1 << 20])
def test_the_streams_are_as_defined_and_give_back_the_text(block):
    draw = random.Random(block)
    lines = variations([*BY_VALUE, *(line.encode() for line in FORMATS)], draw, 3)
    lines += [bytes(draw.choices(b"01 a\r\xb0/:", k=draw.randrange(5))) for _ in range(2000)]
    text = AWKWARD + b"\n".join(lines) + b"\n"
    found = output(choose_engine("cpu", 0), text, block, 1)
    blocks = [text[a:b] for a, b in pairwise([0, *block_ends(text, block)])]
    assert found["streams"] == list(map(naive_streams, blocks))
    for streams, records, expected in zip(found["streams"], found["records"], blocks, strict=True):
        assert rebuilt(Streams(*streams), records) == [expected]


def alone_and_together(lines, monkeypatch):
    def one_each(lane, text, offsets, firsts, sizes):
        return Grouping(lane, text, offsets, list(range(firsts[-1] + 1)), [1] * firsts[-1])

    together = [repr(table.to_pylist()).split("}, {") for table in extract(lines, engine="cpu")]
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "Grouping", one_each)
        return [repr(table.to_pylist()).split("}, {") for table in extract(lines, engine="cpu")], together


@pytest.mark.parametrize("seed", range(3))
def test_a_shared_parse_gives_what_each_record_gives_alone(seed, monkeypatch):
    draw = random.Random(seed)
    lines = variations(BY_VALUE, draw, 200) + variations([line.encode() for line in FORMATS], draw, 25)
    if seed:  # so that any of them may be its template's first
        draw.shuffle(lines)
    alone, together = alone_and_together(lines, monkeypatch)
    assert alone == together


def test_so_it_does_on_real_logs(corpus_folder, monkeypatch):
    draw = random.Random(0)
    lines = [
        path.read_bytes()[:200_000].splitlines()
        for path in sorted(corpus_folder.rglob("*"))
        if path.is_file()
    ]
    alone, together = alone_and_together(
        variations([line for each in lines for line in draw.choices(each, k=15)], draw, 6), monkeypatch
    )
    assert alone == together


def test_records_that_share_a_template_and_parse_differently(archive_of):
    text = (
        "2025-12-01 10:00:00 INFO step 9007199254740991 | top1: 0.5 | seen: 1,125\n"
        "2025-13-01 10:00:00 INFO step 9007199254740992 | top5: 0.7 | seen: 2,250\n"
        "2024-02-29 23:00:00 INFO step 0000000007 | top3: 0.9 | seen: 0,125\n"
    )
    archive = archive_of({"a.log": text})
    assert [(hit.time and hit.time.isoformat(), hit.step) for hit in archive.search("*")] == [
        ("2025-12-01T10:00:00+00:00", 9007199254740991),
        (None, None),
        ("2024-02-29T23:00:00+00:00", 7),
    ]
    points = archive.metrics(["top*", "seen"]).to_pylist()
    assert [(point["line"], point["name"], point["value"]) for point in points] == [
        (1, "top1", 0.5), (1, "seen", 1125), (2, "top5", 0.7), (2, "seen", 2250), (3, "top3", 0.9),
    ]  # fmt: skip


@pytest.mark.parametrize("stream", ["firsts", "varies", "numbers", "digits"])
def test_a_faulty_kernel_costs_no_line(archive_of, monkeypatch, tmp_path, stream):
    def faulty(group, *others):
        getattr(group, stream)[0] ^= 1
        return collected(group, *others)

    archive, collected = archive_of({"a.log": "step 1\nstep 2\n"}), pipeline._collected
    (tmp_path / "b.log").write_text("step 3\nstep 4\n")
    monkeypatch.setattr(pipeline, "_collected", faulty)
    with pytest.raises(LogsearchError, match="did not give back the text"):
        archive.index(tmp_path / "b.log", engine="cpu")
    try:  # by the stream, it shows as the text is encoded, or as it is read back
        [(_, reason)] = archive.reindex().problems
    except LogsearchError as error:
        reason = str(error)
    assert "did not give back the text" in reason
    assert [hit.text for hit in archive.search("step", fields=False)] == ["step 1", "step 2"]


def test_streams_that_do_not_fit_are_refused():
    good = Streams(*naive_streams(b"a 1\nb\na 2\na 3\n"))
    assert rebuilt(good, 4) == [b"a 1\nb\na 2\na 3\n"]
    for change in (
        {"firsts": b"a 1\nb\nc\n"},
        {"firsts": b"a 1\nb"},
        {"varies": b""},
        {"varies": b"\x07"},
        {"numbers": b"\0\2\0\1"},
        {"numbers": b"\0\0\0\1"},
        {"numbers": b"\0\0"},
        {"digits": b""},
        {"digits": b"234"},
        {"templates": 1},
    ):
        with pytest.raises(DamagedIndexError):
            rebuilt(good._replace(**change), 4)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 77, DIGIT_CHUNK, DIGIT_CHUNK + 1, 2 * DIGIT_CHUNK + 2])
def test_digits_come_back_from_their_pairs(count):
    text = b"".join(
        b"%d\n" % digit
        for digit in [7, *random.Random(count).choices(range(10), k=count - 1), 3][: count + 1]
    )
    streams = Streams(*naive_streams(text))
    stored = pack_digits(memoryview(bytearray(streams.digits)))
    source = mock.Mock(
        templates=1, stream=streams.stream, digit_chunks=partial(map, partial(unpack_chunk, stored))
    )
    assert rebuilt(source, count + 1) == [text]


@pytest.mark.parametrize("digits", [b"a", b"12 4", b"12a", b"0" * 99 + b"\xb0" + b"0" * 99])
def test_what_is_no_digit_is_not_paired(digits):
    with pytest.raises(LogsearchError, match="did not give back the text"):
        pack_digits(memoryview(bytearray(digits)))


@pytest.mark.parametrize("fails", [False, True])
def test_a_scan_leaves_the_escapes_in_its_text(monkeypatch, fails):
    text = b"".join(b"\x1b[3%dmstep %d\x1b[0m\nloss %d\n" % (n % 8, n, n) for n in range(500))
    if fails:
        monkeypatch.setattr(pipeline, "_collected", mock.Mock(side_effect=MemoryError))
    with choose_engine("cpu", 0).lane() as lane, contextlib.suppress(MemoryError):
        scanned(lane, on_lane := uploaded(lane, text), [len(text)])
    assert on_lane[: len(text)].tobytes() == text
