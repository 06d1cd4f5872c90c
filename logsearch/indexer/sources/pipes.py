"""Reads a pipe on a thread of its own, so that its writer never waits for the index."""

import os
import select
import threading
import time
from io import FileIO
from typing import NamedTuple

from logsearch.errors import SourceError
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.sources.streams import CHUNK, FileStream, Stream
from logsearch.indexer.sources.unpacking import Findings, Log, Unpacker

NAME = "<stdin>"
PIECE = 64 << 20  # bytes that are worth a commit
WAIT = 3.0  # seconds for which text waits for more to go with it
_BACKLOG = 4 * PIECE  # beyond which the writer has to wait after all
_LONGEST = 256 << 20  # of a record, which is refused beyond that
_IDLE = 0.5  # seconds of silence, after which a pipe's first bytes are all that it is judged by
_QUIET, _GRACE = 1.0, 5.0  # once it is told to stop, it reads on until so long a silence, or for this long


class Text(NamedTuple):
    """Whole records of a log, or if it is the `last` of that, all the rest."""

    log: Log
    data: bytes
    last: bool


class _PipeStream(FileStream):
    stop_at: float | None = None

    def __init__(self, file: FileIO) -> None:
        super().__init__(file, None, lambda size: None)
        self._poll = select.poll()
        self._poll.register(file, select.POLLIN)

    def _fill(self, view: memoryview) -> int:
        while not self._poll.poll(1000 * (_QUIET if (stopping := self.stop_at) else _IDLE / 2)):
            if stopping:
                self.end = self.position
                return 0
        return 0 if self.stop_at and time.monotonic() > self.stop_at else super()._fill(view)

    def peek(self, size: int) -> bytes:
        """At the start it gives less, if no more comes soon."""
        if self.position:
            return super().peek(size)
        data, self._ahead = self._ahead.tobytes(), memoryview(b"")
        view = memoryview(bytearray(size))
        while (
            len(data) < size and (not data or self._poll.poll(1000 * _IDLE)) and (count := self._fill(view))
        ):
            data += view[:count]
        self._ahead = memoryview(data)
        return data[:size]


class Pipe:
    """`path` is "-" or the like of /dev/fd/3. Compressions and archives are undone as in a file."""

    def __init__(self, path: str, excludes: Excludes, encoding: str | None) -> None:
        self.source = Source(NAME, path, 1, None, time.time(), 0, 0, encoding=encoding)
        self._file = FileIO(os.dup(0) if path == "-" else path)
        self._stream, self._unpacker = _PipeStream(self._file), Unpacker(self.source, excludes)
        self._changed = threading.Condition()
        self._texts: list[Text] = []
        self._size, self._since, self._ended = 0, 0.0, False
        self._failure: BaseException | None = None
        threading.Thread(target=self._read, name="logsearch-pipe", daemon=True).start()

    @property
    def findings(self) -> Findings:
        return self._unpacker.findings

    def stop(self) -> None:
        """Ends it soon, with its writer's last words. A signal's handler may call this."""
        self._stream.stop_at = self._stream.stop_at or time.monotonic() + _GRACE

    def _put(self, text: Text) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._size < _BACKLOG)
            self._since = self._since if self._texts else time.monotonic()
            self._texts.append(text)
            self._size += len(text.data)
            self._changed.notify_all()

    def _read_log(self, log: Log, stream: Stream) -> None:
        view, unfinished = memoryview(bytearray(CHUNK)), bytearray()
        try:
            while len(unfinished) <= _LONGEST and (count := stream.readinto(view)):
                data = view[:count].tobytes()
                if (
                    end := data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
                ):  # a last CR may be half a CRLF
                    self._put(Text(log, bytes(unfinished) + data[:end], False))
                    unfinished.clear()
                unfinished += data[end:]
        except (OSError, SourceError):
            pass  # the unpacker reports it
        self._put(Text(log, bytes(unfinished), True))

    def _read(self) -> None:
        try:
            with self._file:
                for log, stream in self._unpacker.piped_logs(self._stream):
                    self._read_log(log, stream)
        except BaseException as failure:
            self._failure = failure
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def wait(self) -> None:
        """Until there is text that is due for a commit, or the pipe has ended."""
        with self._changed:
            while not (self._ended or self._size >= PIECE):
                if self._texts and (self._stream.stop_at or time.monotonic() - self._since >= WAIT):
                    return
                self._changed.wait(0.1)

    def take(self) -> tuple[list[Text], bool]:
        """All that has been read since the last call, and whether that is the end."""
        with self._changed:
            texts, self._texts, self._size = self._texts, [], 0
            self._changed.notify_all()
            if self._failure and not texts:
                raise self._failure
            return texts, self._ended and not self._failure
