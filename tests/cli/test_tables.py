import json
import sys

import pytest

from logsearch import LogsearchError

LOGS = {
    "low.log": "Namespace(lr=1e-5, dtype='bf16', fused=True)\nstep: 1 loss: 2.0 lr: 1e-5\nstep: 2 loss: 0.4 lr: 0.0\n",
    "high.log": "Namespace(lr=1e-3, dtype='fp32', fused=False)\n[rank1]: step: 1 loss: 0.1\n[rank1]: step: 2 loss: nan",
    "bare.log": "hello\n",
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory, index_of):
    folder = tmp_path_factory.mktemp("logs")
    for name, text in LOGS.items():
        (folder / name).write_text(text)
    return index_of(folder)


def rows_of(cli, archive, *arguments):
    return [json.loads(line) for line in cli(archive, *arguments, "--json").stdout.splitlines()]


def test_runs(cli, archive):
    assert [
        (row["run"], row["files"], row["lines"], row["bytes"]) for row in rows_of(cli, archive, "runs")
    ] == [
        (name, 1, lines, len(LOGS[f"{name}.log"])) for name, lines in (("bare", 1), ("high", 3), ("low", 3))
    ]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["loss<0.5"], ["low"]),
        (["loss=nan"], ["high"]),
        (["lr >= 0.001"], ["high"]),
        (["lr=0.00001"], ["low"]),
        (["lr=0"], []),
        (["last(lr)=0"], ["low"]),
        (["dtype=bf*"], ["low"]),
        (["dtype != 'bf16'"], ["high"]),
        (["fused=true"], ["low"]),
        (["lr>0", "fused==False"], ["high"]),
        (["d*=*"], ["high", "low"]),
    ],
)
def test_runs_where(archive, where, expected):
    assert archive.runs(where=where)["run"].to_pylist() == expected


@pytest.mark.parametrize("test", ["loss", "<1", "loss<low", "loss<", "loss<nan", "loss=>1"])
def test_a_bad_test_is_refused(archive, test):
    with pytest.raises(LogsearchError, match="cannot read --where"):
        archive.runs(where=test)


def test_an_unknown_name_is_pointed_out(cli, archive):
    result = cli(archive, "runs", "--where", "los<1")
    assert (result.returncode, result.stdout) == (1, "") and "named los" in result.stderr


def test_metric_summaries(cli, archive):
    rows = [row for row in rows_of(cli, archive, "metrics") if row["name"] == "loss"]
    assert [[row[key] for key in ("run", "count", "first", "last", "min", "max")] for row in rows] == [
        ["high", 2, 0.1, "NaN", 0.1, 0.1],
        ["low", 2, 2.0, 0.4, 0.4, 2.0],
    ]


def test_metric_points(cli, archive):
    [row] = rows_of(cli, archive, "metrics", "lo*", "--step", "2", "--run", "low")
    assert (row["name"], row["value"], row["step"], row["line"]) == ("loss", 0.4, 2, 3)
    assert archive.metrics("loss", rank=1)["run"].to_pylist() == ["high", "high"]


def test_without_cudf_the_error_says_what_to_install(archive, monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", None)
    with pytest.raises(LogsearchError, match="pip install"):
        archive.runs(cudf=True)
