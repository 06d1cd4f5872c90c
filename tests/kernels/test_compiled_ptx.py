"""The GPU engine's host code and the real compiler's PTX, run through the stand-in for CuPy in ptx/."""

import sys
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pytest

from bench.agreement import AWKWARD, differences, output
from bench.generate import generate
from logsearch import extract
from logsearch.indexer.build import builder
from logsearch.kernels.runtime import source
from logsearch.kernels.runtime.choosing import choose_engine
from tests.metrics.formats import FORMATS

EXAMPLES = Path(__file__).parents[2] / "examples"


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
def test_the_examples(stand_in, block):
    formats = "\n".join([*FORMATS, ""]).encode()
    assert_agreement(text_of(EXAMPLES / "logs"), AWKWARD, formats, b"\n", block=block)


def test_generated_logs(stand_in, tmp_path):
    generate(tmp_path, 3_000_000)
    assert_agreement(text_of(tmp_path))


def test_real_logs(stand_in, real_logs, corpus_folder):
    assert_agreement(text_of(real_logs / "samples", 50_000), text_of(corpus_folder, 10_000))


def test_tables_that_overflow_grow(stand_in):
    names = ["".join(chr(97 + n // 26**place % 26) for place in range(4)) for n in range(40_000)]
    keys = "".join(f"{name}_loss=1\n" for name in names)
    points = "a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8\n" * 2000
    assert_agreement(keys.encode(), points.encode(), " ".join([*names, "\n"]).encode(), b"\n" * 50_000)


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
def test_extract(stand_in, lines):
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
    extract(text.splitlines(), engine="gpu")
    assert set(stand_in.counts.launches) == {kernel.__name__ for kernel in source.all_kernels()}
