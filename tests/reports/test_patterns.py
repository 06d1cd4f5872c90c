import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logsearch import Archive
from logsearch.reports.patterns.shapes import shape


@pytest.mark.parametrize(
    "texts, expected",
    [
        (["step 9 loss 0.5 lr 1e-05", "step   10 loss -12.25 lr 0.001"], "step * loss * lr *"),
        (["[rank3]: saved", " 12: [default0]:saved", "saved"], "saved"),
        (
            ["a1:5:6 [0] NCCL INFO comm 0xfe busId 1a000", "b.c:7:8 [1] NCCL INFO comm 0x1 busId cb000"],
            "NCCL INFO comm * busId *",
        ),
        (
            ["2025-01-02 03:04:05,678 peer 10.0.0.1:80", "2025-11-12T13:14:15 peer 10.2.30.41:8080"],
            "* peer *",
        ),
        (
            [" 5%|#   | 5/99 [00:01<00:30,  3.1it/s]", "50%|### | 50/99 [01:01<1:00:30, 1.2s/it]"],
            "*%|*| * [*<*]",
        ),
        (
            [
                "fit.py:3: UserWarning: no cache",
                "Load:  0%|  | 0/4 [00:00<?, ?it/s]fit.py:3: UserWarning: no cache",
            ],
            "fit.py:*: UserWarning: no cache",
        ),
        (["peer fe80::1a:cff:2b", "peer fe80::3c:4d:5e"], "peer *::*"),
        (["shape [1, 2, 3] on node12", "shape [4] on node7"], "shape [*] on node*"),
    ],
)
def test_records_that_differ_in_numbers_share_a_shape(texts, expected):
    assert {
        shape(row["text"] if not row["speaker"] else row["message"])
        for row in Archive("none").explain("\n".join(texts))
    } == {expected}


def test_words_keep_shapes_apart():
    assert len({shape(text) for text in ("add a face", "add a bed", "loss 1.0", "loss nan")}) == 4


@given(st.text("0123456789abx .:-[]%|é", max_size=60))
def test_a_shape_does_not_depend_on_the_digits(text):
    assert shape(text) == shape(text.replace("1", "987"))
    assert not any(map(str.isdigit, shape(text)))


def test_a_huge_record_has_a_short_shape():
    assert len(shape("ab-" * 3_000_000)) < 250


@pytest.fixture
def archive(archive_of):
    common = "".join(f"[rank{rank}]: WARNING slow read, {rank}.5 s\n" for rank in range(8))
    return archive_of({"a.log": f"INFO start\n{common}[rank5]: WARNING clock drifts\n", "b.log": common})


def test_counts_runs_and_ranks(archive):
    first, *others = archive.patterns().to_pylist()
    assert first.pop("file").endswith("a.log")
    assert first == {
        "pattern": "WARNING slow read, * s",
        "count": 16,
        "runs": ["a", "b"],
        "ranks": list(range(8)),
        "line": 2,
    }
    assert [row["pattern"] for row in others] == ["INFO start", "WARNING clock drifts"]


def test_a_pattern_finds_its_records(archive, cli):
    for row in archive.patterns().to_pylist():
        assert int(cli(archive, "search", "-c", row["pattern"]).stdout) == row["count"]


def test_takes_queries_and_filters(archive):
    assert archive.patterns(level="warning", run="a")["count"].to_pylist() == [8, 1]
    assert archive.patterns("slow", rank="0-2")["count"].to_pylist() == [6]
    assert len(archive.patterns(limit=1)) == 1


def test_what_only_a_few_ranks_said(archive, cli):
    row = json.loads(cli(archive, "patterns", "--max-ranks", 2, "--json").stdout)
    assert (row["pattern"], row["ranks"], row["line"]) == ("WARNING clock drifts", [5], 10)
    assert cli(archive, "patterns", "absent").returncode == 1


def test_sample_warnings(samples):
    rows = samples.patterns(run="dpo-8gpu", level="warning").to_pylist()
    python = [row for row in rows if "Warning: " in row["pattern"] and ".py:" in row["pattern"]]
    assert python and all(row["count"] % 8 == 0 for row in python)
    assert len(rows) <= 15
