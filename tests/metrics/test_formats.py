import pytest

from logsearch import extract
from tests.metrics.formats import FORMATS


def expected(record):
    parts = FORMATS[record]
    step = int(parts[0][1]) if parts and parts[0][0] == "step" else None
    return [
        (name, repr(float(value)), [*unit, None][0], step) for name, value, *unit in parts[step is not None :]
    ]


def points(table):
    return [(row["name"], repr(row["value"]), row["unit"], row["step"]) for row in table.to_pylist()]


@pytest.mark.parametrize("record", FORMATS, ids=lambda record: record[:40])
def test_a_documented_example(record):
    assert points(extract([record]).metrics) == expected(record)


@pytest.mark.parametrize(
    "prefix", [" 3: ", "[default1]:", "[1,9]<stdout>:", "\x1b[36m(Worker pid=412)\x1b[0m "]
)
def test_a_launchers_prefix_changes_no_point(prefix):
    for record in FORMATS:
        assert points(extract([prefix + record]).metrics) == expected(record), record


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n"])
def test_an_index_gives_the_same_with_any_line_end(archive_of, end):
    records = [record for record in FORMATS if "%|" not in record]
    found = points(archive_of({"a.log": end.join(records)}).metrics("*"))
    wanted = [point for record in records for point in expected(record)]
    for (name, *value, step), (own_name, *own_value, own_step) in zip(found, wanted, strict=True):
        assert name in (own_name, f"val/{own_name}", f"test/{own_name}") and value == own_value
        assert own_step in (None, step)


def test_every_cut_of_a_record_is_harmless(archive_of):
    cuts = [record[:size] for record in FORMATS for size in range(1, len(record))]
    archive = archive_of({"a.log": "\n".join([*cuts, "step: 123456 final_loss: 0.5"])})
    assert archive.count("*") == 1 + sum(bool(cut.strip()) for cut in cuts)
    assert points(archive.metrics("final_loss")) == [("final_loss", "0.5", None, 123456)]


def test_an_unknown_name_counts_once_it_varies(archive_of):
    lines = [f"wobble: {1 / n:.2f}\nknob: 0.5\n" for n in range(2, 7)]
    assert archive_of({"a.log": "".join(lines)}).metrics()["name"].to_pylist() == ["wobble"]
    assert not archive_of({"a.log": "".join(lines[1:])}).metrics()


def test_a_name_may_be_typed_as_it_was_printed(archive_of):
    archive = archive_of({"a.log": "iteration 1/9 | lm loss: 2.5 |\n"})
    assert archive.metrics("lm loss")["name"].to_pylist() == ["lm_loss"]
    assert archive.count(where="lm loss>2") == 1
