"""A query: which blocks can match it, and which of a block's records do."""

from collections.abc import Sequence
from copy import copy
from itertools import islice
from typing import Literal

from logsearch.errors import LogsearchError
from logsearch.search import plan
from logsearch.search.matchers import Anchor, Matcher, Terms, rarity
from logsearch.search.text import BlockText, Found

Mode = Literal["terms", "fixed", "regex"]

_SAMPLED_ANCHORS = 4
_TRIAL_HOPS = 24
_HOP_COST = 700
"""Hopping to one candidate record costs about as much as splitting this many bytes into records."""


def _matcher(query: str, mode: Mode, match_case: bool) -> Matcher:
    if mode == "regex":
        from logsearch.search.regex import Regex

        return Regex(query, not match_case)
    if mode == "fixed" and ("\n" in query or "\r" in query):
        raise LogsearchError("a record never holds a line end; give each line with its own -e")
    return Terms(query, not match_case, mode == "fixed")


def _hop(haystack: bytes, anchor: Anchor, wary: bool) -> list[tuple[int, int]] | None:
    """The spans of the records that hold the anchor. If `wary`, None as soon as they prove to be many."""
    spans: list[tuple[int, int]] = []
    find, back = haystack.find, haystack.rfind
    for text in anchor:
        position, credit = find(text), len(spans) + _TRIAL_HOPS
        while position >= 0:
            end = find(b"\n", position)
            end = len(haystack) if end < 0 else end
            spans.append((back(b"\n", 0, position) + 1, end))
            if wary and len(spans) > credit + end // _HOP_COST:
                return None
            position = find(text, end + 1)
    return spans if len(anchor) == 1 else list(set(spans))


class _Scanner:
    """Runs one matcher over blocks, hopping between the places of the anchor that was last seen to be rare."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self._anchors = sorted(dict.fromkeys(matcher.anchors), key=rarity, reverse=True)[:_SAMPLED_ANCHORS]

    def candidates(self, haystack: bytes) -> list[tuple[int, int]] | None:
        """The spans of the records that may match; None if they are so many that splitting is quicker."""
        anchors = self._anchors
        for anchor in anchors:
            if (spans := _hop(haystack, anchor, wary=True)) is not None:
                self._anchors = [anchor, *(other for other in anchors if other != anchor)]
                break
        else:
            if not (anchors and self.matcher.slow):
                return None
            spans = _hop(haystack, anchors[0], wary=False) or []
        for anchor in self._anchors[1:] if self.matcher.slow else ():
            spans = list({span for text in anchor for span in spans if haystack.find(text, *span) >= 0})
        return spans


class Query:
    """Records that match any of `any_of` (every record, if it is empty) and none of `none_of`."""

    def __init__(
        self,
        any_of: Sequence[str],
        none_of: Sequence[str] = (),
        mode: Mode = "terms",
        match_case: bool = False,
    ) -> None:
        if mode != "regex" and (words := "".join([*any_of, *none_of])).lower() == words.upper():
            match_case = True  # with no letters to fold, lowering each block would be wasted
        self._wanted = [_Scanner(_matcher(query, mode, match_case)) for query in any_of or [""]]
        self._unwanted = [_matcher(query, mode, match_case) for query in none_of]
        self.needs = [scanner.matcher.need for scanner in self._wanted]  # one for each alternative
        self.need = plan.any_of(self.needs)
        self._folds = self._wanted[0].matcher.folds
        self._lowers = self._folds or (mode == "regex" and any(each.matcher.anchors for each in self._wanted))

    def only(self, numbers: Sequence[int]) -> "Query":
        """The query with just these alternatives, for a block that the others cannot match."""
        narrowed = copy(self)
        narrowed._wanted = [self._wanted[number] for number in numbers] or self._wanted
        return narrowed

    def _keep(self, matchers: list[Matcher], records: list[bytes], slots: list[int]) -> list[int]:
        if len(matchers) == 1:
            slots = matchers[0].keep(records, slots)
        else:
            slots = sorted({slot for matcher in matchers for slot in matcher.keep(records, slots)})
        for matcher in self._unwanted:
            dropped = set(matcher.keep(records, slots))
            slots = [slot for slot in slots if slot not in dropped]
        return [slot for slot in slots if records[slot].strip()]

    def match(self, block: BlockText, allowed: list[int] | None = None) -> Found:
        """The block's matching records, among the `allowed` slots if they are given."""
        text = block.text
        haystack = text.lower() if self._lowers else text
        compared = haystack if self._folds else text
        spans: set[tuple[int, int]] = set()
        dense = []
        for scanner in self._wanted:
            candidates = scanner.candidates(haystack) if allowed is None else None
            if candidates is None:
                dense.append(scanner.matcher)
            elif candidates:
                records = [compared[start:end] for start, end in candidates]
                spans.update(
                    candidates[n] for n in self._keep([scanner.matcher], records, list(range(len(records))))
                )
        hopped = block.at_spans(sorted(spans))
        if not dense:
            return hopped
        originals = block.records()
        records = compared.split(b"\n") if self._folds else originals
        slots = self._keep(dense, records, list(range(len(records))) if allowed is None else allowed)
        return block.at_slots(sorted({*slots, *hopped.slots}) if spans else slots, originals)

    def spans(self, record: bytes) -> list[tuple[int, int]]:
        """What to highlight in a record: the first few matches of each query, in order."""
        record = record.lower() if self._folds else record
        return sorted(span for each in self._wanted for span in islice(each.matcher.spans(record), 200))
