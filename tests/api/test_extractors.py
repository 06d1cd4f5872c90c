import math
import re

import pytest

from logsearch import LogsearchError, extract
from logsearch.indexer.build import builder
from logsearch.indexer.build.extractors.patterns import portable

LOADER = r"""
[loader]
pattern = 'worker (?P<rank>\d+) on (?P<host>\S+) waited (?P<wait>\S+) for batch (?P<step>[\d,]+)$'
units = { wait = "s" }
"""
LOG = (
    b"worker 3 on n7 waited 0.25 for batch 10\r\n"
    b"\xff\x00 worker 4 on n\xc3\xa9 waited \x1b[1m1,200.5\x1b[0m for batch 1,011  \n"
    b"worker 3 on n7 waited forever for batch 12\n"
    b"step: 13 loss: 2.5"
)
WAITS = [(0.25, "s", 10, 3, 1), (1200.5, "s", 1011, 4, 2)]


@pytest.fixture
def toml(tmp_path):
    def write(text):
        (tmp_path / "own.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "own.toml"

    return write


def waits(archive):
    names = "value", "unit", "step", "rank", "line"
    return [tuple(map(row.get, names)) for row in archive.metrics("wait").to_pylist()]


@pytest.mark.parametrize("sizes", [builder.SIZES, builder.Sizes(16, 64, 100)])
def test_groups_become_metrics_and_fields(archive_of, toml, monkeypatch, sizes):
    monkeypatch.setattr(builder, "SIZES", sizes)
    archive = archive_of({"a.log": LOG}, extractors=toml(LOADER))
    assert waits(archive) == WAITS
    assert [(hit.host, hit.step) for hit in archive.search("waited")] == [
        ("n7", 10),
        ("né", 1011),
        ("n7", 12),
    ]
    assert archive.metrics("loss")["value"].to_pylist() == [2.5]


def test_the_index_keeps_them_and_knows_what_they_have_not_read(archive_of, toml, tmp_path, cli):
    archive = archive_of({"a.log": LOG})
    done = cli(archive, "index", tmp_path / "logs0", "--extractors", toml(LOADER))
    assert "reindex --stale" in done.stderr
    (tmp_path / "own.toml").unlink()
    assert archive.reindex(stale=True).stale_bytes == 0
    assert waits(archive) == WAITS
    archive.reindex(extractors=toml(""), stale=True)
    assert list(archive.search(host="n7")) == []


def test_a_group_replaces_the_built_in_point_of_its_name(toml):
    own = toml(r"""scaled.pattern = 'loss: \S+ \((?P<loss>\S+)\)'""")
    metrics = extract(["step: 1 loss: 2.0 (3.0)", "step: 2 loss: 4.0"], extractors=own).metrics
    assert [(p["row"], p["value"]) for p in metrics.to_pylist() if p["name"] == "loss"] == [
        (0, 3.0),
        (1, 4.0),
    ]


def test_numbers_are_read_as_float_does(toml):
    texts = [
        "+1.5",
        "-.5",
        "7.",
        "1E-400",
        "1e999",
        "-Inf",
        "infinity",
        "0.30000000000000004",
        "NaN",
        "1,5",
        "0x1",
    ]
    found = extract([f"<{text}>" for text in texts], extractors=toml("v.pattern = '<(?P<port>.*)>'")).metrics
    *values, last = found["value"].to_pylist()
    assert values == [float(text) for text in texts[:8]] and math.isnan(last)


def test_a_file_saved_on_windows_reads_the_same(toml):
    own = toml(b"\xef\xbb\xbf" + LOADER.replace("\n", "\r\n").encode())
    assert extract(["worker 1 on a waited 2 for batch 3"], extractors=own).metrics["value"].to_pylist() == [
        2.0
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a.pattern = '(?<=x)(?P<v>1)'", "extractor a: neither cuDF nor pyarrow can run lookahead"),
        (r"a.pattern = '(?P<v>1)\1'", "backreference"),
        ("a.pattern = '(?P<v>1++)'", "possessive"),
        ("a.pattern = '(?P<v>1{1000})'", "999"),
        ("a.pattern = '(?P<v>(1{900}){900})'", "pyarrow cannot run"),
        ("a.pattern = '(?P<v>(1*)*)'", "may match no text"),
        ("a.pattern = '(?P<v>1)+'", "repeat the named group v"),
        ("a.pattern = '(?P<v>)'", "empty group"),
        ("a.pattern = '(?P<v>[[:digit:]])'", "Python's syntax"),
        ("a.pattern = '(?P<v>'", "Python's syntax"),
        ("a.pattern = '(1)'", "no named group"),
        ("a = { pattern = '(?P<v>1)', unit = 's' }", "unknown key unit"),
        ("a = { pattern = '(?P<v>1)', units = { w = 's' } }", "units must"),
        ("pattern = '(?P<v>1)'", "expected a table"),
        ("[a", "not TOML"),
        ("#" * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_run_is_refused_before_anything_is_indexed(archive_of, toml, text, reason):
    with pytest.raises(LogsearchError, match=reason):
        archive_of({"a.log": LOG}, extractors=toml(text))


@pytest.mark.parametrize(
    "source",
    [
        r"(?P<n>\b|)",
        r"(?P<n>|^)1",
        r"(?P<n>1|$|)",
        r"(?P<n>1(?:a?|b?))",
        r"(?P<n>1(?:a*)?)",
        "(?P<n>1)" + "a{0,999}" * 5,
    ],
)
def test_what_only_cudf_cannot_compile_is_left_to_pyarrow(toml, source):
    assert portable(source).for_cudf is None
    found = extract(["1"], extractors=toml(f"a.pattern = '{source}'")).metrics["value"].to_pylist()
    assert found == [1.0] * (re.search(source, "1")["n"] == "1")


@pytest.mark.parametrize(
    "source", [r"(?P<n>ab|abc)", r"(?:^|\s)(?P<n>\d*)\b", r"(?P<n>-?\d+(?:\.\d{1,20})?)"]
)
def test_usual_patterns_go_to_cudf(source):
    assert portable(source).for_cudf
