"""A record's text for the page: masked, cut to a part if it is long, and split where it is highlighted."""

from collections.abc import Callable
from typing import Any

from logsearch.credentials import masked
from logsearch.web.questions.plain import Ready

Spans = list[tuple[int, int]]

_LEAD = 120  # bytes of a long record that are shown before its first highlight
_MARGIN = (
    4000  # bytes on each side that are masked with the part, since half a credential may not be known for one
)


def _character_start(text: bytes, position: int) -> int:
    while 0 < position < len(text) and text[position] & 0xC0 == 0x80:
        position -= 1
    return position


def pieces_of(text: str, size: int, spans_of: Callable[[bytes], Spans]) -> dict[str, Any]:
    """About `size` bytes of a record, which take in the first of the spans that `spans_of` finds in it.

    `pieces` are plain and highlighted by turns, `cut` has the bytes left out before and after them, and `match` is that
    first span.
    """
    record = text.encode("utf-8", "replace")
    spans = spans_of(record)
    late = len(record) > size and spans and spans[0][1] > size - _LEAD
    start = _character_start(record, max(min(spans[0][0], len(record)) - _LEAD, 0) if late else 0)
    end = _character_start(record, min(start + size, len(record)))
    low, high = max(start - _MARGIN, 0), end + _MARGIN
    hidden = record[:low] + masked(record[low:high]) + record[high:]
    if hidden != record:  # a highlight within a mask would tell what it hides
        spans = spans_of(hidden)
    edges = [start]
    for first, last in spans:
        if max(first, edges[-1]) < min(last, end):
            edges += [max(first, edges[-1]), min(last, end)]
    pieces = (hidden[a:b].decode(errors="ignore") for a, b in zip(edges, [*edges[1:], end], strict=True))
    return {"pieces": Ready(pieces), "cut": [start, len(record) - end], "match": spans[0] if spans else None}
