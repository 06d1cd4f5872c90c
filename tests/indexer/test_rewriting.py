"""Compaction, `reindex` and `rm`."""

import shutil
from pathlib import Path
from unittest import mock

import pytest

from logsearch import LogsearchError
from logsearch.indexer import rewriting
from logsearch.indexer.build import builder, rules
from logsearch.indexer.schedule import planner, runner
from logsearch.store.writer import Writer


def three_segments(site):
    for name in "abc":
        site.write(f"{name}.log", site.lines(name, 60))
        site.index()


def test_small_updates_leave_few_segments_and_blocks(site):
    for update in range(30):
        site.append("job.log", site.lines("a", 1, update))
        site.index()
        assert len(site.segments()) < 4
    with site.archive.reader() as snapshot:
        assert sum(piece.blocks for piece in snapshot.pieces(*snapshot.files())) < 4
    assert (site.stored(), site.leftovers()) == ([("job.log", site.lines("a", 30))], set())


def test_segments_full_of_small_files_are_not_merged_as_soon_as_they_are_made(site, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.SIZES._replace(segment=128 << 10))
    monkeypatch.setattr(rewriting, "rewrite", rewrite := mock.Mock(return_value=["merged"]))
    for number in range(400):
        site.write(f"slurm-{1000 + number}.out", f"job {number}\n")
    site.index()
    assert len(site.segments()) >= rewriting.FAN_IN and not rewrite.called


def test_what_many_workers_make_of_small_files_is_not_merged_by_one(site, monkeypatch):
    monkeypatch.setattr(runner.LocalRunner, "lanes", lambda self: 16)
    monkeypatch.setattr(rewriting, "rewrite", rewrite := mock.Mock(return_value=["merged"]))
    for number in range(rewriting.FAN_IN * planner._LEAST_FILES):
        site.write(f"slurm-{100_001 + number}.out", "done\n")
    site.index()
    assert len(site.segments()) == rewriting.FAN_IN and not rewrite.called


def test_the_step_is_carried_into_a_tail(site, tiny):
    bar = "\rTraining:  {0}%|#   | {0}/100 [00:07<01:33,  1.00it/s]"
    text = "".join(f"{bar.format(step)}\n{'wait ' * 30}\n{{'loss': 0.{step}25}}\n" for step in (7, 8, 9))
    for end in (text.index("wait"), text.index("25}"), text.index("8/100") + 3, text.rindex("{"), len(text)):
        site.write("job.log", text[:end])
        site.index()
    points = site.archive.metrics("loss").to_pylist()
    assert [(point["step"], point["value"]) for point in points] == [(7, 0.725), (8, 0.825), (9, 0.925)]


def test_reindex_needs_no_source_and_can_keep_to_a_run(site, tiny):
    three_segments(site)
    stored, answers, first = site.stored(), site.answers(), site.segments()
    shutil.rmtree(site.logs)
    assert site.archive.reindex(run="b", engine="cpu")[:3] == (1, len(stored[1][1]), 60)
    assert len(first & (second := site.segments())) == 2
    assert site.archive.reindex(engine="cpu").files == 3
    assert not second & site.segments()
    assert (site.stored(), site.answers(), site.leftovers()) == (stored, answers, set())


def test_an_interrupted_reindex_goes_on_where_it_stopped(site, tiny, monkeypatch):
    def two_only(self, tasks, quiet=False):
        yield from original(self, tasks[:2], quiet)
        raise KeyboardInterrupt

    three_segments(site)
    original = runner.LocalRunner.run
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "commit_is_due", lambda self: True)
        patch.setattr(runner.LocalRunner, "run", two_only)
        site.archive.reindex(engine="cpu")
    assert [site.archive.reindex(engine="cpu").files for _ in range(2)] == [1, 3]


def test_text_that_other_extractors_read_is_reported_until_it_is_reindexed(site, monkeypatch):
    site.write("old.log", "old\n")
    with monkeypatch.context() as patch:
        patch.setattr(rules, "source_digest", lambda: b"earlier")
        assert site.index().stale_bytes == 0
    assert site.index().stale_bytes == 4
    site.write("new.log", "newer\n")
    assert site.index().stale_bytes == 4
    with pytest.warns(UserWarning, match="reindex --stale"):
        site.archive.verify()
    summary = site.archive.reindex(stale=True, engine="cpu")
    assert (summary.bytes, summary.stale_bytes) == (4, 0)


def test_rm_leaves_no_trace_and_frees_the_space(site):
    site.write("kept.log", "kept\n")
    site.write("private.log", site.lines("token", 9000) + b"half-written")
    site.index()
    site.append("private.log", " line\n")
    before = site.index().index_bytes
    assert site.archive.rm("priv*", dry_run=True) == ["private"] and len(site.runs()) == 2
    assert site.archive.rm("priv*") == ["private"]
    files = [path.read_bytes() for path in Path(site.archive.path).rglob("*") if path.is_file()]
    assert sum(map(len, files)) < before - 8_000 and not any(b"private" in data for data in files)
    assert not site.holds(b"half-written") and site.stored() == [("kept.log", b"kept\n")]
    assert site.index(force=True).files == 1


@pytest.mark.parametrize("run", [None, "", ["a", "nowhere"]])
def test_rm_removes_nothing_unless_every_name_is_good(site, run):
    site.write("a.log", "a\n")
    site.index()
    with pytest.raises(LogsearchError):
        site.archive.rm(run)
    assert list(site.runs()) == ["a"]
