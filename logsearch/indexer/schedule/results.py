"""What a task that reads sources tells the committer: the keys of its spans.

The first process takes every worker's results, so the usual log reaches it as values that are ready for the catalog.
"""

import itertools
import os
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from logsearch.indexer.sources.naming import unrotated
from logsearch.indexer.sources.unpacking import Findings, Log
from logsearch.store.catalog import PATH_CODEC, PATH_ERRORS

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Built, Span


class Reading(NamedTuple):
    """The key of the spans that hold a log's text from `start` on."""

    source: str
    log: Log
    start: int


class SmallLogs(NamedTuple):
    """The key of the spans that hold the logs of as many new files, each in one block."""

    left: Iterator[tuple[Log, int, bool]]
    """Each log with its size and whether an LF ends it. The spans share the key, and each takes its own from it."""

    @classmethod
    def of(cls, logs: Sequence[Log], texts: Sequence[bytes]) -> Self:
        return cls(zip(logs, list(map(len, texts)), [text[-1] == 10 for text in texts], strict=True))


class WholeLogs(NamedTuple):
    """The key of an empty span that replaces the spans of consecutive new logs, each of which is all in the segment.

    Every field is a column with a value for each log.
    """

    sources: Sequence[str]
    paths: Sequence[str]
    kinds: Sequence[str]
    described: Sequence[Sequence[object]]  # as `describe` gives them, a column for each value
    sizes: Sequence[int]
    lines: Sequence[int]
    first_blocks: Sequence[int]
    blocks: Sequence[int]


class JobsEnd(NamedTuple):
    """The key of an empty span that follows all the text of a task's jobs."""

    sources: list[str]  # of each job
    findings: dict[str, Findings]  # by source, of the few that have any


ReadKey = Reading | WholeLogs | JobsEnd


def jobs_end(built: "Built[Any]") -> JobsEnd | None:
    """None unless this is the last result of a task that reads sources."""
    return key if type(key := built.spans[-1].key) is JobsEnd else None


def describe(source: str, log: Log) -> tuple[object, ...]:
    """The values of `bookkeeping.LOG_COLUMNS` that follow the run, the rank and the attempt."""
    _, path, mtime, inode, head, encoding, _ = log
    first, age = unrotated(path)
    archive = None if path == source else len(os.fsencode(source))
    former = None if first == path else os.fsencode(first)
    return path.encode(PATH_CODEC, PATH_ERRORS), archive, former, age, mtime, inode, head, encoding


def _whole_logs(
    sources: Sequence[str],
    logs: Sequence[Log],
    sizes: Sequence[int],
    newlines: Iterable[int],
    ends_in_newline: Sequence[bool],
    first_blocks: Sequence[int],
    blocks: Sequence[int],
) -> WholeLogs:
    return WholeLogs(
        sources,
        [log.path for log in logs],
        [log.kind for log in logs],
        list(zip(*map(describe, sources, logs), strict=True)),
        sizes,
        [count + (not closed) for count, closed in zip(newlines, ends_in_newline, strict=True)],
        first_blocks,
        blocks,
    )


def _of_readings(spans: "Iterable[Span[Any]]") -> WholeLogs:
    keys, first_blocks, blocks, sizes, newlines, ends_in_newline, _, _ = zip(*spans, strict=True)
    sources, logs, _ = zip(*keys, strict=True)
    return _whole_logs(sources, logs, sizes, newlines, ends_in_newline, first_blocks, blocks)


def _of_small_logs(span: "Span[Any]", newlines_before: Sequence[int]) -> WholeLogs:
    logs, sizes, ends_in_newline = zip(*itertools.islice(span.key.left, span.blocks), strict=True)
    blocks = range(span.first_block, span.first_block + span.blocks)
    newlines = (newlines_before[block + 1] - newlines_before[block] for block in blocks)
    sources = [log.path for log in logs]
    return _whole_logs(sources, logs, sizes, newlines, ends_in_newline, blocks, [1] * span.blocks)


def with_whole_logs(results: "Iterable[Built[Any]]", new: Container[str]) -> "Iterator[Built[ReadKey]]":
    """Puts `WholeLogs` in place of the spans that allow it. The task reads the `new` sources from start to end."""
    from logsearch.indexer.build.builder import Built, empty_span

    begun = None  # the key of the last span in the segment before

    def is_whole_reading(span: "Span[Any]") -> bool:
        is_whole = span.blocks and span.last and not span.error and span.key is not begun
        return bool(is_whole and type(span.key) is Reading and span.key.source in new)

    for built in results:
        spans: list[Span[Any]] = []
        for whole, alike in itertools.groupby(built.spans, is_whole_reading):
            for span in [empty_span(_of_readings(alike))] if whole else alike:
                is_small = type(span.key) is SmallLogs
                spans.append(empty_span(_of_small_logs(span, built.newlines_before)) if is_small else span)
        begun = built.spans[-1].key
        yield Built(built.segment, spans)
