"""A segment's tantivy index: a document for each word set, and one for each stretch with its other distinct words."""

import contextlib
import errno
import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import tantivy

from logsearch.errors import DamagedIndexError
from logsearch.kernels.text.layout import MOST_SETS
from logsearch.store.needs import ANYTHING, Need
from logsearch.store.segment import Segment

HEAP_PER_THREAD = 32 << 20
_BURST = 256 << 10
"""Characters of words that tantivy gets at once. Woken for each stretch, it would find its tables out of the cache.

With more, a small segment's words would all wait for its end.
"""


_FIRST_STRETCH = MOST_SETS
"""A word set's document has its number. In a segment with word sets, the stretches' numbers start here."""


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="basic")
    builder.add_unsigned_field("block", fast=True)  # the set's or the stretch's number
    return builder.build()


SCHEMA = _schema()


@lru_cache(maxsize=2048)
def _compiled(need: Need) -> tantivy.Query:
    """For a need of words and regexes."""
    if need == ANYTHING:
        return tantivy.Query.all_query()
    if need.kind == "word":
        return tantivy.Query.term_query(SCHEMA, "words", need.text, "basic")
    if need.kind == "regex":
        return tantivy.Query.regex_query(SCHEMA, "words", need.text)
    occur = {"all": tantivy.Occur.Must, "any": tantivy.Occur.Should, "not": tantivy.Occur.MustNot}[need.kind]
    every = [(tantivy.Occur.Must, _compiled(ANYTHING))] * (need.kind == "not")
    return tantivy.Query.boolean_query(every + [(occur, _compiled(part)) for part in need.parts])


@contextlib.contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    """tantivy reports every failure, a full disk included, as a ValueError."""
    try:
        yield
    except ValueError as error:
        if code := re.search(r"os error (\d+)|code: (\d+)", str(error)):
            raise OSError(number := int(code[1] or code[2]), os.strerror(number), path) from None
        if os.path.isdir(path) and not os.statvfs(path).f_bavail:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path) from None
        raise OSError(f"cannot write {path}: {error}") from None


def _documents(first: int, texts: Sequence[str]) -> list[str]:
    """Numbered from `first`. JSON is the quickest way in, and words have nothing that it would escape."""
    return [f'{{"words":"{words}","block":{number}}}' for number, words in enumerate(texts, first)]


class WordIndexWriter:
    def __init__(self, path: str, threads: int) -> None:
        self._path = path
        self._due_sets, self._due_stretches = list[str](), list[str]()
        self._due_size = self._sets = 0
        os.mkdir(path)
        with _as_os_error(path):
            index = tantivy.Index(SCHEMA, path)
            index.config_reader("manual")
            self._writer = index.writer(HEAP_PER_THREAD * threads, threads)

    def add_sets(self, sets: Sequence[str]) -> None:
        """Takes all the segment's sets so far, and adds those that are new."""
        new = sets[self._sets :]
        self._due_sets += _documents(self._sets, new)
        self._due_size += sum(map(len, new))
        self._sets += len(new)

    def add_stretch(self, stretch: int, words: str) -> None:
        self._due_stretches += _documents(_FIRST_STRETCH + stretch, [words])
        self._due_size += len(words)
        if self._due_size >= _BURST:
            self.hand_over()

    def hand_over(self) -> None:
        """Gives tantivy the documents so far. The long ones go first, or it would sleep and wake between the short."""
        with _as_os_error(self._path):
            for document in self._due_stretches + self._due_sets:
                self._writer.add_json(document)
        self._due_sets, self._due_stretches, self._due_size = [], [], 0

    def finish(self) -> list[str]:
        """Completes the index and returns the names of its files."""
        self.hand_over()
        with _as_os_error(self._path):
            self._writer.commit()
            self._writer.wait_merging_threads()
        mode = os.stat(self._path).st_mode & 0o666  # tantivy ignores the umask for its JSON files
        for name in os.listdir(self._path):
            if name.startswith(".") and name != ".tantivy-meta.lock":
                os.unlink(f"{self._path}/{name}")
            else:
                os.chmod(f"{self._path}/{name}", mode)
        return sorted(name for name in os.listdir(self._path) if not name.startswith("."))

    def abandon(self) -> None:
        with contextlib.suppress(ValueError, RuntimeError):
            self._writer.rollback()
            self._writer.wait_merging_threads()


def check_words(segment: Segment, thorough: bool) -> None:
    """Raises if the word index is damaged, since tantivy would quietly find less.

    Unless `thorough`, a file that still has the size and time it was written with is trusted.
    """
    for name, (size, _, mtime) in segment.info.manifest.items():
        if not name.startswith("words/"):
            continue
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(f"{segment.path}/{name}")
            if (not thorough and (status.st_size, status.st_mtime_ns) == (size, mtime)) or segment.intact(
                name
            ):
                continue
        raise segment.damaged(name)


def _searcher(path: str) -> tantivy.Searcher:
    try:
        return tantivy.Index.open(path).searcher()
    except ValueError:
        # tantivy writes a lock file even to read. Without write access it gets a folder of links instead.
        import tempfile

        with tempfile.TemporaryDirectory() as links:
            for name in os.listdir(path):
                if not name.startswith("."):
                    os.symlink(os.path.abspath(f"{path}/{name}"), f"{links}/{name}")
            try:
                return tantivy.Index.open(links).searcher()
            except ValueError as error:
                raise DamagedIndexError(
                    f"cannot open {path} ({error}); `logsearch repair` mends it"
                ) from None


class Documents(NamedTuple):
    """A record may have what was asked for only if it has one of these word sets, or lies in one of these stretches."""

    sets: set[int]
    stretches: set[int]


def search(segment: Segment, need: Need, thorough: bool) -> Documents:
    """Those that satisfy a need of words and regexes by themselves. `thorough` is as in `check_words`."""
    if segment.searcher is None:
        check_words(segment, thorough)
        segment.searcher = _searcher(f"{segment.path}/words")
    found = segment.searcher.search(
        _compiled(need),
        segment.searcher.num_docs,
        count=False,
        order_by_field="block",
        order=tantivy.Order.Asc,
    )
    numbers, first = [number for number, _ in found.hits], _FIRST_STRETCH * segment.info.has_sets
    sets = bisect_left(numbers, first)
    return Documents(set(numbers[:sets]), {number - first for number in numbers[sets:]})
