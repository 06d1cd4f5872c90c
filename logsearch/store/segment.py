"""What an immutable segment offers, in any format: a folder of stored text and what was derived from it.

A *block* is some whole records of one file. A *stretch* is consecutive blocks that are stored and searched together.
`text` is the archive itself. Every other file can be rebuilt from it.
"""

import errno
import os
import threading
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence, Set
from functools import cached_property
from io import FileIO
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from logsearch.errors import DamagedIndexError, DamagedTextError
from logsearch.lazy_regex import lazy_regex
from logsearch.store.checksum import digest, file_digest
from logsearch.store.recent import Recent
from logsearch.store.word_sets import WordSets

if TYPE_CHECKING:
    from logsearch.kernels.parse.fields import Column
    from logsearch.kernels.parse.grammar import Grammar
    from logsearch.kernels.parse.readings import Readings
    from logsearch.kernels.runtime.native import Memory
    from logsearch.kernels.text.packed import Source

_KEPT_TEXT = 32 << 20
_KEPT_SETS = 3 << 20  # a search takes each segment's once, and fresh pages cost more than unpacking it
SEGMENT = lazy_regex("[0-9a-f]{24}")
_GONE = errno.ENOENT, errno.EIO
LOST = "lost"
"""The `extractors` of a segment that only holds the place of damaged text."""


class SegmentInfo(NamedTuple):
    """A segment's row in the catalog."""

    name: str
    blocks: int
    size: int  # bytes of log text
    extractors: str  # what built the derived parts
    manifest: dict[str, list[int]]  # path in the segment: [size, checksum, mtime in ns]
    earliest: int | None = None  # minutes since 1970 that no stamp is before or after; None in format 1
    latest: int | None = None

    @property
    def has_sets(self) -> bool:
        """False in formats 1 and 2, whose word index has every word of a stretch in its document."""
        return "sets" in self.manifest


class BlockTable(NamedTuple):
    """Running totals before each block, with one more entry for the end, and each block's checksum."""

    start: "array[int]"  # in records; in format 1, in stored bytes
    size: "array[int]"
    newlines: "array[int]"
    digest: "array[int]"


class Stretch(NamedTuple):
    source: "Source"
    records: "array[int]"  # a running total before each block, and after the last
    levels: Callable[[], bytes]  # each record's, counted from 1
    parses: Callable[[], bytes] | None = None


class Unwrapped(NamedTuple):
    """The statements of a stretch's wrapped records."""

    source: "Source"
    owners: memoryview  # each one's record, counted in the stretch


class Columns(Protocol):
    """The fields of some statements, a row for each, and their points."""

    def __getitem__(self, name: str) -> "Column":
        """One of `columns.NAMES`, or of `fields.POINT_COLUMNS`."""

    def has(self, name: str) -> bool:
        """False if no record has this field."""

    def strings(self, name: str) -> list[str]:
        """What a column of text holds indices of."""


class Tables(Columns, Protocol):
    """The columns of all the statements in some blocks. Each CR or LF ends a record."""

    blocks: range
    first_records: "Column"  # of each block, and last their count
    rows_before: "Column"  # each record, and last the count of rows

    def statements(self, grammar: "Callable[[], Grammar]") -> "Readings":
        """The statements with their text. Only in format 1 can a row of the tables have several."""

    def fields_in(self, rows: "Column") -> Set[str]:
        """At least the fields that some of these rows state, not counting levels and flags. It reads no text."""

    def may_state(self, names: Iterable[str]) -> "Column":
        """A mask of at least the rows that state any of these fields. It reads no text."""

    def excerpt(self, rows: "Column") -> "tuple[Columns, Column]":
        """Columns that have these rising rows, and where the rows are in them.

        For a few rows it is quicker than the whole columns, since the text of the others need not be rebuilt.
        """


class Workspace(threading.local):
    """What one thread's readings of some segments share."""

    def __init__(self) -> None:
        self.kept: Recent[Any] = Recent(_KEPT_TEXT)
        self.word_sets: Recent[WordSets] = Recent(_KEPT_SETS)
        self._memory: Memory | None = None

    @property
    def memory(self) -> "Memory":
        if self._memory is None:
            from logsearch.kernels.runtime.native import Memory

            self._memory = Memory()
        return self._memory


class Catalog(Protocol):
    """What a segment asks of its snapshot when it meets damage."""

    def lose(self, segment: "Segment", blocks: range) -> None: ...

    def outline(self, info: SegmentInfo) -> "array[int]": ...


def segment_path(root: str, name: str) -> str:
    return os.path.join(root, "segments", name)


