"""A segment's tantivy index: a document for each stretch, holding its distinct words."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Literal, NamedTuple

import tantivy

from logsearch.errors import DamagedIndexError
from logsearch.store.segment import LOST, Segment

HEAP_PER_THREAD = 16 << 20
_BURST = 1 << 20
"""Characters of words that tantivy gets at once. Woken for each stretch, it would find its tables out of the cache."""


class Need(NamedTuple):
    """What a stretch's words must satisfy: a word, a number, a regex over words, or all or any of other needs.

    A "walk" is a regex that has to be tried on every word. Its one part is a cheap need that implies it.
    """

    kind: Literal["word", "number", "regex", "walk", "all", "any"]
    text: str = ""
    parts: tuple["Need", ...] = ()


ANYTHING = Need("all")


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="basic")
    builder.add_unsigned_field("block", fast=True)  # the stretch's number
    return builder.build()


SCHEMA = _schema()


@lru_cache(maxsize=1024)
def _is_plain(need: Need) -> bool:
    """Whether it is only of whole words."""
    return need.kind == "word" or (need.kind in ("any", "all") and all(map(_is_plain, need.parts)))


@lru_cache(maxsize=2048)
def _compiled(need: Need) -> tantivy.Query | None:
    """None if it takes a number, which is not for tantivy to find, or a walk, which may not be worth its cost."""
    if need.kind in ("number", "walk"):
        return None
    if need.kind == "word":
        return tantivy.Query.term_query(SCHEMA, "words", need.text, "basic")
    if need.kind == "regex":
        return tantivy.Query.regex_query(SCHEMA, "words", need.text)
    occur = tantivy.Occur.Must if need.kind == "all" else tantivy.Occur.Should
    parts = [(occur, query) for query in map(_compiled, need.parts) if query is not None]
    return tantivy.Query.boolean_query(parts) if len(parts) == len(need.parts) else None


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


class WordIndexWriter:
    def __init__(self, path: str, threads: int) -> None:
        self._path = path
        self._due: list[tantivy.Document] = []
        self._due_size = 0
        os.mkdir(path)
        with _as_os_error(path):
            index = tantivy.Index(SCHEMA, path)
            index.config_reader("manual")
            self._writer = index.writer(HEAP_PER_THREAD * threads, threads)

    def add(self, stretch: int, words: str) -> None:
        document = tantivy.Document()
        document.add_text("words", words)
        document.add_unsigned("block", stretch)
        self._due.append(document)
        self._due_size += len(words)
        if self._due_size >= _BURST:
            self._hand_over()

    def _hand_over(self) -> None:
        with _as_os_error(self._path):
            for document in self._due:
                self._writer.add_document(document)
        self._due, self._due_size = [], 0

    def finish(self) -> list[str]:
        """Completes the index and returns the names of its files."""
        self._hand_over()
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


def _search(segment: Segment, query: tantivy.Query, thorough: bool) -> list[int]:
    if segment.searcher is None:
        check_words(segment, thorough)
        segment.searcher = _searcher(f"{segment.path}/words")
    found = segment.searcher.search(
        query, len(segment.first_blocks) - 1, count=False, order_by_field="block", order=tantivy.Order.Asc
    )
    return [stretch for stretch, _ in found.hits]


def find_stretches(
    segment: Segment, need: Need, thorough: bool, among: Sequence[int] | None = None
) -> Sequence[int]:
    """Those of these stretches, or of all, that may satisfy the need, in order. `thorough` is as in `check_words`."""
    count = len(segment.first_blocks) - 1
    among = range(count) if among is None else among
    if need == ANYTHING or not among or segment.info.extractors == LOST:
        return among
    if need.kind == "any" and not _is_plain(need):  # words first, which may leave nothing to walk for
        plain = Need("any", parts=tuple(filter(_is_plain, need.parts)))
        left = set(among)
        for part in [plain] * bool(plain.parts) + list(filterfalse(_is_plain, need.parts)):
            left.difference_update(find_stretches(segment, part, thorough, sorted(left)))
        return [each for each in among if each not in left]
    if (query := _compiled(need)) is not None:
        found = _search(segment, query, thorough)
        return found if len(among) == count else sorted(set(found).intersection(among))
    if need.kind == "number":
        return segment.with_number(need.text, among)
    if need.kind == "walk":
        doubtful = len(among) - len(find_stretches(segment, need.parts[0], thorough, among))
        if doubtful <= count * segment.WALK_COST:
            return among
        return find_stretches(segment, Need("regex", need.text), thorough, among)
    words = Need("all", parts=tuple(part for part in need.parts if _compiled(part) is not None))
    for part in words, *(part for part in need.parts if part not in words.parts):
        among = find_stretches(segment, part, thorough, among)
    return among
