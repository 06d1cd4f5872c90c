"""Runs a query: candidate blocks, then their text, then hits."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import TYPE_CHECKING

from logsearch.search.candidates import candidates
from logsearch.search.filters import Filters
from logsearch.search.forking import in_order
from logsearch.search.hits import Hit
from logsearch.search.query import Query
from logsearch.search.text import BlockText, Found, Place
from logsearch.store.catalog import Run, Snapshot

if TYPE_CHECKING:
    from logsearch.search.run_data import RunData

_Task = tuple[Place, list[int] | None]  # a block, and those of its slots that the filters allow
_BLOCK_COST = 8 << 10  # taking up a block costs as much as scanning this many bytes


def run_data(snapshot: Snapshot, run: Run) -> "RunData":
    """Loads NumPy and pyarrow, which a search with no fields does without."""
    from logsearch.search.run_data import RunData

    return RunData.of(snapshot, run)


def _selected(snapshot: Snapshot, places: Iterable[Place], filters: Filters) -> Iterator[_Task]:
    from logsearch.search.selection import Selection

    selection = Selection(filters)
    for place in places:
        if allowed := selection.slots(run_data(snapshot, place.file.run), place):
            yield place, allowed


def _size(task: _Task) -> int:
    place = task[0]
    sizes = place.segment.blocks.size
    return sizes[place.block + 1] - sizes[place.block] + _BLOCK_COST


def matches(
    snapshot: Snapshot,
    query: Query,
    runs: Sequence[Run] | None = None,
    filters: Filters | None = None,
    done: Container[Run] = (),
    most_blocks: int | None = None,
    jobs: int = 1,
) -> Iterator[Found]:
    """The matching records of each block that has some.

    With one job, the caller may add runs to `done` as it goes. With more, a long scan forks this process.
    """

    def verified(task: _Task) -> tuple[list[int], list[int], list[bytes]]:
        place, allowed = task
        found = query.match(BlockText(place, place.segment.text(place.block)), allowed)
        return found.slots, found.lines, found.texts

    # Freeing one large allocation stops glibc from returning each block's pages, only to fault them in again.
    bytes(4 << 20)
    places = islice(candidates(snapshot, query.need, runs), most_blocks)
    wanted = (place for place in places if place.file.run not in done)
    tasks = _selected(snapshot, wanted, filters) if filters else ((place, None) for place in wanted)
    for (place, _), (slots, lines, texts) in in_order(verified, tasks, _size, jobs):
        if slots:
            yield Found(place, slots, lines, texts)


def limited(blocks: Iterable[Found], limit: int | None) -> Iterator[Found]:
    """The first `limit` records."""
    if limit is None:
        yield from blocks
        return
    for found in blocks if limit > 0 else ():
        yield found.head(limit)
        limit -= len(found.slots)
        if limit <= 0:
            return


def as_hits(snapshot: Snapshot, blocks: Iterable[Found], fields: bool) -> Iterator[Hit]:
    for found in blocks:
        file = found.place.file
        texts = [text.decode(errors="replace") for text in found.texts]
        values = run_data(snapshot, file.run).hit_fields(found.place, found.slots) if fields else ()
        hits = map(Hit, repeat(file.run.name), repeat(file.path), found.lines, texts, *values)
        if found.context:
            yield from (
                hit._replace(context=slot in found.context)
                for hit, slot in zip(hits, found.slots, strict=True)
            )
        else:
            yield from hits


def find(
    snapshot: Snapshot,
    query: Query,
    runs: Sequence[Run] | None = None,
    filters: Filters | None = None,
    *,
    fields: bool = True,
) -> Iterator[Hit]:
    """The hits in run, file and line order. Without `fields` they have only those three and the text."""
    return as_hits(snapshot, matches(snapshot, query, runs, filters), fields)