class _Reader(FileIO):
    """A file that closes quietly with its segment, which several threads may be the last to use."""

    def __del__(self) -> None:
        self.close()


class Segment(ABC):
    WALK_COST = 1 / 3
    """What a walk through the whole dictionary of words takes, as a share of searching all the stretches."""

    def __init__(
        self, root: str, info: SegmentInfo, workspace: Workspace, catalog: Catalog | None = None
    ) -> None:
        self.info, self.workspace, self._catalog = info, workspace, catalog
        self.path = segment_path(root, info.name)
        self._files: dict[str, _Reader] = {}
        self._outlined = False
        self.searcher: Any = None  # tantivy's, once the word index has been checked and opened

    def damaged(self, name: str) -> DamagedIndexError:
        start = f"{self.path}/{name} is damaged or missing; `logsearch "
        if name == "text":
            return DamagedTextError(
                f"{start}verify` says whose, and `logsearch repair` restores it from the source"
            )
        return DamagedIndexError(f"{start}repair` mends it")

    def lose(self, blocks: range) -> None:
        """Notes that a reader goes on without these blocks, whose text is damaged. Raises if it may not."""
        if self._catalog is None:
            raise self.damaged("text")
        self._catalog.lose(self, blocks)

    def stretch_of(self, block: int) -> int:
        return bisect_right(self.first_blocks, block) - 1

    def spared_text(self, block: int) -> bytes:
        """Like `text`, but empty if it is lost."""
        try:
            return self.text(block)
        except DamagedTextError:
            self.lose(range(block, block + 1))
            return b""

    def read(self, name: str, start: int, end: int, checksum: int | None = None) -> bytes:
        try:
            file = self._files.get(name) or self._files.setdefault(name, _Reader(f"{self.path}/{name}"))
            data = os.pread(file.fileno(), end - start, start)
        except OSError as error:
            raise self.damaged(name) if error.errno in _GONE else error from None
        if checksum is not None and digest(data) != checksum:
            raise self.damaged(name)
        return data

    def _numbers(self, name: str) -> "array[int]":
        """A file of uint64."""
        return array("Q", self.read(name, 0, *self.info.manifest[name][:2]))

    @abstractmethod
    def _recounted(self) -> "array[int]":
        """`blocks` from the text, or a bad bit there would cost all. Raises if the text does not tell."""

    @cached_property
    def blocks(self) -> BlockTable:
        try:
            rows = self._numbers("blocks")
        except DamagedIndexError:
            try:
                rows = self._recounted()
            except DamagedIndexError:
                if self._catalog is None:
                    raise
                rows, self._outlined = self._catalog.outline(self.info), True
        return BlockTable._make(rows[column::4] for column in range(4))

    @property
    def word_sets(self) -> WordSets:
        """Only if its `info.has_sets`."""
        kept = self.workspace.word_sets
        if (found := kept.get(self.path)) is None:
            found = WordSets(self.read("sets", 0, *self.info.manifest["sets"][:2]), self.info.blocks)
            kept.put(self.path, found, found.size)
        return found

    @property
    def is_outline(self) -> bool:
        """Whether the text is damaged and so is what says where it lies. Its stretches are then not the real ones."""
        return bool(self.blocks and self.first_blocks and self._outlined)

    def intact(self, name: str) -> bool:
        """Whether one file of the manifest is there and has its checksum."""
        try:
            return file_digest(f"{self.path}/{name}") == self.info.manifest[name][1]
        except OSError as error:
            if error.errno not in _GONE:
                raise
            return False

    @abstractmethod
    def places(self, number: int) -> Sequence[tuple[str, int, int]]:
        """The file, start and end of what a stretch alone has stored. The first is its text."""

    @property
    @abstractmethod
    def first_blocks(self) -> Sequence[int]:
        """Of each stretch, and last the count of blocks."""

    @abstractmethod
    def text(self, block: int) -> bytes:
        """The original bytes, checked."""

    @abstractmethod
    def stretch(self, number: int) -> Stretch: ...

    def unwrapped(self, number: int) -> Unwrapped | None:
        return None

    @abstractmethod
    def with_number(self, digits: str, among: Sequence[int]) -> list[int]:
        """Those of these stretches whose filter has the number."""

    def passing(self, among: Sequence[int], level: int) -> Sequence[int]:
        """Those of these stretches that may have this level, counted from 1."""
        return among

    def minutes(self, block: int) -> range:
        """Those in which the stamps of a block's tables start. From 0, they are not known."""
        return range(1 << 31)

    @abstractmethod
    def table_blocks(self, block: int) -> range:
        """The blocks that share their tables with this one."""

    @abstractmethod
    def tables(self, block: int) -> Tables: ...
