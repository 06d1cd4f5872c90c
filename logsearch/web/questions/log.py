"""The question of the view of a log."""

from typing import Any

from logsearch.api import Archive
from logsearch.runs.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.catalog import versions_of

_MOST_AROUND = 500  # records on each side
_MOST_ROWS = 3000  # since carriage returns can make any number of records of one line
_FIELDS = ["line", "text", "level", "rank", "redraws"]


def log(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The records around a line, or around the last if the file has fewer. `above` and `below` say if more follow."""
    versions = versions_of(archive, asked.needed("file"), asked.texts("run"))
    file, lines = versions[-1], max(version.lines for version in versions)
    line = min(max(asked.whole("line", 1, 10**18), 1), lines)
    before, after = (asked.whole(side, 100, _MOST_AROUND) for side in ("before", "after"))
    rows, total = [], 0
    if lines:
        table = archive.view(
            f"{file.path}:{line}", before=before, after=after, rank=asked.text("rank"), run=file.run.name
        )
        rows, total = list(rows_of(table.select(_FIELDS).slice(0, _MOST_ROWS))), table.num_rows
    return {
        "run": file.run.name,
        "file": file.path,
        "lines": lines,
        "bytes": file.size,
        "line": line,
        "rows": rows,
        "left_out": total - len(rows),
        "above": sum(row["line"] < line for row in rows) == before,
        "below": sum(row["line"] > line for row in rows) == after or total > len(rows),
    }
