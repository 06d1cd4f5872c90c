import errno
import os
import pickle
import threading

import pytest

from logsearch import Archive, LogsearchError
from logsearch.indexer import indexing
from logsearch.indexer.schedule import runner, tasks
from logsearch.indexer.sources import listing as sources


def test_links_fifos_and_odd_names(site, tmp_path):
    odd = os.fsdecode(b"new\nline \xff!/[x].log")
    for name in ("job/a.log", odd, ".git/HEAD"):
        site.write(name, "text\n")
    site.write("quiet.err", "")
    (tmp_path / "slurm-5.out").write_text("elsewhere\n")
    os.mkfifo(site / "fifo.log")
    os.link(site / "job/a.log", site / "job/hard.log")
    links = {"job/loop": "..", "a.log": "job/a.log", "self": "self", "broken": "nowhere", "data": tmp_path}
    for name, target in {**links, "llama.log": tmp_path / "slurm-5.out"}.items():
        (site / name).symlink_to(target)
    summary = site.index()
    assert (summary.problems, summary.skipped) == ([], {"special": 3, "linked folder": 1})
    assert site.runs() == {
        "job/a": ["job/a.log"],
        "llama": [str(tmp_path / "slurm-5.out")],
        "new\nline \\xff/[x]": [odd],
        "quiet": ["quiet.err"],
    }
    assert site.index("job/hard.log", "job/loop", "a.log").bytes == 0


def test_an_index_inside_the_folder_is_not_indexed(site):
    site.write("a.log", "a\n")
    site.archive = Archive(site / "index")
    site.index()
    assert (site.index().bytes, site.stored()) == (0, [("a.log", b"a\n")])


def test_exclude_reaches_folders_and_members_and_can_be_lifted(site):
    for name in ("a.log", "a.json", "x/cache/b.log"):
        site.write(name, name)
    site.write("p.tar", site.tar({"c.log": b"c", "c.json": b"{}", "cache/d.log": b"d"}))
    assert site.index(exclude=["*.json", "cache/", "*logs*"]).skipped == {"excluded": 4}
    assert [path for path, _ in site.stored()] == ["a.log", "p.tar!/c.log"]
    assert (site.index(exclude=[]).files, len(site.stored())) == (4, 6)


def test_bad_arguments_are_named(site):
    with pytest.raises(LogsearchError, match="no such file"):
        site.index("missing")
    assert not os.path.exists(site.archive.path)
    site.write("a.log", "a\n")
    os.mkfifo(site / "fifo")
    summary = site.index("a.log", "missing", "fifo")
    assert (summary.files, [os.path.basename(path) for path, _ in summary.problems]) == (
        1,
        ["fifo", "missing"],
    )
    for options in ({"run_pattern": "("}, {"run": ""}, {"jobs": 0}, {"engine": "tpu"}):
        with pytest.raises(LogsearchError):
            site.index(**options)


def test_more_files_than_one_statement_or_turn_takes(site):
    texts = {f"job{number:04}.log": b"%d\n" % number for number in range(1100)}
    for name, text in texts.items():
        site.write(name, text)
    assert site.index().files == len(texts)
    site.write("new.log", "new\n")
    summary = site.index()
    assert (summary.files, summary.unchanged) == (1, len(texts))
    assert site.stored() == [*texts.items(), ("new.log", b"new\n")]
    assert all(names == [f"{run}.log"] for run, names in site.runs().items())


def test_a_lane_that_waits_for_storage_holds_up_no_other(site, monkeypatch):
    site.write("a.log", "a\n")
    site.write("b.log", "b\n")
    monkeypatch.setattr(tasks, "_turn", threading.Lock())
    with tasks._turn:
        assert site.index().files == 2


def test_an_unreadable_file_is_named_and_tried_again(site, monkeypatch):
    def refuse(source, same_stamp):
        if source.path.endswith("b.log"):
            raise OSError(errno.EACCES, "Permission denied")
        return original(source, same_stamp)

    original = sources._open_local
    site.write("a.log", "a\n")
    site.write("b.log", "b\n")
    with monkeypatch.context() as patch:
        patch.setattr(sources, "_open_local", refuse)
        assert site.index().problems == [(str(site / "b.log"), "Permission denied")]
    assert (site.index().problems, len(site.stored())) == ([], 2)


@pytest.mark.parametrize("step", ["survey_sources", "plan_tasks"])
def test_files_that_rotate_or_vanish_while_we_work(site, monkeypatch, step):
    def late(*arguments):
        if (site / "temporary.log").exists():
            (site / "temporary.log").unlink()
            (site / "job.log").rename(site / "job.log.1")
            site.write("job.log", site.lines("second", 99))
        return original(*arguments)

    site.write("job.log", site.lines("first", 5))
    site.index()
    site.append("job.log", site.lines("first", 5, 5))
    site.write("temporary.log", "gone\n")
    original = getattr(indexing, step)
    monkeypatch.setattr(indexing, step, late)
    assert site.index().problems == []
    assert site.stored() == [("job.log", site.lines("second", 99)), ("job.log.1", site.lines("first", 10))]


def test_tasks_and_results_can_travel_and_arrive_in_any_order(site, tiny, monkeypatch):
    def backwards(self, tasks, quiet=False):
        counts.append(len(tasks))
        for task in reversed(tasks):
            yield from pickle.loads(pickle.dumps(list(original(self, [pickle.loads(pickle.dumps(task))]))))

    original, counts = runner.LocalRunner.run, []
    monkeypatch.setattr(runner.LocalRunner, "run", backwards)
    text = site.lines("big", 2000)
    site.write("p.tar", site.tar({"a.log": text[:20_000]}))
    for size in (25_001, len(text)):
        site.write("big.log", text[:size])
        site.index()
        assert site.stored() == [("big.log", text[:size]), ("p.tar!/a.log", text[:20_000])]
    assert counts[0] >= 5
    site.archive.reindex(engine="cpu")
    assert site.stored()[0] == ("big.log", text)
