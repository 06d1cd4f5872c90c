"""Finds text that an earlier look took for a new log, and that later proves to be stored twice.

A look can fall between logrotate's copy and its truncation, or between the two halves of a move across file systems.
Shared text is no proof, since a relaunch may print the same, so names and times must agree as well.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice, pairwise

from logsearch.errors import DamagedIndexError
from logsearch.indexer.changes.candidates import as_stored
from logsearch.indexer.changes.comparing import Relation, compare
from logsearch.indexer.edits import share_unchanged_lines
from logsearch.indexer.schedule.protocol import Runner
from logsearch.indexer.sources.listing import is_gone
from logsearch.indexer.sources.naming import unrotated
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.sources.streams import Chunks
from logsearch.indexer.sources.unpacking import HEAD, Unpacker
from logsearch.store.stored_files import StoredFile
from logsearch.store.versions import text_of
from logsearch.store.writer import Writer

_TRIED = 8  # of the files that have gone, and that had the name and the start of a new one
_LONGEST_MOVE = 86_400  # seconds


def _name(file: StoredFile) -> tuple[int, str]:
    return file.head, os.path.basename(file.path)


def _left_after(file: StoredFile, copy: StoredFile) -> bool:
    """Whether a file that has gone may have been deleted after its copy was made, by the times of its folder."""
    folder, new_folder = os.path.dirname(file.path), os.path.dirname(copy.path)
    if not os.path.isdir(folder) and os.path.basename(folder) != os.path.basename(new_folder):
        return False  # a folder keeps its name when it is moved
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    with contextlib.suppress(OSError):
        return os.stat(folder).st_ctime >= os.stat(copy.path).st_ctime
    return False


class Doubles:
    """Compares committed text, and leaves the commit of its edits to the caller."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._held = writer, set[str]()
        self.dropped: dict[int, StoredFile] = {}

    def _starts(self, file: StoredFile, longer: StoredFile) -> bool:
        """Whether all its text is the start of the other's."""
        if not 0 < file.size <= longer.size or self.dropped.keys() & (file.id, longer.id):
            return False
        if file.size >= HEAD and file.head != longer.head:
            return False
        with contextlib.suppress(DamagedIndexError):
            text = Chunks(text_of(self._writer.snapshot, longer.id))
            return compare(self._writer.snapshot, [file.id], text).get(file.id) in (
                Relation.EQUAL,
                Relation.LONGER,
            )
        return False

    def _merge(self, file: StoredFile, into: StoredFile) -> None:
        self._held |= self._writer.merge_file(file.id, into.id)
        self.dropped[file.id] = file

    def _rotation(self, log: StoredFile, copy: StoredFile, is_new: bool) -> None:
        """`copy` has a name that rotation would give the log. It `is_new` if it came after all that the log holds."""
        if not log.current and (copy.id > log.id or copy.mtime >= log.mtime) and self._starts(log, copy):
            self._merge(log, copy)
        elif (is_new if log.current else copy.id > log.id or copy.mtime >= log.mtime) and self._starts(
            copy, log
        ):
            self._merge(copy, log)
            if copy.current:
                self._writer.lend_source(copy.source)

    def rotations(self, files: Collection[StoredFile], first_new: int, grown: Collection[int] = ()) -> None:
        """Those that any of these files has a part in. `first_new` is the id of the first that this look has added.

        A log that has `grown` past its copy may be a relaunch with the same banner. Only its truncation can tell.
        """
        ids = {file.id for file in files}
        for first in sorted(
            {unrotated(file.path)[0] for file in files if unrotated(file.path)[1] or not file.current}
        ):
            family = list(self._writer.files.rotations_of(first))
            for log in (file for file in family if file.path == first):
                for copy in (file for file in family if unrotated(file.path)[1]):
                    if copy.id in ids or (log.id in ids and not log.current):
                        ahead = log.id in grown and log.size > copy.size
                        self._rotation(log, copy, log.id < min(copy.id, first_new) and not ahead)

    def _move(self, file: StoredFile, copy: StoredFile) -> None:
        if file.mtime <= copy.mtime and _left_after(file, copy) and self._starts(file, copy):
            self._merge(file, copy)
            self._writer.forget_source(file.source)

    def moves(self, files: Iterable[StoredFile], before: int) -> None:
        """Those to any of these files, from one with an id below `before`. One that may be half done is noted."""
        writer, arrived = self._writer, defaultdict(list)
        for file in files:
            if file.current and file.path == file.source and file.path[0] == "/":
                arrived[_name(file)].append(file)
        gone, there = defaultdict(list), {}
        for file in writer.files.starting_like((own[0].id for own in arrived.values()), before, HEAD):
            if _name(file) in arrived and file.current and file.path == file.source and file.path[0] == "/":
                if is_gone(file.path):
                    gone[_name(file)].append(file)
                else:
                    there[_name(file), file.size, file.mtime] = file
        for name, copies in arrived.items():
            for copy in copies:
                for file in islice((each for each in gone[name] if each.id not in self.dropped), _TRIED):
                    if file.id < copy.id:
                        self._move(file, copy)
                if (same := there.get((name, copy.size, copy.mtime))) and same.id < copy.id:
                    writer.add_copies([(copy.id, same.id)])

    def finished_moves(self) -> None:
        """Those that were noted. If the first file is still there after a day, the other was only a copy."""
        for copy, file in self._writer.copies():
            if not self.dropped.keys() & (copy, file):
                first, second = map(self._writer.files.get, (file, copy))
                if is_gone(first.path) or not _is_fresh(second.path):
                    self._writer.drop_copy(copy)
                    if first.current and is_gone(first.path):
                        self._move(first, second)

    def repeated_members(self, files: Iterable[StoredFile]) -> None:
        """`tar -u` adds a log that has grown under its old name. The longest stands for those that it starts with."""
        for path in sorted({file.path for file in files}):
            own = (
                file for file in self._writer.files.rotations_of(path) if file.path == path and file.current
            )
            for shorter, longer in pairwise(sorted(own, key=lambda file: (file.size, -file.id))):
                if self._starts(shorter, longer):
                    self._merge(shorter, longer)

    def other_encodings(self, sources: Iterable[Source], first_new: int) -> None:
        """What these sources have in the index from a reading in another encoding, if they have been read anew."""
        snapshot = self._writer.snapshot
        for source in sources:
            files = self._writer.files.with_ids(self._writer.files_under(source.path))
            new = {file.path: file for file in files if file.id >= first_new}
            old = [
                f
                for f in files
                if f.path in new and f.head is not None and f.encoding != new[f.path].encoding
            ]
            for encoding in {file.encoding for file in old}:
                own = {file.path: file for file in old if file.encoding == encoding}
                for log, stream in Unpacker(
                    as_stored(snapshot, source, [*own.values()][0]), Excludes([])
                ).logs():
                    if (file := own.get(log.path)) and not snapshot.shared_end(file.id):
                        if compare(snapshot, [file.id], stream).get(file.id) in (
                            Relation.EQUAL,
                            Relation.LONGER,
                        ):
                            self._merge(file, new[log.path])

    def finish(self) -> None:
        for name in self._held:
            if not self._writer.has_pieces(name):
                self._writer.drop_segment(name)


def _is_fresh(path: str) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - os.stat(path).st_ctime < _LONGEST_MOVE
    return False


def remove_all_doubles(writer: Writer, runner: Runner) -> list[StoredFile]:
    """Looks at every file, and commits. Returns those that were stored twice, whole or but for an edit."""
    doubles, files = Doubles(writer), [file for file in writer.files.all() if file.head is not None]
    doubles.repeated_members(writer.files.repeated_members(0))
    doubles.rotations(files, 0)
    doubles.moves(files, writer.last_file() + 1)
    doubles.finish()
    writer.commit()
    kept = [file for file in files if file.id not in doubles.dropped]
    edited = share_unchanged_lines(writer, runner, (), kept, elsewhere=True)
    writer.commit()
    return [*doubles.dropped.values(), *edited]
