"""A look may fall between any two steps of a rotation or a move. In the end each line is stored once."""

import gzip
import os
import random
import shutil
import tarfile
from collections import Counter

import pytest

from logsearch.indexer.indexing import Indexing


class Steps:
    """Each operation yields after every step that another process could see."""

    def __init__(self, site, seed):
        self.site, self.random, self.count = site, random.Random(seed), 0
        self.folder, self.written = "", set()
        self.append(60)

    @property
    def log(self):
        return self.site / f"{self.folder}a.log"

    def append(self, count):
        lines = [f"line {self.count + n} of the log, with some words to fill it" for n in range(count)]
        self.count += count
        self.written.update(lines)
        self.site.append(f"{self.folder}a.log", "".join(f"{line}\n" for line in lines))

    def grow(self):
        yield self.append(self.random.randint(1, 40))

    def _copy(self, to, pack=bytes, source=None):
        data = pack((source or self.log).read_bytes())
        if pack is bytes:
            yield to.write_bytes(data[: self.random.randrange(len(data))])
        yield to.write_bytes(data)

    def _make_room(self):
        older = sorted(self.log.parent.glob("a.log.*"), key=lambda path: -int(path.name.split(".")[2]))
        for path in older:
            parts = path.name.split(".")
            yield path.rename(path.with_name(".".join(["a.log", str(int(parts[2]) + 1), *parts[3:]])))

    def copytruncate(self):
        yield from self._make_room()
        yield from self._copy(self.log.with_name("a.log.1"))
        yield os.truncate(self.log, 0)
        yield self.append(40)

    def rename(self):
        yield from self._make_room()
        if self.random.random() < 0.5:
            text, self.count = self.log.read_text().splitlines(keepends=True), self.count + 1
            self.site.index()
            text[len(text) // 2] = f"line {self.count - 1} was edited\n"
            self.written.add(text[len(text) // 2].strip())
            self.log.write_text("".join(text))
        yield self.log.rename(self.log.with_name("a.log.1"))
        yield self.append(40)

    def compress(self):
        if (plain := self.log.with_name("a.log.1")).exists():
            yield from self._copy(self.log.with_name("a.log.1.gz"), gzip.compress, plain)
            yield plain.unlink()

    def move(self):
        (new := self.site / f"moved{self.count}" / "a.log").parent.mkdir()
        yield self.append(3)
        yield from self._copy(new)
        yield shutil.copystat(self.log, new)
        old, self.folder = self.log, f"{new.parent.name}/"
        yield old.unlink()

    def found(self):
        return Counter(hit.text for hit in self.site.archive.search("line", fields=False))


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOGSEARCH_HISTORIES", 6))))
def test_a_look_at_any_state_doubles_nothing_for_good(site, seed):
    steps, chance = Steps(site, seed), 1 if seed % 2 else 0.5
    site.index()
    for name in steps.random.choices(["grow", "copytruncate", "rename", "compress", "move"], k=7):
        print(name)
        for _ in getattr(steps, name)():
            if steps.random.random() < chance:
                print(" look", site.index(appended=seed % 3 == 0).problems)
        site.index()
        assert steps.found() == Counter(steps.written)
    assert site.archive.verify() == [] and site.files()


def test_relaunches_that_print_the_same_are_all_kept(site):
    text = site.lines("a", 100)
    site.write("a.log", text)
    site.write("old/train.log", text[:2000])
    site.index()
    (site / "a.log").rename(site / "a.log.1")
    (site / "old/train.log").unlink()
    os.utime(site / "a.log.1", (1e9, 1e9))
    site.write("a.log", text + b"more\n")
    site.index()
    site.write("a.log", "a third launch\n")
    site.index()
    assert site.archive.count("step 7 loss") == 3


def test_repair_removes_what_earlier_looks_doubled(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Indexing, "_remove_doubles", lambda self: None)
        for name in "a.log", "b.log", "c.log":
            site.write(name, site.lines(name, 100))
        site.index()
        shutil.copy(site / "a.log", site / "a.log.1")
        site.write("b.log.gz", gzip.compress(site.lines("b.log", 100).replace(b"step 50 ", b"STEP 50 ")))
        site.write("done/c.log", site.lines("c.log", 110))
        site.index()
        site.write("a.log", "new\n")
        (site / "b.log").unlink()
        (site / "c.log").unlink()
        site.index()
    assert site.archive.count("loss") == 610
    site.archive.repair()
    assert site.archive.count("loss") == 311 and site.index().files == 0
    site.archive.rm("*")
    assert not site.holds(b"loss")


@pytest.mark.parametrize("appended", [False, True])
def test_an_edit_in_a_file_that_grew_is_found_once_it_stops(site, tiny, appended):
    site.write("a.log", text := site.lines("a", 4000))
    site.index()
    with open(site / "a.log", "r+b") as file:
        file.seek(text.index(b"a step 203 "))
        file.write(b"X")
    site.append("a.log", "more\n")
    assert site.index(appended=appended).recheck_at
    if appended:  # which waits until it has been still for a while
        assert site.index(appended=True).recheck_at and site.archive.count("X") == 0
        os.utime(site / "a.log", (1e9, 1e9))
    assert site.index(appended=appended).recheck_at is None
    assert (site.archive.count("X"), site.archive.count("loss")) == (1, 4001)


def test_a_tar_that_was_updated_holds_each_line_once(site):
    text = site.lines("a", 300)
    for size in 100, 200, 300:
        with tarfile.open(site / "t.tar", "a") as tar:
            site.write("a.tmp", b"".join(text.splitlines(True)[:size]))
            tar.add(site / "a.tmp", "a.log")
        if size > 100:
            site.index(exclude=["*.tmp"])
            assert (site.archive.count("loss"), len(site.stored())) == (size, 1)
