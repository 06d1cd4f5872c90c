"""The GPU engine's host code and the real compiler's PTX, run through the stand-in for CuPy in ptx/.

The tests that take `device` also run on a real one, under `pytest -m gpu`.
"""

import random
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pytest

from bench.agreement import AWKWARD, differences, output
from bench.generate import generate
from bench.gpu_sections import BATCH, sample
from bench.warps import count_warps
from logsearch import LogsearchError, extract
from logsearch.indexer.build import batch, builder
from logsearch.kernels import pipeline
from logsearch.kernels.runtime import source
from logsearch.kernels.runtime.choosing import choose_engine
from logsearch.kernels.runtime.gpu import _DeviceLane
from logsearch.kernels.text.grouping import Grouping
from logsearch.kernels.text.layout import BY_RECORD, NO, YES
from tests.kernels.test_templates import BY_VALUE, variations
from tests.metrics.formats import FORMATS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "stand-in":
        request.getfixturevalue("stand_in")


@pytest.fixture
def launches(monkeypatch):
    """Counted by kernel."""
    counts, launch = Counter(), _DeviceLane.launch

    def counted(lane, kernel, *arguments):
        counts[kernel.__name__] += 1
        launch(lane, kernel, *arguments)

    monkeypatch.setattr(_DeviceLane, "launch", counted)
    return counts


def text_of(folder, most=None):
    """The start of each log."""
    logs = sorted(path for path in folder.rglob("*") if path.is_file())
    return b"".join(path.read_bytes()[:most] + b"\n" for path in logs)


def assert_agreement(*texts, block=128 << 10):
    """One lane takes all the texts, so each meets what the last left in its scratch memory."""
    cpu, gpu = choose_engine("cpu", 0), choose_engine("gpu", 0)
    for text in texts:
        assert differences(output(cpu, text, block), output(gpu, text, block)) == []


def answers(archive):
    hits = [(hit.line, hit.text, hit.rank, hit.step, hit.time) for hit in archive.search("NCCL")]
    metrics = [archive.metrics(name).to_pylist() for name in ("loss", "shard")]
    assert hits and all(metrics)
    return hits, str(metrics)  # which may hold NaN


@pytest.mark.parametrize("block", [300, 128 << 10])
def test_the_examples(device, block):
    formats = "\n".join([*FORMATS, ""]).encode()
    assert_agreement(text_of(EXAMPLES / "logs"), AWKWARD, formats, b"\n", block=block)


def test_generated_logs(device, tmp_path):
    generate(tmp_path, 3_000_000)
    assert_agreement(text_of(tmp_path))


def test_real_logs(stand_in, real_logs, corpus_folder):
    assert_agreement(text_of(real_logs / "samples", 50_000), text_of(corpus_folder, 10_000))


def test_long_records_are_shared_among_threads(device):
    """Words, colour codes, characters and varying digits fall on every side of a piece's edge."""
    draw = random.Random(0)
    parts = [
        "w" * 300,
        "loss",
        "é",
        "█",
        "#033[31mred",
        "[1;32mm1",
        "10.0.0.1",
        "1234567",
        "a1b2",
        "\x1b[0m",
        "7" * 70,
    ]
    lines = [" " * (n % 130) + "".join(draw.choices([*parts, *" .:;" * 3], k=n % 150)) for n in range(400)]
    again = [line.replace("1", "5").replace("7", "2") for line in lines]
    assert_agreement("\n".join([*lines, *again, ""]).encode())


def test_real_logs_keep_the_lanes_of_a_warp_in_use(stand_in, corpus_folder):
    warps = count_warps(stand_in, sample(corpus_folder, BATCH))
    assert min(warps[name].lanes_in_use for name in ("parse_records", "find_words")) >= 0.65
    assert sum(kernel.slowest for kernel in warps.values()) <= 286_000


def test_records_that_parse_unlike_their_templates_first(device):
    lines = variations(BY_VALUE, draw := random.Random(0), 40)
    draw.shuffle(lines)
    assert_agreement(b"\n".join([*lines, b""]), block=4000)


def test_threads_that_race_for_a_few_templates(device):
    """Whichever wins, the streams are the same."""
    text = "".join(f"step {n * 7919 % 10**5} of {n % 3} at 10.0.{n % 200}.1\n" for n in range(20_000))
    assert_agreement(*[text.encode()] * 3)


def test_the_match_kernel_has_something_to_tell_apart(device):
    text = AWKWARD + text_of(EXAMPLES / "logs")
    cpu, gpu = (output(choose_engine(name, 0), text)["verdicts"] for name in ("cpu", "gpu"))
    assert gpu == cpu and all({*verdicts} == {NO, YES, BY_RECORD} for verdicts in gpu)


