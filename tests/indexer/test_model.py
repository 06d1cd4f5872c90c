"""Random histories of a log folder and its index, beside a plain model of what the index must hold."""

import gzip
import os
import random
import shutil
from dataclasses import dataclass

import pytest

from logsearch.indexer import rewriting
from logsearch.indexer.schedule.runner import LocalRunner
from logsearch.store.writer import open_writer

BANNERS = [b"", b"welcome\n", b"".join(b"module %d loaded\n" % number for number in range(80))]


@dataclass
class Log:
    job: str
    text: bytes
    path: str | None  # None once it is gone from the disk
    age: int = 0
    stored: bytes = b""


class History:
    def __init__(self, site, seed):
        self.site, self.random, self.logs, self.counter = site, random.Random(seed), [], 0
        self.banner = BANNERS[seed % len(BANNERS)]

    def _text(self):
        self.counter += 1
        ends = self.random.choices(
            [b"\n", b"\r\n", b"\r", b"\n\n"], [8, 1, 1, 1], k=self.random.randint(1, 25)
        )
        text = b"".join(b"piece%d step %d loss 0.5%b" % (self.counter, *end) for end in enumerate(ends))
        return text[: len(text) - self.random.choice([0, 0, 1, 6])]

    def _on_disk(self, job):
        return sorted((log for log in self.logs if log.job == job and log.path), key=lambda log: -log.age)

    def _live(self, job):
        return next((log for log in self._on_disk(job) if log.path == f"{job}.log"), None)

    def append(self, job):
        if log := self._live(job):
            self.site.append(log.path, text := self._text())
            log.text += text
        elif all(log.age for log in self._on_disk(job)):
            self.logs.append(log := Log(job, self.banner + self._text(), f"{job}.log"))
            self.site.write(log.path, log.text)

    def overwrite(self, job):
        if log := self._live(job):
            log.path = None
            self.append(job)

    def rotate(self, job):
        for log in self._on_disk(job):
            log.age += 1
            old, log.path = log.path, f"{job}.log.{log.age}" + ".gz" * log.path.endswith(".gz")
            copying = old == f"{job}.log" and self.random.random() < 0.5
            (shutil.copy if copying else os.rename)(self.site / old, self.site / log.path)
        self.append(job)

    def compress(self, job):
        if plain := [log for log in self._on_disk(job) if not log.path.endswith(".gz")]:
            log = self.random.choice(plain)
            self.site.write(f"{log.path}.gz", gzip.compress(log.text))
            (self.site / log.path).unlink()
            log.path += ".gz"

    def delete(self, job):
        if found := self._on_disk(job):
            log = self.random.choice(found)
            (self.site / log.path).unlink()
            log.path = None

    def index(self, _):
        new = sum(len(log.text) - len(log.stored) for log in self.logs if log.path)
        summary = self.site.index(force=True)
        for log in self.logs:
            log.stored = log.text if log.path else log.stored
        assert (summary.problems, summary.bytes) == ([], new)
        assert {(log.path, log.text) for log in self.logs if log.path} <= set(self.site.stored())
        self.check()

    def remove(self, job):
        if any(log.stored for log in self.logs if log.job == job):
            assert self.site.archive.rm(job) == [job]
            for log in self.logs:
                log.stored = b"" if log.job == job else log.stored
            assert not any(
                self.site.holds(log.text[len(self.banner) :][:10]) for log in self.logs if log.job == job
            )
            self.check()

    def compact(self, _):
        runner = LocalRunner(self.site.archive.path, "cpu", 1, print, None)
        with pytest.MonkeyPatch.context() as patch, open_writer(self.site.archive.path, print) as writer:
            patch.setattr(rewriting, "FAN_IN", 2)
            assert rewriting.compact(writer, runner) == []
            writer.commit()
        runner.close()
        self.check()

    def reindex(self, _):
        assert self.site.archive.reindex(engine="cpu").problems == []
        self.check()

    def check(self):
        stored = sorted((log.job, log.stored) for log in self.logs if log.stored)
        assert sorted((file.run.name, text) for file, text in self.site.files()) == stored
        expected = [
            (job, number, record.decode())
            for job, text in stored
            for number, line in enumerate(text.split(b"\n"), 1)
            for record in line.split(b"\r")
            if b" step " in record
        ]
        hits = self.site.archive.search("step", fields=False)
        assert sorted((hit.run, hit.line, hit.text) for hit in hits) == sorted(expected)
        assert self.site.leftovers() == set()


WEIGHTS = dict(
    append=10, rotate=3, compress=2, overwrite=1, delete=1, index=6, remove=1, compact=1, reindex=0.5
)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOGSEARCH_HISTORIES", 6))))
def test_the_index_agrees_with_the_model(site, tiny, seed):
    history = History(site, seed)
    history.index(None)
    for name in history.random.choices([*WEIGHTS], [*WEIGHTS.values()], k=60):
        print(name, job := history.random.choice(["one", "two"]))
        getattr(history, name)(job)
    history.index(None)
    assert site.archive.verify() == []
