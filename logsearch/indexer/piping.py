"""Adds a pipe's text to the index piece by piece, holding the index only while it stores one."""

import contextlib
import itertools
import os
import signal
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from logsearch.credentials import masked
from logsearch.indexer.committer import Tally
from logsearch.indexer.indexing import Indexing
from logsearch.indexer.privacy import exposed_logs
from logsearch.indexer.schedule.results import Reading
from logsearch.indexer.schedule.tasks import Job, Resume, TextTask
from logsearch.indexer.sources.pipes import NAME, Pipe
from logsearch.indexer.sources.source import Excludes
from logsearch.store.privacy import limits_of
from logsearch.store.writer import Writer


class _Stored(NamedTuple):
    """How much of one of a pipe's logs is in the index."""

    file: int
    size: int
    newlines: int


@contextlib.contextmanager
def stopped_by_signals(pipes: Sequence[Pipe]) -> Iterator[None]:
    """SIGTERM and SIGHUP end the pipes, whose text cannot be read again. They take effect when the block has ended."""
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        caught.append(number)
        for pipe in pipes:
            pipe.stop()

    before: dict[int, Any] = {}
    if pipes and threading.current_thread() is threading.main_thread():
        for number in signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                before[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
    if caught:
        signal.raise_signal(caught[0])


def is_too_private(writer: Writer, path: str, announce: Callable[[str], None]) -> bool:
    """Whether a pipe's path is a redirected file that is too private for the index."""
    real = os.path.realpath("/dev/stdin" if path == "-" else path)
    if not os.path.isfile(real):
        return False
    return bool(exposed_logs(writer, [real], {real: limits_of(real, os.stat(real), stat.S_IROTH)}, announce))


class Piping:
    """A pipe cannot be told from an earlier one, so each is a new file."""

    def __init__(self, pipe: Pipe, tally: Tally) -> None:
        self._pipe, self._tally = pipe, tally
        self._name = ""
        self._open: dict[int, _Stored] = {}  # by a log's ordinal

    def _settle_name(self, writer: Writer) -> None:
        """It takes a new one at the start, and if `rm` has meanwhile removed what it had stored."""
        files = {file.id: file for file in writer.files.starting_with(self._name)} if self._name else {}
        if not files or any(
            own.file not in files or files[own.file].size != own.size for own in self._open.values()
        ):
            names = itertools.chain([NAME], (f"<stdin-{number}>" for number in itertools.count(2)))
            self._name = next(name for name in names if not any(writer.files.starting_with(name)))
            self._open = {}

    def store(self, writer: Writer, indexing: Indexing) -> bool:
        """Commits all that has been read. Returns whether the pipe has ended."""
        texts, ended = self._pipe.take()
        self._settle_name(writer)
        source, resumes = indexing.prepared(self._pipe.source._replace(path=self._name)), {}
        readings, going_on = [], {}
        for log, own in itertools.groupby(texts, lambda text: text.log):
            parts, stored = list(own), self._open.pop(log.ordinal, None)
            data = b"".join(part.data for part in parts)
            log = log._replace(path=self._name + log.path.removeprefix(NAME))
            if log.path == self._name:
                log = log._replace(mtime=time.time())
            if stored:
                lines = writer.files.get(stored.file).lines
                resumes[log.ordinal] = Resume(
                    stored.file, stored.size, lines, stored.size, stored.newlines, None
                )
                writer.refresh_file(stored.file, log.mtime, None, log.head)
            readings.append(
                (
                    Reading(self._name, log, stored.size if stored else 0),
                    masked(data) if source.masked else data,
                )
            )
            if not parts[-1].last:
                going_on[log] = data.count(b"\n") + (stored.newlines if stored else 0)
        if readings:
            indexing.store([], [Job(source, resumes)], [TextTask(self._name, readings)], Excludes([]))
            writer.commit()  # at once, since it cannot be read again
        for log, newlines in going_on.items():
            file = max(file for file in writer.files.starting_with(log.path) if file.path == log.path)
            self._open[log.ordinal] = _Stored(file.id, file.size, newlines)
        if ended:
            findings = self._pipe.findings
            self._tally.problems += (
                each._replace(path=self._name + each.path[len(NAME) :]) for each in findings.problems
            )
            self._tally.skipped.update(findings.skipped)
            self._tally.undecoded += findings.undecoded
        return ended
