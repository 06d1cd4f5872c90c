import csv
import io
import json
import sys
from types import SimpleNamespace

import pytest

from logsearch import LogsearchError
from logsearch.runs.stretch import Stretch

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


@pytest.fixture(scope="module")
def formulas(tmp_path_factory, index_of):
    folder = tmp_path_factory.mktemp("logs")
    rest = "\n-A1,=A2\n+A3\nRunning stage x\nstep: 1 loss: 2.0\n"
    (folder / "=a.log").write_text("config: {'=k': '=1+1', 'b': ' @A1', 'c': '\\t=A1'}" + rest)
    (folder / "@b.log").write_text("config: {'=k': '-A1', 'b': 'x\\n=A1', 'c': 'x\",=A1'}" + rest)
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


def test_every_table_is_handed_to_cudf_without_time_zones(archive, monkeypatch):
    stand_in = SimpleNamespace(DataFrame=SimpleNamespace(from_arrow=lambda table: {"frame": table}))
    monkeypatch.setitem(sys.modules, "cudf", stand_in)
    calls = {"sql": ["FROM records"], "metrics": ["loss"], "diff": ["low", "high"]}
    for name in ("runs", "records", "config", "stages", *calls):
        method, arguments = getattr(archive, name), calls.get(name, [])
        frame, table = method(*arguments, cudf=True)["frame"], method(*arguments)
        assert (frame.column_names, frame.num_rows) == (table.column_names, table.num_rows)
        assert not any(getattr(field.type, "tz", None) for field in frame.schema)


def test_one_metric_of_one_run_reads_no_other_run(archive_of, monkeypatch):
    archive, read = archive_of(LOGS), set()
    opened = Stretch.__init__

    def spy(stretch, *given):
        opened(stretch, *given)
        read.update(part.file.run.name for part in stretch.parts)

    monkeypatch.setattr(Stretch, "__init__", spy)
    assert archive.metrics("loss", run="low")["value"].to_pylist() == [2.0, 0.4]
    assert read == {"low"}
    assert archive.config("dtype")["run"].to_pylist() == ["high", "low"]
    assert read == {"low", "high"}


@pytest.mark.parametrize(
    "arguments", [["runs"], ["config"], ["metrics"], ["metrics", "loss"], ["stages"], ["diff", "=a", "@b"]]
    + [["sql", "SELECT run AS '=x', text, split_part(text, ' ', 1) FROM records"]],
)  # fmt: skip
def test_no_csv_cell_is_a_formula(cli, formulas, arguments):
    cells = [
        cell for row in csv.reader(io.StringIO(cli(formulas, *arguments, "--csv").stdout)) for cell in row
    ]
    assert any(cell.startswith("'") for cell in cells)
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_an_interval_prints_as_seconds(cli, archive):
    query = "SELECT TIMESTAMP '2025-01-02 00:01:00.5' - TIMESTAMP '2025-01-01' AS d, NULL::INTERVAL AS n"
    assert json.loads(cli(archive, "sql", query, "--json").stdout) == {"d": 86460.5, "n": None}


@pytest.mark.parametrize("flags", [["--step", "1", "--step", "2"], ["--rank", "1", "--rank", "0"]])
def test_a_repeated_list_flag_keeps_every_value(cli, archive, flags):
    printed = cli(archive, "metrics", "loss", "--run", "high", *flags, "--json").stdout
    assert [json.loads(line)["step"] for line in printed.splitlines()] == [1, 2]


def test_runs_masks_a_credential_that_is_a_number(archive_of, cli):
    archive = archive_of(
        {f"{n}.log": f"Namespace(lr=0.{n}234567, wandb_api_key={n}2345678)\n" for n in (1, 2)}
    )
    assert cli(archive, "runs", "--varying").stdout.split()[3:6] == ["1", "0.123457", "*" * 8]
    assert "12345678" in cli(archive, "runs", "--varying", "--reveal").stdout
    assert cli(archive, "runs", "--varying", "--run", "1").stderr == "no setting differs among these runs\n"


def test_ranks_shows_the_line_and_words_without_prefixes(archive_of, cli):
    archive = archive_of({"a.log": "start\n[rank0]:2025-03-02 08:15:00,120 - root - INFO - saving\n"})
    assert cli(archive, "ranks").stdout.split()[-2:] == ["2", "saving"]
    assert "words" not in cli(archive, "ranks", "--json").stdout + str(archive.ranks().schema)
