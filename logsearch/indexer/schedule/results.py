"""What a task that reads sources tells the committer: the keys of its spans.

The first process takes every worker's results, so the usual log reaches it as values that are ready for the catalog.
"""

import itertools
import os
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from logsearch.indexer.sources.naming import unrotated
from logsearch.indexer.sources.unpacking import Findings, Log

if TYPE_CHECKING:
    from logsearch.indexer.build.builder import Built, Span


class Reading(NamedTuple):
    """The key of the spans that hold a log's text from `start` on."""

    source: str
    log: Log
    start: int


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
    return os.fsencode(path), archive, former, age, mtime, inode, head, encoding


def _as_columns(spans: "Iterable[Span[Any]]") -> WholeLogs:
    keys, first_blocks, blocks, sizes, newlines, ends_in_newline, _, _ = zip(*spans, strict=True)
    sources, logs, _ = zip(*keys, strict=True)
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


def with_whole_logs(results: "Iterable[Built[Any]]", new: Container[str]) -> "Iterator[Built[ReadKey]]":
    """Puts `WholeLogs` in place of the spans that allow it. The task reads the `new` sources from start to end."""
    from logsearch.indexer.build.builder import empty_span

    begun = None  # the key of the last span in the segment before

    def is_whole(span: "Span[Any]") -> bool:
        return bool(
            span.blocks and span.last and not span.error and span.key is not begun and span.key.source in new
        )

    for built in results:
        spans: list[Span[Any]] = []
        for whole, alike in itertools.groupby(built.spans, is_whole):
            own = list(alike)
            spans += [empty_span(_as_columns(own))] if whole else own
        begun = built.spans[-1].key
        yield built._replace(spans=spans)
