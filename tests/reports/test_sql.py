import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from logsearch import DamagedIndexError, LogsearchError
from logsearch.store.format2 import TemplateSegment

LOGS = {
    "a.log": b"Namespace(lr=0.1, dtype='bf16')\n\n"
    b"step: 1 loss: 2.0\rstep: 2 loss: 1.0\r\n\x1b[31mWARNING\x1b[0m bad \xff\n",
    "b.log": "Namespace(lr=0.2, dtype='fp32')\n[rank3]: step: 1 loss: 5.0",
}


@pytest.fixture
def archive(archive_of):
    return archive_of(LOGS)


def rows(archive, query, **options):
    return [tuple(row.values()) for row in archive.sql(query, **options).to_pylist()]


def test_joins_settings_and_metrics(archive):
    query = """SELECT c.number, min(m.value) FROM metrics m JOIN config c USING (run)
               WHERE m.name = 'loss' AND c.key = 'lr' GROUP BY ALL ORDER BY ALL"""
    assert rows(archive, query) == [(0.1, 1.0), (0.2, 5.0)]
    assert rows(archive, "SELECT run FROM config WHERE value = 'bf16'") == [("a",)]


def test_records_are_those_that_search_gives(archive):
    hits = list(archive.search("*"))
    table = archive.sql("FROM records")
    assert len(hits) == 6
    assert table.to_pylist() == [{name: getattr(hit, name) for name in table.column_names} for hit in hits]


def test_matches_as_a_table(archive):
    assert archive.records().equals(archive.sql("FROM records"))
    assert archive.records("loss", step=2)["text"].to_pylist() == ["step: 2 loss: 1.0"]
    assert archive.records("bad", run="a")["text"].to_pylist() == ["WARNING bad \ufffd"]
    assert archive.records("absent").num_rows == 0


def test_a_table_can_be_scanned_twice(archive):
    assert rows(archive, "SELECT count(*) FROM records x, records y WHERE x.text = y.text") == [(6,)]


def test_text_is_rebuilt_only_when_it_is_used(archive, monkeypatch):
    def damaged(segment, block):
        raise DamagedIndexError("text was read")

    monkeypatch.setattr(TemplateSegment, "text", damaged)
    assert rows(archive, "SELECT count(*), max(line) FROM records", run="a") == [(4, 4)]
    with pytest.raises(DamagedIndexError, match="^text was read$"):
        archive.sql("SELECT count(*) FROM records WHERE text LIKE '%bad%'")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT nothing FROM records", "nothing"),
        ("FROM metric", "metrics"),
        ("SELECT value::INT FROM config WHERE run = 'a'", "bf16"),
        (" ", "empty"),
    ],
)
def test_an_error_is_one_line(archive, query, words):
    with pytest.raises(LogsearchError, match=words) as caught:
        archive.sql(query)
    assert "\n" not in str(caught.value)


def test_extensions_are_not_fetched(archive):
    assert rows(archive, "SELECT current_setting('autoinstall_known_extensions')") == [(False,)]


def test_the_command_keeps_every_column(cli, archive):
    result = cli(archive, "sql", "SELECT 1 AS a, 2.5 AS a, sum(lines) AS lines FROM runs", "--json")
    assert json.loads(result.stdout) == {"a": 1, "a_1": 2.5, "lines": 6}
    assert cli(archive, "sql", "FROM runs WHERE false").returncode == 1


def test_a_statement_without_a_result_succeeds(cli, archive, tmp_path):
    result = cli(archive, "sql", f"COPY (SELECT run FROM runs) TO '{tmp_path}/runs.csv'")
    assert (result.returncode, (tmp_path / "runs.csv").read_text()) == (0, "run\na\nb\n")


def test_export_writes_what_sql_reads(archive, tmp_path):
    for row in archive.export(tmp_path / "out").to_pylist():
        written = pq.read_table(row["file"])
        assert written.num_rows == row["rows"] >= (row["table"] != "communicators")
        assert written.to_pylist() == archive.sql(f"FROM {row['table']}").to_pylist()
    assert len(list((tmp_path / "out").iterdir())) == 7


def test_a_failed_export_keeps_the_last_one(archive, tmp_path):
    [path] = archive.export(tmp_path / "out", table="records")["file"].to_pylist()
    before = Path(path).read_bytes()
    for text in Path(archive.path).glob("segments/*/text"):
        text.write_bytes(b"")
    with pytest.raises(DamagedIndexError):
        archive.export(tmp_path / "out", table="records")
    assert [file.read_bytes() for file in (tmp_path / "out").iterdir()] == [before]


def test_takes_parameters(archive):
    assert rows(archive, "SELECT run FROM config WHERE key = ? AND number > ?", parameters=("lr", 0.15)) == [
        ("b",)
    ]
    both = (
        "CREATE TABLE t AS SELECT $run AS run; SELECT line FROM records JOIN t USING (run) WHERE rank = $rank"
    )
    assert rows(archive, both, parameters={"run": "b", "rank": 3}) == [(2,)]


def test_joins_the_callers_tables(archive):
    pandas = pytest.importorskip("pandas")
    tables = {
        "owners": pa.table({"run": ["b"], "team": [7]}),
        "my teams": pandas.DataFrame({"team": [7], "name": ["x"]}),
    }
    query = 'SELECT run, name FROM runs JOIN owners USING (run) JOIN "my teams" USING (team)'
    assert rows(archive, query, tables=tables) == [("b", "x")]


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("SELECT ?, ?", {"parameters": [1]}, "parameter"),
        ("SELECT ?", {}, "parameter"),
        ("SELECT $a", {"parameters": {"b": 1}}, "parameter"),
        ("SELECT ?", {"parameters": [object()]}, "object"),
        ("SELECT ?", {"parameters": "a"}, "takes a list"),
        ("SELECT 1", {"parameters": [1]}, "has no"),
        ("SELECT 1", {"tables": {"Runs": pa.table({"a": [1]})}}, "a name other than"),
        ("SELECT 1", {"tables": {"mine": 3}}, "an Arrow table or a DataFrame"),
        ("SELECT 1", {"tables": [pa.table({"a": [1]})]}, "takes a dict"),
    ],
)
def test_refuses_parameters_and_tables_that_do_not_fit(archive, query, options, message):
    with pytest.raises(LogsearchError, match=message):
        archive.sql(query, **options)
