"""Decodes the stretches of the next hits on another core, while the caller gives these ones their fields."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from logsearch.runs.reader import IndexReader
from logsearch.search.text import Found
from logsearch.search.threads import Pool, usable_threads

Item = TypeVar("Item")

_STRETCHES = 3  # ahead of the caller, who is slower than one other thread
_MOST_BLOCKS = 256


def _looking_ahead(reader: IndexReader, pool: Pool, blocks: Iterator[Found]) -> Iterator[Found]:
    """The first block does not wait for others, and an error waits for those before it."""
    if (first := next(blocks, None)) is None:
        return
    yield first
    ahead, stretches = deque[Found](), reader.stretches
    try:
        for found in blocks:
            ahead.append(found)
            stretches.foresee(pool, found.place.segment, found.place.block)
            while ahead and (stretches.foreseen > _STRETCHES or len(ahead) > _MOST_BLOCKS):
                yield ahead.popleft()
    except Exception:
        yield from ahead
        raise
    yield from ahead


def decoded_ahead(
    reader: IndexReader, blocks: Iterator[Found], items_of: Callable[[Found], Iterable[Item]]
) -> Iterator[Item]:
    """The items of each block. A block may wait until a few more have been found."""
    with Pool(min(usable_threads(), 2)) as pool:
        for found in _looking_ahead(reader, pool, blocks):
            yield from items_of(found)
