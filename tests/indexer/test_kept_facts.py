"""Kept facts equal fresh ones after any history of the index, and hold no text that it has lost."""

import contextlib
import os
import random
import re
import shutil
import stat
import threading
from pathlib import Path

import pyarrow as pa
import pytest
import zstandard

from logsearch import Archive
from logsearch.queries.runs import sorted_names
from logsearch.reports.definitions import WHY
from logsearch.runs import reader, spans
from logsearch.runs.cache import cache as caching
from logsearch.runs.cache import files, keys, workers
from logsearch.runs.cache.facts import Fact
from tests.reports.logs import DONE, OOM, STARTED, steps, timeout, traceback

pytestmark = pytest.mark.filterwarnings("ignore:no run has")

QUESTIONS = {
    "why": Archive.why,
    "ranks": Archive.ranks,
    "nccl": Archive.nccl,
    "config": Archive.config,
    "patterns": Archive.patterns,
    "metrics": Archive.metrics,
    "points": lambda archive: archive.metrics("loss"),
    "counts": lambda archive: pa.table({"n": [archive.count(where="loss<2"), archive.count(rank=1)]}),
    "show": lambda archive: archive.show("*"),
    "runs": lambda archive: archive.runs(columns="outcome,duration,loss", varying=True),
    "failures": lambda archive: archive.why(by="message"),
    "names": lambda archive: pa.table({"run": sorted_names(archive, None, where="lr<0.5", sort="loss")}),
    "records": lambda archive: archive.records(["NCCL", "loss"]),
}
OWN_FORMAT = '[[message]]\ncause = "{cause}"\nrole = "crash"\nfind = "gave way"\n'


class Killed(BaseException):
    pass


def answers(archive, names=QUESTIONS):
    return {name: repr(QUESTIONS[name](archive).to_pylist()) for name in names}  # as text, NaN equals NaN


def unpacked(data):
    """The contents of all the zstd frames in some bytes, and of those within them."""
    for found in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with contextlib.suppress(zstandard.ZstdError):
            yield (inner := zstandard.ZstdDecompressor().decompressobj().decompress(data[found.start() :]))
            yield from unpacked(inner)


def kept_text(folder):
    """All that can be unpacked from the files of facts there, drafts too."""
    return b"".join(text for path in Path(folder).glob("*") for text in unpacked(path.read_bytes()))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_cache_root", lambda: str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def gathering(monkeypatch):
    monkeypatch.setattr(caching, "MANY", 1)


@pytest.fixture
def worked(monkeypatch):
    """The names of the runs for which any fact is worked out."""
    names, derive = set(), Fact.derive
    monkeypatch.setattr(Fact, "derive", lambda *given: names.add(given[1].run.name) or derive(*given))
    return names


