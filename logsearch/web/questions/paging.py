"""Cuts a long table into pages."""

from collections.abc import Sequence
from typing import Any

from logsearch.web.questions.asked import Asked

PAGE = 100  # rows


def page_of(rows: Sequence[Any], asked: Asked) -> dict[str, Any]:
    """The `rows` of the page asked for or else of the last, their `start` and the `total`."""
    start = max(min(asked.whole("page", 1) - 1, (len(rows) - 1) // PAGE), 0) * PAGE
    return {"rows": rows[start : start + PAGE], "total": len(rows), "start": start}
