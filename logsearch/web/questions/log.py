"""The question of the view of a log."""

from bisect import bisect_left, bisect_right
from typing import Any

from logsearch.api import Archive
from logsearch.queries.runs import versions_of
from logsearch.tables.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked

_MOST_AROUND = 500  # records on each side
_MOST_OWN = 2000  # the last of the line itself, of which carriage returns can make any number
_FIELDS = ["line", "text", "level", "rank", "redraws"]


def log(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The records around a line, or around the last if the file has fewer. `above` and `below` say if more follow."""
    versions = versions_of(archive, asked.needed("file"), asked.texts("run"))
    file, lines = versions[-1], max(version.lines for version in versions)
    line = min(max(asked.whole("line", 1), 1), lines)
    before, after = (asked.whole(side, 100, _MOST_AROUND) for side in ("before", "after"))
    rows, left_out = [], 0
    if lines:
        table = archive.view(
            f"{file.path}:{line}", before=before, after=after, rank=asked.text("rank"), run=file.run.name
        )
        numbers = table["line"].to_pylist()
        start, end = bisect_left(numbers, line), bisect_right(numbers, line)
        left_out = max(end - start - _MOST_OWN, 0)
        rows = [
            row
            for part in (table[:start], table[start + left_out :])
            for row in rows_of(part.select(_FIELDS))
        ]
    return {
        "run": file.run.name,
        "file": file.path,
        "lines": lines,
        "bytes": file.size,
        "line": line,
        "rows": rows,
        "left_out": left_out,
        "above": sum(row["line"] < line for row in rows) == before,
        "below": sum(row["line"] > line for row in rows) == after,
    }
