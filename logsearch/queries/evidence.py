"""Finds the run and the version of the lines that a verdict cites, which may be in a node's log or the accounting."""

from collections.abc import Iterable

from logsearch.queries.location import IndexLocation
from logsearch.queries.log import add_versions, has_text
from logsearch.runs.reader import IndexReader
from logsearch.tables.rows import Row


def _located(reader: IndexReader, line: Row) -> Row:
    """Of a file with several versions, the last that has the line's text."""
    files = reader.files_at(line["file"])
    fitting = (file for file in reversed(files) if len(files) == 1 or has_text(reader, file, line))
    file = next(fitting, files[-1] if files else None)
    return line | {
        "run": file and file.run.name,
        "version": reader.version_of(file) if file and files[1:] else None,
    }


def located(index: IndexLocation, lines: Iterable[Row]) -> list[Row]:
    """Each has `file`, `line` and `text`, and gains the `run` and the `version` that a link to it needs."""
    with index.reader() as reader:
        return [_located(reader, line) for line in lines]


def add_places(index: IndexLocation, verdicts: list[Row]) -> None:
    """Gives rows of `why` the `place` of their cause, as a link needs it."""
    own = []
    with index.reader() as reader:
        for row in verdicts:
            runs = {file.run.name for file in reader.files_at(row["file"])} if row["file"] else ()
            if runs and row["run"] not in runs:
                row["place"] = _located(reader, {name: row[name] for name in ("file", "line", "text")})
            else:
                own.append(row)
    add_versions(index, own)
    for row in own:
        row["place"] = {name: row.get(name) for name in ("run", "file", "line", "version", "attempt")}