NAMES = ["".join(chr(97 + n // 26**place % 26) for place in range(4)) for n in range(5000)]
CROWDS = {
    "odd records": (
        "read_repeats",
        "step 9007199254740991 loss: 1\n" + "step 9007199254740992 loss: 1\n" * 1000,
    ),
    "points": ("read_repeats", "".join(f"{name} a=1 b=2 c=3 d=4 e=5 f=6 g=7\n" for name in NAMES[:500])),
    "words": ("find_words", "".join(f"a{n:04} b{n:04} c{n:04}\n" for n in range(3000))),
    "strings": ("read_point_texts", "".join(f"{name}_loss=1\n" for name in NAMES)),
}


@pytest.mark.parametrize("table", CROWDS)
def test_a_table_that_overflows_grows(device, launches, table):
    kernel, text = CROWDS[table]
    assert_agreement(b"loss: 1\n")
    usual = launches.pop(kernel)
    assert_agreement(text.encode())
    assert launches[kernel] > usual


def test_blank_records(device):
    assert_agreement(b"\n" * 50_000, b"\r\n" * 999)


@pytest.mark.parametrize("stream", ["firsts", "varies", "numbers", "digits"])
def test_the_device_catches_a_fault_in_a_stream(device, archive_of, monkeypatch, stream):
    def faulty(self, *arguments):
        getattr(self, stream)[:1] ^= 32 if stream == "varies" else 1
        check(self, *arguments)

    check = Grouping.check
    monkeypatch.setattr(Grouping, "check", faulty)
    monkeypatch.setattr(batch, "_check", lambda *_: None)
    with pytest.raises(LogsearchError, match="did not give back the text"):
        archive_of({"a.log": "step 1\nstep 2\n"}, engine="gpu")


def test_the_hosts_sample_catches_a_fault_in_the_download(device, archive_of, monkeypatch):
    def faulty(*arguments):
        stretches, summary = collected(*arguments)
        for stretch in stretches:
            stretch.streams.digits[0] ^= 1
        return stretches, summary

    logs, collected = {"a.log": "".join(f"step {n}\n" for n in range(1000, 9000))}, pipeline._collected
    monkeypatch.setattr(builder, "SIZES", builder.SIZES._replace(block=1000, stretch=2500))
    monkeypatch.setattr(batch, "_check", check := mock.Mock(wraps=batch._check))
    archive_of(logs, engine="gpu")
    assert check.call_count == 2  # of 32 stretches
    monkeypatch.setattr(pipeline, "_collected", faulty)
    with pytest.raises(LogsearchError, match="did not give back the text"):
        archive_of(logs, engine="gpu")


@pytest.mark.parametrize("small", [False, True])
def test_a_whole_index(stand_in, index_of, monkeypatch, small):
    if small:
        monkeypatch.setattr(builder, "SIZES", builder.SIZES._replace(block=1024, batch=2048, segment=40_000))
    options = {"extractors": EXAMPLES / "extractors.toml", "jobs": 3}
    cpu, gpu = (index_of(EXAMPLES / "logs", engine=name, **options) for name in ("cpu", "gpu"))
    assert answers(gpu) == answers(cpu)
    assert stand_in.counts.uploaded >= len(text_of(EXAMPLES / "logs")) - 100


def test_a_batch_is_halved_when_the_device_fills(stand_in, index_of, tmp_path):
    generate(tmp_path, 1_000_000)
    expected = list(index_of(tmp_path).search("loss"))
    stand_in.peak = 0
    index_of(tmp_path, engine="gpu", jobs=1)
    whole = len(stand_in.counts.launches)
    stand_in.capacity, counts = stand_in.peak * 2 // 3, stand_in.reset_counts()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("logsearch.kernels.runtime.gpu._MEMORY_PER_BYTE", 1)
        assert list(index_of(tmp_path, engine="gpu", jobs=1).search("loss")) == expected
    assert len(counts.launches) > whole


@pytest.mark.parametrize(
    "lines", [[], [""], ["a"], [*AWKWARD.splitlines(), *map(str.encode, FORMATS)]], ids=len
)
def test_extract(device, lines):
    cpu, gpu = (
        extract(lines, engine=name, extractors=EXAMPLES / "extractors.toml") for name in ("cpu", "gpu")
    )
    assert [str(table.to_pylist()) for table in gpu] == [str(table.to_pylist()) for table in cpu]


def test_a_pattern_that_cudf_cannot_compile_runs_on_the_host(stand_in, tmp_path, monkeypatch):
    cudf = mock.Mock(__spec__=mock.Mock(), **{"extract_groups.return_value": [pa.array(["7"])]})
    for name in ("pylibcudf", "logsearch.kernels.runtime.cudf_strings"):
        monkeypatch.setitem(sys.modules, name, cudf)
    (tmp_path / "own.toml").write_text("a.pattern = '<(?P<a>7)'\nb.pattern = '(?P<b>8)(?:\\b|)>'")
    metrics = extract(["<7 8>"], engine="gpu", extractors=tmp_path / "own.toml").metrics
    assert metrics["value"].to_pylist() == [7, 8] and cudf.extract_groups.call_count == 1


def test_every_kernel_is_run(stand_in, archive_of):
    text = AWKWARD + text_of(EXAMPLES / "logs")
    archive_of({"a.log": text}, engine="gpu", extractors=EXAMPLES / "extractors.toml")
    output(choose_engine("gpu", 0), text)
    assert set(stand_in.counts.launches) == {kernel.__name__ for kernel in source.all_kernels()}
