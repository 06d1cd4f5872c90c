"""MLPerf's `:::MLLOG` records and the older `:::MLL`: their events, hyper-parameters and intervals."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

MARK = ":::MLL"
"""Every such record has this."""
INTERVAL_QUERIES = [f"{MARK}* {word}" for word in ("start", "stop", "INTERVAL_END")]
ONCE = ("init", "run")
"""The intervals that a launch has one of."""

_MARKER = re.compile(r":::MLLOG +(?=\{)|:::MLL +(\d{1,12}(?:\.\d{1,9})?) +(\S{1,200}): +(?=\{)")
_HAPPENING = re.compile(
    r"cache_clear|weights_initialization|tracked_stats|status|save_model|throughput|current_lr|trained_samples"
    r"|(?:train|eval)_(?:loss|accuracy|error)|\w*_per_sec\w*|(?:init|run|epoch|block|eval)_(?:start|stop)"
)
_MOMENT = {"epoch_num", "step_num", "step", "samples_count", "first_epoch_num"}
_COUNTERS = ("epoch_num", "first_epoch_num", "step", "step_num", "samples_count")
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


def hyperparameters(text: str) -> Iterator[tuple[str, Any]]:
    """The key and value of each event that has a value and belongs to no moment of training."""
    for key, value, kind, _, metadata in events(text):
        point = kind in (None, "POINT_IN_TIME") and value is not None and not isinstance(value, dict)
        if point and not _HAPPENING.fullmatch(key) and _MOMENT.isdisjoint(metadata):
            yield key, value


def interval_edges(text: str) -> Iterator[tuple[str, str | None, float | None, str | None]]:
    """For each start or end of an interval: its name, its status or None at a start, its time in seconds, and the
    counter that tells it from others of its name."""
    for event in events(text):
        name, _, edge = event.key.rpartition("_")
        if name and (edge in ("start", "stop") or (edge == "end" and event.kind == "INTERVAL_END")):
            ended = edge != "start" or event.kind == "INTERVAL_END"
            status = "completed" if event.metadata.get("status", "success") == "success" else "failed"
            counter = next((str(event.metadata[key]) for key in _COUNTERS if key in event.metadata), None)
            yield (
                name,
                status if ended else None,
                None if event.milliseconds is None else event.milliseconds / 1000,
                counter,
            )
