"""Answers as JSON. Every text passes through here, where credentials are masked and what is too long is cut."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from logsearch.credentials import masked_value

LONGEST_TEXT = 4000  # characters
MOST_ITEMS = 20_000  # rows of the longest answers
_LARGEST_EXACT = 2**53  # of the whole numbers of JavaScript
_ADDRESSES = (
    "run",
    "file",
    "name",
    "commit",
    "chain",
)  # which the page sends back, so they must stay as they are


class Ready(list[Any]):
    """A list that needs no more masking, cutting or converting."""


def shortened(text: str, longest: int = LONGEST_TEXT) -> str:
    """Masks before it cuts, since half a credential may not be known for one."""
    shown = masked_value("", text[: longest + LONGEST_TEXT])
    return shown if len(text) <= longest else f"{shown[:longest]}… ({len(text):,} characters)"


def plain(value: Any) -> Any:
    """With only JSON's types, and with its texts masked and cut."""
    if value is None or isinstance(value, Ready):
        return value
    if isinstance(value, int):
        return value if abs(value) <= _LARGEST_EXACT else str(value)
    if isinstance(value, str):
        return shortened(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, Mapping):
        return {
            key: item if key in _ADDRESSES and isinstance(item, str) else plain(item)
            for key, item in value.items()
        }
    if isinstance(value, date):
        return value.isoformat()
    return [plain(item) for item in value]


def as_json(answer: Mapping[str, Any]) -> bytes:
    return json.dumps(plain(answer), separators=(",", ":"), allow_nan=False).encode()


def first_rows(rows: Sequence[Any], most: int) -> dict[str, Any]:
    """`rows`, and the `total` of which they are the first."""
    return {"rows": rows[:most], "total": len(rows)}
