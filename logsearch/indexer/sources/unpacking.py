"""Finds the logs in one source, through any stack of compressions and archives, and within limits."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from io import FileIO
from typing import NamedTuple

from logsearch.errors import SourceError
from logsearch.indexer.sources import sniffing
from logsearch.indexer.sources.listing import open_source
from logsearch.indexer.sources.naming import MEMBER
from logsearch.indexer.sources.source import Excludes, Source, mark
from logsearch.indexer.sources.streams import (
    DECODERS,
    OVERWRITTEN,
    Chunks,
    FileStream,
    LocalStream,
    Seen,
    Stream,
    all_frames,
    as_utf8,
)
from logsearch.indexer.summary import Problem

DEEPEST_NESTING = 8
FREE_EXPANSION = 256 << 20
GREATEST_RATIO = 1000
RECORD_COST = 32  # a shorter record costs as much time and memory as this many bytes
_USUAL_RATIO = GREATEST_RATIO // RECORD_COST  # up to which records need not be counted
HEAD = 1024  # the bytes whose checksum finds a stored log again
_HOLE_NAMES = ("log", "out", "err")


class Log(NamedTuple):
    """What is known of a log before its text is read."""

    ordinal: int  # among the logs of its source
    path: str
    mtime: float
    inode: int | None
    head: int
    encoding: str | None  # of a source that is not UTF-8 or bytes
    kind: str


class Findings:
    """What reading a source turned up beside its logs."""

    __slots__ = ("moved", "passing", "problems", "skipped", "undecoded")

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.skipped: dict[str, int] = {}  # by reason
        self.undecoded: list[str] = []  # the paths of text that is not UTF-8
        self.passing = False  # a problem may be gone next time, though the source is the same
        self.moved = (
            False  # it vanished or was replaced after it was listed, or was overwritten as it was read
        )

    def __bool__(self) -> bool:
        return bool(self.problems or self.skipped or self.passing or self.moved or self.undecoded)

    def add(self, other: "Findings") -> None:
        self.problems += other.problems
        self.undecoded += other.undecoded
        for reason, count in other.skipped.items():
            self.skip(reason, count)
        self.passing, self.moved = self.passing or other.passing, self.moved or other.moved

    def skip(self, reason: str, count: int = 1) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + count

    def fail(self, path: str, error: Exception) -> None:
        reason = getattr(error, "strerror", None) or str(error)
        self.passing |= isinstance(error, OSError)
        self.problems.append(Problem(path, reason))


class Unpacker:
    """`logs` gives each log with its stream, which is good until the next is asked for."""

    def __init__(
        self, source: Source, excludes: Excludes, tick: Callable[[int], None] = lambda size: None
    ) -> None:
        self._source, self._excludes, self._tick = source, excludes, tick
        self._file: FileStream
        self._expanded = self._records = self._count = 0
        self._inode: int | None = None
        self._last_error: Exception | None = None
        self._over: SourceError | None = None
        self.findings = Findings()
        self.is_archive = self.is_plain = False

    def logs(
        self, archives: bool = True, same_stamp: bool = False, seams: Sequence[Seen] = ()
    ) -> Iterator[tuple[Log, Stream]]:
        """Without `archives`, it only notes that the source is one. `same_stamp` rules out even growth."""
        source, self._archives = self._source, archives
        try:
            opened = open_source(source, same_stamp)
        except OSError as error:
            return self.findings.fail(source.path, error)
        if opened is None:
            self.findings.moved = True
            return
        file, self._inode = opened
        with file:
            if source.size and source.size > sniffing.HEAD and isinstance(file, FileIO):  # more than one read
                self._file = LocalStream(file, source.size, self._tick, seams)
            else:
                self._file = FileStream(file, source.size, self._tick)
            yield from self._guarded(self._file, source.path, source.mtime, 0)
        if self._file.error and str(self._file.error) == OVERWRITTEN:
            self.findings.moved = True

    def piped_logs(self, pipe: FileStream) -> Iterator[tuple[Log, Stream]]:
        """Like `logs`, for a source that the caller has opened."""
        self._file, self._archives = pipe, True
        return self._guarded(pipe, self._source.path, self._source.mtime, 0)

    def _fail(self, path: str, error: Exception) -> None:
        """A fault in an archive shows in a member and again in the archive, but is told once."""
        last, self._last_error = self._last_error, error
        inside = last and self.findings.problems[-1].path.startswith(path + MEMBER)
        if error is not last and not (inside and str(error) == str(last)):
            self.findings.fail(path, error)

    def _metered(self, chunks: Iterator[bytes]) -> Stream:
        def counted() -> Iterator[bytes]:
            for chunk in chunks:
                self._tick(0)
                self._expanded += len(chunk)
                if self._expanded > _USUAL_RATIO * self._file.position:
                    self._records += chunk.count(b"\n") + chunk.count(b"\r")
                if (
                    max(self._expanded, RECORD_COST * self._records)
                    > FREE_EXPANSION + GREATEST_RATIO * self._file.position
                ):
                    self._over = self._over or SourceError(
                        f"it expands more than {GREATEST_RATIO:,} times; if it is a real log, unpack it first"
                    )
                    raise self._over
                yield chunk

        return Chunks(counted())

    def _guarded(self, stream: Stream, path: str, mtime: float, depth: int) -> Iterator[tuple[Log, Stream]]:
        try:
            yield from self._open(stream, path, mtime, depth)
        except (OSError, SourceError) as error:
            self._fail(path, error)

    def _open(self, stream: Stream, path: str, mtime: float, depth: int) -> Iterator[tuple[Log, Stream]]:
        head = stream.peek(sniffing.HEAD)
        if stream is self._file and head == sniffing.HOLE and self._source.size:
            head = self._file.read_at(self._source.size - sniffing.HEAD, sniffing.HEAD).rjust(512, b"\0")
            kind = None  # what follows a hole says whether it is a log
        else:
            kind = sniffing.magic(head)
        if kind in DECODERS or kind in ("tar", "zip"):
            if depth == DEEPEST_NESTING:
                raise SourceError(f"it is nested more than {DEEPEST_NESTING} archives and compressions deep")
            if kind in DECODERS:
                yield from self._open(self._metered(all_frames(stream, kind)), path, mtime, depth + 1)
            else:
                yield from self._members(stream, kind, path, mtime, depth + 1)
            return
        marked = kind if kind and kind.startswith("utf") else None
        if encoding := marked or (None if kind else self._source.encoding):
            stream.skip(len("\ufeff".encode(marked)) if marked else 0)
            stream = Chunks(as_utf8(stream, encoding, "surrogatepass" if marked else "backslashreplace"))
            head = stream.peek(sniffing.HEAD)
        is_log = kind != "binary" and self._is_log(path, head, raw=stream is self._file)
        if not (kind or encoding) and sniffing.has_other_encoding(head, is_log):
            self.findings.undecoded.append(path)
        if is_log:
            inode = self._inode if path == self._source.path else None
            self._count, self.is_plain = self._count + 1, stream is self._file
            if self._source.masked:
                from logsearch.indexer.sources.masking import masked_stream

                stream = masked_stream(stream)
            from logsearch.indexer.sources.kinds import kind_of  # not needed if no file is new

            kind = self._source.kind or kind_of(path, head)
            yield Log(self._count - 1, path, mtime, inode, mark(stream.peek(HEAD)), encoding, kind), stream
        elif head and stream is self._file and sniffing.has_packed_name(path) and any(head):
            raise SourceError("it is named as an archive, but does not start as one")
        else:
            self.findings.skip(
                "pickled dump" if sniffing.is_pickled_dump(head) else "binary" if head else "empty"
            )
        if stream.error:
            raise stream.error

    def _is_log(self, path: str, head: bytes, raw: bool) -> bool:
        packed = raw and head and sniffing.has_packed_name(path)
        if (not packed and sniffing.has_log_name(path)) or sniffing.reads_as_text(head):
            return True
        if raw:
            return bool(head) and self._source.size is None
        name = path.rpartition("/")[2].lower()
        return head == sniffing.HOLE and any(word in name for word in _HOLE_NAMES)

    def _members(
        self, stream: Stream, kind: str, path: str, packed_at: float, depth: int
    ) -> Iterator[tuple[Log, Stream]]:
        self.is_archive = True
        if not self._archives:
            return
        if kind == "tar":
            from logsearch.indexer.sources.archives import tar_members

            members = tar_members(stream)
        else:
            from logsearch.indexer.sources.zips import zip_members

            members = zip_members(stream, packed_at)
        for name, mtime, content in members:
            inner = content if content is None or isinstance(content, Stream) else self._metered(content)
            member = f"{path}{MEMBER}{posixpath.normpath(name).lstrip('/')}"
            if inner is None:
                self.findings.skip("special")
            elif not name:
                inner.skip(1 << 62)
            elif self._excludes.match_member(
                self._source.path, member[len(self._source.path) + len(MEMBER) :]
            ):
                self.findings.skip("excluded")
            elif sniffing.has_binary_name(member) or "/.git/" in f"/{name}":
                self.findings.skip("binary")
            else:
                yield from self._guarded(inner, member, mtime, depth)
            if self._over:
                raise self._over
