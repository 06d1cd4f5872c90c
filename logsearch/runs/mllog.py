"""Parses MLPerf's `:::MLLOG` records and the older `:::MLL`."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_MARKER = re.compile(r":::MLLOG +(?=\{)|:::MLL +(\d{1,12}(?:\.\d{1,9})?) +(\S{1,200}): +(?=\{)")
_MOST_ON_A_LINE = 64
_decode = json.JSONDecoder().raw_decode


class Event(NamedTuple):
    key: str
    value: Any
    kind: str | None  # POINT_IN_TIME, INTERVAL_START or INTERVAL_END, where the record says
    milliseconds: float | None
    metadata: dict[str, Any]


def events(text: str) -> Iterator[Event]:
    """The well-formed records in a line, onto which several ranks may have written."""
    for _, marker in zip(range(_MOST_ON_A_LINE), _MARKER.finditer(text), strict=False):
        try:
            record, _ = _decode(text, marker.end())
        except (ValueError, RecursionError):
            continue
        key = marker[2] or record.get("key")
        time = round(float(marker[1]) * 1000, 3) if marker[1] else record.get("time_ms")
        metadata, kind = record.get("metadata"), record.get("event_type")
        if isinstance(key, str) and key.isprintable():
            yield Event(
                key,
                record.get("value"),
                kind if isinstance(kind, str) else None,
                time if isinstance(time, int | float) and abs(time) < 1e15 else None,
                metadata if isinstance(metadata, dict) else {},
            )
