"""Runs many queries in one pass. Each block is tried only with those that the word index allows there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from logsearch.errors import DamagedIndexError
from logsearch.search.candidates import candidates
from logsearch.search.query import Query
from logsearch.search.text import BlockText, Found
from logsearch.store.catalog import Run, Snapshot
from logsearch.store.word_index import find_blocks


def sweep(snapshot: Snapshot, query: Query, runs: Sequence[Run]) -> Iterator[Found]:
    """What `scan.matches` gives, sooner where the query has dozens of alternatives."""

    @lru_cache(maxsize=256)
    def possible(name: str) -> dict[int, list[int]]:
        segment, numbers = snapshot.segment(name), defaultdict(list)
        for number, need in enumerate(query.needs):
            for block in find_blocks(segment, need, False):
                numbers[block].append(number)
        return numbers

    for place in candidates(snapshot, query.need, runs):
        try:
            narrowed = query.only(possible(place.segment.info.name)[place.block])
        except DamagedIndexError:  # `candidates` has warned of it
            narrowed = query
        found = narrowed.match(BlockText(place, place.segment.text(place.block)))
        if found.slots:
            yield found
