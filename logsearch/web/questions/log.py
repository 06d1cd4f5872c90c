"""The question of the view of a log."""

from typing import Any

from logsearch.api.archive import Archive
from logsearch.queries.log import LogName, excerpt
from logsearch.reports.view import Position
from logsearch.tables.rows import Row
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.pieces import Spans, pieces_of
from logsearch.web.questions.plain import LONGEST_TEXT

_MOST_AROUND = 500  # rows on each side
_MOST_OWN = 200  # the last of the span itself, of which carriage returns can make any number
_LONGEST_WHOLE = 1_000_000  # bytes of a record that the reader has opened


def _row(row: Row, size: int, spans: Spans) -> Row:
    kept = {name: row[name] for name in ("line", "record", "first", "level", "rank", "redraws", "context")}
    return kept | pieces_of(row["text"], size, lambda _: spans)


def log(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The records of a span and those around it. `above` and `below` say if more follow.

    The span is a `line`, or one `record` of it, or from the position `from` up to `to`. In it, the bytes of `match` are
    highlighted, `unfold` shows each redraw, and `whole` more of a long record.
    """
    line, record = max(asked.whole("line", 1), 1), asked.optional("record")
    start = Position(*asked.pair("from") or (line, record or 0))
    end = Position(*asked.pair("to") or ((line + 1, 0) if record is None else (line, record + 1)))
    name = LogName(
        asked.needed("file"), asked.texts("run"), asked.optional("version"), asked.optional("attempt")
    )
    before, after = (asked.whole(side, 100, _MOST_AROUND) for side in ("before", "after"))
    opened, found = excerpt(
        archive, name, (start, end), before, after, asked.text("rank"), _MOST_OWN, asked.flag("unfold")
    )
    size, match = _LONGEST_WHOLE if asked.flag("whole") else LONGEST_TEXT, asked.pair("match")
    return {
        "run": opened.file.run.name,
        "file": opened.file.path,
        "lines": opened.file.lines,
        "bytes": opened.file.size,
        "version": opened.version,
        "versions": opened.versions,
        "guessed": opened.guessed,
        "edited": bool(opened.file.edited),
        "rows": [
            _row(row, LONGEST_TEXT, []) if row["context"] else _row(row, size, [match] if match else [])
            for row in found.rows
        ],
        "above": found.above,
        "below": found.below,
    }
