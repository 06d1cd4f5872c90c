"""Finds the stored files that a log may be a later state of.

Shared text is not enough, since many logs start with the same banner and some hold nothing else. There
must also be evidence, from a name, an inode or a time, that the two are one log.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from logsearch.errors import SourceError
from logsearch.indexer.changes.comparing import Relation, compare
from logsearch.indexer.sources.listing import look_at, same_file
from logsearch.indexer.sources.naming import MEMBER, place, uncompressed, unpacked, unrotated
from logsearch.indexer.sources.objects import Objects
from logsearch.indexer.sources.source import Excludes, Source, mark
from logsearch.indexer.sources.unpacking import HEAD, Log, Unpacker
from logsearch.indexer.sources.urls import is_url
from logsearch.store.catalog import REDACT, Snapshot, added_rows
from logsearch.store.stored_files import StoredFile, StoredFiles

_TRIED_ALIKE = 8  # of any number of stored files with the same start and the same weak evidence
_UNIQUE_SIZE = 16 << 10
CLOCK = re.compile(rb"\d\d:\d\d:\d\d")


class Evidence(IntEnum):
    """Strongest first."""

    PATH_AND_INODE = 0
    INODE = 1
    PATH = 2
    TWIN = 3  # a compressed copy beside it, or another path to the same file
    ROTATION = 4
    PLACE = 5  # the same start, name and folder name
    TIME = 6  # the same start and modification time; counts only for equal text
    TEXT = 7  # text too long or too dated to recur; likewise


class Candidate(NamedTuple):
    file: StoredFile
    evidence: Evidence


def _keys(path: str, mtime: float) -> dict[object, Evidence]:
    """What two logs with the same start may have in common. A zip keeps times to two seconds."""
    rough = mtime // 2, unrotated(path)[0].rpartition("/")[2]
    return {place(path): Evidence.PLACE, mtime: Evidence.TIME, rough: Evidence.TIME, None: Evidence.TEXT}


def as_stored(snapshot: Snapshot, source: Source, file: StoredFile) -> Source:
    """A file's source, to be read as it was then."""
    return source._replace(masked=REDACT in snapshot.settings(), encoding=file.encoding)


def removal_mark(path: str, head: int, mtime: float) -> int:
    """Tells a log that `rm` has removed, for as long as nothing but rotation or compression befalls it."""
    return mark(os.fsencode(f"{unrotated(path)[0]} {head} {float(mtime)}"))


class Candidates:
    """`pending` are the sources under comparison, whose stored files are open to any log's claim."""

    def __init__(self, snapshot: Snapshot, pending: Collection[str], objects: Objects) -> None:
        self._snapshot, self._pending, self._objects = snapshot, pending, objects
        self._files = StoredFiles(snapshot.db)
        self._verdicts: dict[int, bool] = {}
        self._heads: dict[int, dict[object, deque[StoredFile]]] = {}

    @cached_property
    def rewound(self) -> set[int]:
        return {file for (file,) in added_rows(self._snapshot.db, "SELECT file FROM rewound")}

    @cached_property
    def removed(self) -> dict[int, int]:
        """The `removal_mark` of each log that `rm` has removed, with a checksum of its source's path."""
        return dict(added_rows(self._snapshot.db, "SELECT log, source FROM removed"))

    @cached_property
    def _sources_of_removed(self) -> set[int]:
        return set(self.removed.values())

    def had_removed(self, source: str) -> bool:
        return mark(os.fsencode(source)) in self._sources_of_removed

    def of_source(self, source: str) -> list[StoredFile]:
        return self._files.of_source(source)

    def is_loose(self, file: StoredFile) -> bool:
        """Whether its own path may no longer hold it."""
        if not file.current or file.source in self._pending:
            return True
        if file.id not in self._verdicts:
            try:
                self._verdicts[file.id] = not self._still_there(file)
            except (OSError, SourceError):
                self._verdicts[file.id] = False
        return self._verdicts[file.id]

    def _still_there(self, file: StoredFile) -> bool:
        if is_url(file.path):
            return not self._objects.has_lost(file.source)
        if not file.path.startswith("/"):
            return True  # it came from a pipe
        if (source := look_at(file.source)) is None:
            return False
        if self._files.was_stored(source.path, source.stamp) or file.path != file.source:
            return True
        unpacker = Unpacker(as_stored(self._snapshot, source, file), Excludes([]))
        for _, stream in unpacker.logs(archives=False):
            if compare(self._snapshot, [file.id], stream).get(file.id) in (Relation.EQUAL, Relation.LONGER):
                return True
        return unpacker.findings.passing

    @cached_property
    def any_loose(self) -> bool:
        """Of objects, it considers only those that need no request each."""
        files = (f for f in self._files.all() if not is_url(f.path) or self._objects.covers(f.source))
        return any(map(self.is_loose, files))

    def _relatives(self, log: Log) -> Iterator[Candidate]:
        """Those with the log's inode, or with its name but for rotation, compression or an archive."""
        for file in self._files.with_inode(log.inode):
            if file.path == log.path:
                if file.current:
                    yield Candidate(file, Evidence.PATH_AND_INODE)
            elif file.current and same_file(file.path, log.path):
                yield Candidate(file, Evidence.TWIN)
            else:
                yield Candidate(file, Evidence.INODE)
        for path in dict.fromkeys([log.path, *(unpacked(log.path) if MEMBER in log.path else ())]):
            first, age = unrotated(path)
            for file in self._files.rotations_of(first):
                if file.path == log.path:
                    if file.current:
                        yield Candidate(file, Evidence.PATH)
                elif file.current and (
                    uncompressed(file.path) == log.path or uncompressed(log.path) == file.path
                ):
                    yield Candidate(file, Evidence.TWIN)
                elif age >= unrotated(file.path)[1]:
                    yield Candidate(file, Evidence.ROTATION)

    def _alike(self, log: Log, head: bytes) -> Iterator[Candidate]:
        """Those with the log's first bytes. Thousands may share a banner, so only a few are tried."""
        if not head:
            return
        if log.head not in self._heads:
            groups: dict[object, deque[StoredFile]] = defaultdict(deque)
            for file in self._files.with_head(log.head):
                for key in _keys(file.path, file.mtime):
                    groups[key].append(file)
            if not groups:
                return
            self._heads[log.head] = groups
        for key, evidence in _keys(log.path, log.mtime).items():
            group = self._heads[log.head].get(key) or deque()
            tried: list[StoredFile] = []
            while group and len(tried) < _TRIED_ALIKE:
                if self.is_loose(file := group.popleft()):
                    tried.append(file)
            group.extendleft(reversed(tried[1:]))
            group.extend(tried[:1])  # so that the next log of the kind has another first choice
            for file in tried:
                if isinstance(key, tuple) and MEMBER not in log.path + file.path:
                    continue  # only archives round the time
                if key is not None or file.size >= _UNIQUE_SIZE or CLOCK.search(head):
                    yield Candidate(file, evidence)

    def for_log(self, log: Log, head: bytes) -> list[Candidate]:
        best: dict[int, Candidate] = {}
        for found in sorted(
            [*self._relatives(log), *self._alike(log, head)], key=lambda found: found.evidence
        ):
            file = found.file
            differs = file.size >= HEAD and len(head) == HEAD and file.head != log.head
            if not differs and (found.evidence == Evidence.TWIN or self.is_loose(file)):
                best.setdefault(file.id, found)
        return list(best.values())