class History:
    def __init__(self, site, seed, scratch):
        self.site, self.random, self.scratch = site, random.Random(seed), scratch
        self.facts = Path(site.archive.path, "facts")
        site.write("always.log", STARTED)
        site.index()

    def grow(self, job):
        draw = self.random.randrange
        texts = [
            f"Namespace(lr=0.{draw(9)}, owner='{job}secret')\n" + STARTED,
            steps(1, draw(2, 30), f"[rank{draw(4)}]: "),
            "".join(timeout(rank) for rank in range(draw(1, 4))),
            traceback(self.random.choice([OOM, f"ValueError: {job}secret"])),
            f"{job}secret gave way\n",
            DONE,
        ]
        self.site.append(f"{job}/{self.random.choice(['rank0', 'rank1'])}.log", self.random.choice(texts))
        self.site.index(facts=self.random.random() < 0.2)

    def overwrite(self, job):
        self.site.write(f"{job}/rank0.log", f"seed: {self.random.random()}\n{steps(1, 3)}")
        self.site.index()

    def regroup(self, job):
        if (self.site / job).exists():
            self.site.index(job, run=self.random.choice(["one", "two", "other"]))

    def remove(self, job):
        runs = {file.run.name for file, _ in self.site.files() if file.path.startswith(job)}
        if runs:
            shutil.rmtree(self.site / job, ignore_errors=True)
            self.site.archive.rm(sorted(runs))
            assert f"{job}secret".encode() not in kept_text(self.facts)

    def reindex(self, _):
        (path := self.scratch / "own.toml").write_text(OWN_FORMAT.format(cause=self.random.choice("ab")))
        self.site.archive.reindex(engine="cpu", formats=path)

    def ask(self, _):
        answers(self.site.archive, self.random.sample(sorted(QUESTIONS), 3))

    def kill(self, job):
        """As by SIGKILL: at some rename, with nothing cleared up."""
        left, replace = iter(range(self.random.randrange(3))), os.replace

        def dying(*paths):
            if next(left, None) is None:
                patch.setattr(files, "_delete", lambda path: None)
                raise Killed
            replace(*paths)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "replace", dying)
            try:
                self.random.choice([self.ask, self.ask, self.grow, self.remove])(job)
            except Killed:
                pass

    def damage(self, _):
        for path in sorted(self.facts.glob("*"))[: self.random.randrange(4)]:
            data = bytearray(path.read_bytes())
            data[self.random.randrange(len(data))] ^= 1
            path.write_bytes(self.random.choice([data, data[: len(data) // 2 + 1]]))
        self.check()
        for path in self.facts.glob("*~*"):
            path.unlink()

    def check(self, _=None):
        shutil.rmtree(fresh := self.scratch / "fresh", ignore_errors=True)
        shutil.copytree(self.site.archive.path, fresh, ignore=shutil.ignore_patterns("facts"))
        assert answers(self.site.archive) == answers(Archive(fresh))


WEIGHTS = dict(grow=8, ask=5, overwrite=1, regroup=2, remove=1.5, reindex=1, kill=3, damage=0.5, check=1.5)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOGSEARCH_HISTORIES", 3))))
def test_kept_facts_equal_fresh_ones(site, tiny, seed, tmp_path, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(spans, "SPAN", 300)
    history = History(site, seed, tmp_path)
    for name in history.random.choices([*WEIGHTS], [*WEIGHTS.values()], k=30):
        print(name, job := history.random.choice(["one", "two"]))
        getattr(history, name)(job)
    history.check()


@pytest.fixture
def two(site):
    for name in "ab":
        site.write(f"{name}.log", STARTED + steps(1, 9) + traceback(f"ValueError: {name}secret"))
    site.index()
    return site


def test_a_run_that_grew_costs_only_itself(two, worked):
    assert not os.path.exists(f"{two.archive.path}/facts")
    two.index(facts=True)
    worked.clear()
    answers(two.archive, sorted(QUESTIONS.keys() - {"points", "counts"}))
    assert not worked
    answers(two.archive)
    worked.clear()
    two.archive.reindex(engine="cpu")
    answers(two.archive)
    assert not worked
    two.append("b.log", DONE)
    two.index()
    answers(two.archive)
    assert worked == {"b"}


def test_other_rules_work_them_out_again(two, worked, monkeypatch):
    two.index(facts=True)
    worked.clear()
    monkeypatch.setattr(keys, "rules_key", lambda *_: b"12345678")
    two.archive.why()
    assert worked == {"a", "b"}


def test_a_read_only_index_has_them_in_a_private_cache_of_bounded_size(two, cache, worked, monkeypatch):
    Path(two.archive.path, "facts").touch()  # which refuses root too, unlike a folder's mode
    expected = answers(two.archive)
    worked.clear()
    assert (answers(two.archive), worked) == (expected, set())
    [folder] = cache.iterdir()
    assert {stat.S_IMODE(path.stat().st_mode) for path in [cache, *cache.rglob("*")]} == {0o700, 0o600}
    two.archive.rm("a")
    assert b"asecret" not in kept_text(folder) and b"bsecret" in kept_text(folder)
    monkeypatch.setattr(files, "ROOM", 4000)
    for number in range(20):
        two.write(f"more{number}.log", traceback(OOM))
    two.index()
    assert two.archive.why().num_rows == 21
    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 4000


def test_a_reader_of_an_older_state_brings_back_no_removed_text(two):
    with two.archive.reader() as older:
        two.archive.rm("a")
        older.run(older.runs()[0]).fact(WHY.fact)
    assert b"asecret" not in kept_text(f"{two.archive.path}/facts")


def test_what_was_gathered_spares_the_facts_of_unchanged_runs(two, monkeypatch):
    two.index(facts=True)
    read, find = set(), caching.FactCache.find
    spy = lambda cache, label, runs: read.update(run.name for run in runs) or find(cache, label, runs)  # noqa: E731
    monkeypatch.setattr(caching.FactCache, "find", spy)
    assert (two.archive.why(by="cause")["runs"].to_pylist(), read) == ([["a", "b"]], set())
    two.write("c.log", STARTED + DONE)
    two.index()
    assert (sorted_names(two.archive, None, outcome="ok"), read) == (["c"], {"c"})


@pytest.mark.parametrize("removed", [False, True])
def test_gathering_outlasts_a_commit_unless_that_removed_text(two, removed):
    with two.archive.reader() as snapshot:
        two.append("b.log", DONE)
        two.archive.rm("a") if removed else two.index()
        snapshot.cache.gathered(snapshot.runs(), lambda runs: {"a": "agathered"}, "test")
    assert (b"agathered" in kept_text(f"{two.archive.path}/facts")) != removed


def test_other_processes_give_the_same_facts(site, worked, monkeypatch):
    for number in range(12):
        site.write(f"{number}.log", STARTED + steps(1, 9 + number) + traceback(OOM))
    site.index()
    expected, heard = answers(site.archive), []
    shutil.rmtree(f"{site.archive.path}/facts")
    worked.clear()
    monkeypatch.setattr(reader, "BATCH", 1)
    monkeypatch.setattr(workers, "WORTH_A_PROCESS", 1e-6)

    def progress(done, total):
        heard.append((done, total))
        if len(heard) == 5 and not helped.wait(60):
            pytest.fail("no other process answered")

    helped, put = threading.Event(), workers.SimpleQueue.put
    queue = type("Queue", (workers.SimpleQueue,), {"put": lambda *given: (put(*given), helped.set())})
    monkeypatch.setattr(workers, "SimpleQueue", queue)
    site.index(facts=True, jobs=2, progress=progress)
    assert 0 < len(worked) < 12 and heard[-1][0] == heard[-1][1]
    assert answers(site.archive) == expected
