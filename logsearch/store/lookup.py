"""Finds the stretches of a segment that may hold a record with what a query needs.

A record's plain words are in its word set's document, and its other words in its stretch's. So a need is looked up in
parts that one document can satisfy, and their answers are joined here.
"""

from array import array
from collections.abc import Collection, Sequence
from functools import lru_cache

from logsearch.store.needs import ANYTHING, Need, for_segment, is_plain
from logsearch.store.segment import LOST, Segment
from logsearch.store.word_index import Documents, search

_ORDER = {"word": 0, "regex": 2, "any": 3, "walk": 4, "number": 5}
"""Of the parts of an "all": the selective and cheap come first. Its plain words have 1."""


def stretches_with(segment: Segment, totals: "array[int]") -> set[int]:
    """Those in which a running count over the blocks rises."""
    counts = [totals[block] for block in segment.first_blocks]
    return {number for number in range(len(counts) - 1) if counts[number] < counts[number + 1]}


def _is_one_query(need: Need, has_sets: bool) -> bool:
    """Whether a record satisfies it only if one document does."""
    if need.kind in ("word", "regex") or (has_sets and is_plain(need)):
        return True
    joins = need.kind == "any" or (need.kind == "all" and not has_sets)
    return joins and all(_is_one_query(part, has_sets) for part in need.parts)


@lru_cache(maxsize=2048)
def _lookups(need: Need, has_sets: bool) -> tuple[Need, ...]:
    """The parts of an "all" or an "any" in the order to look them up, with those that make one query joined."""
    joined = tuple(part for part in need.parts if _is_one_query(need._replace(parts=(part,)), has_sets))
    parts = [part for part in need.parts if part not in joined] + [need._replace(parts=joined)] * bool(joined)
    return tuple(
        sorted(parts, key=lambda part: _ORDER.get(part.kind, 1) if need.kind == "all" else part.kind != "any")
    )


class _Lookup:
    def __init__(self, segment: Segment, thorough: bool) -> None:
        self._segment, self._thorough, self._has_sets = segment, thorough, segment.info.has_sets

    def reach(self, found: Documents, among: set[int], level: int = 0) -> set[int]:
        """Those of these stretches in which such a record may be."""
        if not found.sets:
            return found.stretches & among
        listed = stretches_with(
            self._segment, self._segment.word_sets.totals(found.sets, level, counted=False)
        )
        return (found.stretches | listed) & among

    def _all(self, parts: Sequence[Need], among: set[int]) -> Documents:
        found = self.find(parts[0], among)
        for part in parts[1:]:
            if not (among := self.reach(found, among)):
                return Documents(set(), set())
            other = self.find(part, among)
            stretches = other.stretches & among
            if found.stretches - stretches:
                stretches |= self.reach(other, found.stretches & among)
            found = Documents(found.sets & other.sets, stretches)
        return found

    def _any(self, parts: Sequence[Need], among: set[int]) -> Documents:
        found = Documents(set(), set())
        for part in parts:  # words first, which may leave nothing to walk for
            other = self.find(part, among - found.stretches)
            found = Documents(found.sets | other.sets, found.stretches | other.stretches)
        return found

    def find(self, need: Need, among: set[int]) -> Documents:
        """Only what it says of these stretches counts."""
        segment = self._segment
        if need == ANYTHING or not among:
            return Documents(set(), among)
        if _is_one_query(need, self._has_sets):
            return search(segment, need, self._thorough)
        if need.kind == "number":
            return Documents(set(), set(segment.with_number(need.text, sorted(among))))
        if need.kind == "walk":
            doubtful = len(among) - len(self.reach(self.find(need.parts[0], among), among))
            worthwhile = doubtful > (len(segment.first_blocks) - 1) * segment.WALK_COST
            return self.find(Need("regex", need.text) if worthwhile else ANYTHING, among)
        return (self._all if need.kind == "all" else self._any)(_lookups(need, self._has_sets), among)


def find_stretches(
    segment: Segment, need: Need, thorough: bool, among: Collection[int] | None = None, level: int = 0
) -> list[int]:
    """Those of these stretches, or of all, that may hold a record with the need and the level, in order.

    `thorough` is as in `word_index.check_words`.
    """
    chosen = set(range(len(segment.first_blocks) - 1) if among is None else among)
    if segment.info.extractors == LOST:
        return sorted(chosen)
    lookup = _Lookup(segment, thorough)
    return sorted(lookup.reach(lookup.find(for_segment(need, segment.info.has_sets), chosen), chosen, level))


def count_records(
    segment: Segment, decisive: Need, thorough: bool, level: int, counted: bool
) -> "array[int]":
    """The running count over the blocks of the records in listed stretches that satisfy a plain need, and the level.

    `counted` is as in `WordSets.totals`.
    """
    sets = None if decisive == ANYTHING else search(segment, decisive, thorough).sets
    return segment.word_sets.totals(sets, level, counted)
