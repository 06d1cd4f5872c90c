"""The lines that bear on a verdict, beside that of its cause."""

from logsearch.runs.statements import Statement, ends_of
from logsearch.tables.rows import Row, spelled


def place_of(said: Statement) -> Row:
    return {"file": spelled(said.file.path), "line": 1 if said.stretch.extent.by_record else said.line}


def evidence_of(said: Statement) -> Row:
    return place_of(said) | {"text": ends_of(said.text)}
