"""Reads an object as a file, in ranges that are fetched ahead of the reader and in bounded memory."""

import errno
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from io import RawIOBase
from typing import Any

from logsearch.indexer.sources.objects import look_at_object
from logsearch.indexer.sources.source import Source
from logsearch.indexer.sources.urls import is_url, store

FIRST_RANGE = 512 << 10  # all that a binary file, or a look at a log's start, costs
LARGEST_RANGE = 8 << 20
_RANGES_AHEAD = 3
_REQUESTS = 10  # at once, which is as many connections as botocore keeps
_pool = ThreadPoolExecutor(_REQUESTS, "logsearch-fetch")
_beginnings: dict[Source, Future[bytes]] = {}


def _replaced() -> OSError:
    return OSError(errno.ESTALE, "it was replaced while it was read; index it again for the rest")


def _require_same(source: Source) -> None:
    now = look_at_object(source.path)
    if now is None or (now.size, now.stamp) != (source.size, source.stamp):
        raise _replaced()


def _fetch(source: Source, start: int, end: int) -> bytes:
    """Never mixes two versions: a range counts only if the object is still the listed one afterwards."""
    whole = end - start == source.size  # one request sees one version, and a byte more shows growth
    with store(source.path) as filesystem:
        data: bytes = filesystem.cat_file(source.path, start=start, end=end + whole)
    if len(data) != end - start:
        raise _replaced()
    if not whole:
        _require_same(source)
    return data


def _beginning(source: Source) -> Future[bytes]:
    return _pool.submit(_fetch, source, 0, min(source.size or 0, FIRST_RANGE))


def begun_early(sources: Sequence[Source]) -> Iterator[Source]:
    """Yields each source while the next few are fetched, since a small object's time is all latency."""
    started = 0
    try:
        for number, source in enumerate(sources):
            for later in sources[started : number + _REQUESTS]:
                if later.size and is_url(later.path):
                    _beginnings[later] = _beginning(later)
            started = number + _REQUESTS
            yield source
    finally:
        for source in sources[:started]:
            if unused := _beginnings.pop(source, None):
                unused.cancel()


class ObjectFile(RawIOBase):
    def __init__(self, source: Source, beginning: bytes) -> None:
        self._source, self._end = source, source.size or 0
        self._position = self._start = 0
        self._data = memoryview(beginning)  # the range at `_start`
        self._ahead: deque[tuple[int, int, Future[bytes]]] = deque()  # the ranges that follow it
        self._streak = 0  # of ranges read in order

    def stop_at(self, end: int) -> None:
        """Nothing from here on will be read, so none of it is fetched."""
        self._end = end

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        assert whence == os.SEEK_SET
        self._position = position
        return position

    def _advance(self) -> None:
        """The longer that reading has gone straight on, the more is fetched ahead."""
        while self._ahead and not self._ahead[0][0] <= self._position < self._ahead[0][1]:
            self._ahead.popleft()[2].cancel()
        straight = self._ahead or self._position == self._start + len(self._data)
        self._streak = self._streak + 1 if straight else 0
        size = min(FIRST_RANGE << min(2 * self._streak, 16), LARGEST_RANGE)
        start = self._ahead[-1][1] if self._ahead else self._position
        while start < self._end and len(self._ahead) <= min(max(self._streak - 1, 0), _RANGES_AHEAD):
            end = min(start + size, self._end)
            self._ahead.append((start, end, _pool.submit(_fetch, self._source, start, end)))
            start = end
        start, _, fetching = self._ahead.popleft()
        self._data, self._start = memoryview(fetching.result()), start

    def readinto(self, view: Any, /) -> int:
        if self._position >= self._end:
            return 0
        if not self._start <= self._position < self._start + len(self._data):
            self._advance()
        data = self._data[self._position - self._start :][: len(view)]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def read(self, size: int = -1, /) -> bytes:
        """Short only at the end, as a regular file's is."""
        view, filled = memoryview(bytearray(size)), 0
        while filled < size and (count := self.readinto(view[filled:])):
            filled += count
        return bytes(view[:filled])

    def close(self) -> None:
        for _, _, fetching in self._ahead:
            fetching.cancel()
        super().close()


def open_object(source: Source, same_stamp: bool) -> ObjectFile | None:
    """None if it is no longer the object that was listed."""
    try:
        beginning = (_beginnings.pop(source, None) or _beginning(source)).result() if source.size else b""
        if same_stamp:
            _require_same(source)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ESTALE):
            return None
        raise
    return ObjectFile(source, beginning)
