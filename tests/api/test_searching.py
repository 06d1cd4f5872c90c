from datetime import date

import pyarrow as pa
import pytest

from logsearch import Archive, LogsearchError

LOG = "2025-06-01 10:00:00 one\nn1.cluster:7:8 [0] NCCL INFO two\nn10:7:8 [1] NCCL INFO three\n"


@pytest.fixture
def archive(archive_of):
    return archive_of({"a.log": LOG})


@pytest.mark.parametrize(
    "options, lines",
    [
        ({"host": "n1"}, [2]),
        ({"host": ["N1", "n?0"]}, [2, 3]),
        ({"host": "["}, []),
        ({"until": date(2025, 6, 1)}, [1, 2, 3]),
        ({"since": date(2025, 6, 2)}, []),
    ],
)
def test_filters_take_what_python_offers(archive, options, lines):
    assert [hit.line for hit in archive.search(**options)] == lines


def test_tables_have_their_types_even_when_empty(archive):
    types = [pa.string(), pa.int64(), pa.int64()]
    assert archive.count_by("host,rank", "absent").schema.types == types
    assert archive.missing("rank", "*").schema.types == types[:2]
    assert archive.count_by(["device"], "NCCL").to_pydict() == {"device": [0, 1], "count": [1, 1]}


def test_a_mistake_raises_at_the_call(archive):
    with pytest.raises(LogsearchError, match="no indexed file"):
        archive.cat("b.log")
    for name in "before", "after", "limit":
        with pytest.raises(LogsearchError, match="cannot be negative"):
            archive.search("two", **{name: -1})


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Archive("~/index").path == str(tmp_path / "index")
