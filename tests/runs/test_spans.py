"""A large run is derived in spans. That changes no answer, and a run that grew costs only its new spans."""

import shutil

import pytest

from logsearch.indexer.build import builder
from logsearch.runs import spans
from logsearch.runs.cache import workers
from logsearch.runs.cache.facts import Fact
from tests.reports.logs import NAN, OOM, STARTED, steps, timeout, traceback

TABLE = "epoch,step,loss,lr\n" + "".join(f"1,{n},{5 / n:.4f},0.1\n" for n in range(1, 900))
STANZAS = "".join(f"step {n} results:\n  loss: {7 / n:.4f}\n  acc: 0.{n + 100}\n" for n in range(1, 300))
LOGS = {
    "job/rank0.log": STARTED + steps(1, 400, "[rank0]: ") + timeout(0) + STARTED + steps(1, 40) + NAN,
    "job/rank1.log": steps(1, 300, "[rank1]: ") + traceback(OOM, "[rank1]: ") * 40,
    "table.log": TABLE,
    "stanzas.log": STANZAS,
}


def answers(archive):
    tables = archive.why(), archive.metrics("*"), archive.metrics(), archive.show("*"), archive.ranks()
    counts = archive.count(where="loss<0.5"), archive.count(rank=1), archive.count(step="20-30")
    return [repr(table.to_pylist()) for table in tables], counts


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(200, 400, 1 << 20, 512))


@pytest.mark.parametrize("size", [600, 3000])
def test_spans_change_no_answer(archive_of, monkeypatch, size):
    monkeypatch.setattr(workers, "WORTH_A_PROCESS", 1e9)  # which would not know of the patch
    expected = answers(archive := archive_of(LOGS))
    shutil.rmtree(f"{archive.path}/facts")
    monkeypatch.setattr(spans, "SPAN", size)
    assert answers(archive) == expected == answers(archive)


def test_a_run_that_grew_costs_its_last_spans(tmp_path, index_of, monkeypatch):
    monkeypatch.setattr(workers, "WORTH_A_PROCESS", 1e9)
    monkeypatch.setattr(spans, "SPAN", 1000)
    read, derive = [], Fact.derive

    def spy(fact, data, *given):
        read.extend(each.number for each in given if isinstance(each, spans.Span))
        return derive(fact, data, *given)

    monkeypatch.setattr(Fact, "derive", spy)
    (log := tmp_path / "a.log").write_text(steps(1, 800))
    archive = index_of(log)
    assert (archive.metrics("loss").num_rows, archive.why()["outcome"].to_pylist()) == (800, ["unknown"])
    count = len(set(read))
    read.clear()
    log.write_text(steps(1, 810) + traceback(OOM))
    archive.index(log)
    assert (archive.metrics("loss").num_rows, archive.why()["outcome"].to_pylist()) == (810, ["failed"])
    assert count > 10 and min(read) >= count - 2
