"""Decodes the stretches of the next hits on other cores, while the caller gives these ones their fields."""

from collections import deque
from collections.abc import Iterator

from logsearch.runs.reader import IndexReader
from logsearch.search.text import Found
from logsearch.search.threads import Pool, usable_threads

_STRETCHES = 3  # ahead of the caller, who is slower than one other thread
_MOST_BLOCKS = 256


def decoded_ahead(reader: IndexReader, blocks: Iterator[Found]) -> Iterator[Found]:
    """The same blocks. The first does not wait for others, and an error waits for those before it."""
    if (first := next(blocks, None)) is None:
        return
    yield first
    ahead: deque[Found] = deque()
    with Pool(min(usable_threads(), 2)) as pool:
        stretches = reader.stretches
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
