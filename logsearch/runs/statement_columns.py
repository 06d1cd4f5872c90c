"""The text of a stretch's statements, and where the stored parse places each one's speaker and message."""

from codecs import BOM_UTF8
from functools import cached_property
from typing import Any

import numpy as np

from logsearch.columns import BLANK, SILENT
from logsearch.formats.remembering import ZEROED, remember
from logsearch.kernels.parse.readings import Readings
from logsearch.tables.arrow_columns import Column

PLACES = ("inner", "message", "body", "end", "outer_speaker", "inner_speaker")
_ENDLESS = (1 << 31) - 1

Answers = dict[object, Any]
"""What rules have said of one template, by the rule."""

_answers: dict[bytes, Answers] = {}
"""By the template of a statement's own text. Runs repeat each other, so it serves all of them."""


def places_in(readings: Readings) -> Column:
    """A row for each of PLACES, with a column for each statement. Where the parse has none, a part has no prefix."""
    places = np.maximum([readings[name] for name in PLACES], 0)
    np.maximum(places[1], places[0], out=places[1])
    np.maximum(places[2], places[1], out=places[2])
    places[3, readings["end"] < 0] = _ENDLESS
    return places


def speaker_of(record: bytes, outer: int, nested: int) -> bytes:
    """Cuts out the speaker's labels, given their packed offsets and lengths."""
    return (record[outer & 0xFFFF :][: outer >> 16] + record[nested & 0xFFFF :][: nested >> 16]).replace(
        b" ", b""
    )


class _Views(dict[str, memoryview]):
    """Columns whose single values are quick to get. Each is read when it is first asked for."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings

    def __missing__(self, name: str) -> memoryview:
        return self.setdefault(name, self._readings[name].data)


class StatementColumns:
    """Those of one stored stretch, whose tables have `table_size` rows. A statement is known by its row here."""

    def __init__(self, readings: Readings, table_size: int) -> None:
        self.readings, self.views = readings, _Views(readings)
        self._table_rows = (
            None if readings.rows_before[-1] == table_size else readings.by_row(np.arange(table_size))
        )
        self.templates, self._answers = self.views["template"], dict[int, Answers]()
        self.possible: dict[object, dict[int, bool]] = {}
        """For each rule, False for the templates of which it is known to hold of no statement."""

    def table_rows(self, rows: Any) -> Any:
        """The row of the tables for one row or for a column of them. They differ only in format 1."""
        return rows if self._table_rows is None else self._table_rows[rows]

    def rows_of_table(self, rows: slice) -> slice:
        """The statements of some consecutive rows of the tables."""
        if self._table_rows is None:
            return rows
        return slice(*self.readings.rows_before[[rows.start, rows.stop]].tolist())

    def rows_of_records(self, records: Column) -> Column:
        """The statements of these records in which something follows the prefixes."""
        before = self.readings.rows_before
        rows: Column = before[records]
        if before[-1] >= len(before):  # some record has several
            counts = before[records + 1] - rows
            rows = (rows - (counts.cumsum() - counts)).repeat(counts) + np.arange(counts.sum())
        return rows[self.spoken[rows]]

    @cached_property
    def spoken(self) -> Column:
        """A mask of the statements in which something follows the prefixes."""
        return self.readings["flags"] & (BLANK | SILENT) == 0  # type: ignore[no-any-return]

    @cached_property
    def texts(self) -> tuple[bytes, Column, Column]:
        """As `Readings.texts` gives them."""
        return self.readings.texts()

    @cached_property
    def places(self) -> Column:
        return places_in(self.readings)

    @cached_property
    def _wholes(self) -> tuple[bytes, memoryview, memoryview]:
        text, starts, ends = self.texts
        return text, starts.data, ends.data

    @cached_property
    def _spans(self) -> tuple[Any, ...]:
        return *self._wholes, *(column.data for column in self.places)

    def record(self, row: int) -> bytes:
        """All the text of a statement, with any byte-order mark."""
        text, starts, ends = self._wholes
        return text[starts[row] : ends[row]].rstrip(b"\r\n")

    def own(self, row: int) -> bytes:
        text, starts, ends, inner, _, _, end, _, _ = self._spans
        own: bytes = text[starts[row] : ends[row]].rstrip(b"\r\n")[inner[row] : end[row]]
        return own.removeprefix(BOM_UTF8)

    def parts(self, row: int) -> tuple[str, str, str, str, str]:
        """The `text`, `speaker`, `own`, `message` and `body`, as a `Statement` has them."""
        text, starts, ends, inners, messages, bodies, own_ends, outers, nesteds = self._spans
        data = text[starts[row] : ends[row]].rstrip(b"\r\n")
        inner, message, body, end = inners[row], messages[row], bodies[row], own_ends[row]
        whole = data.removeprefix(BOM_UTF8).decode("utf-8", "replace")
        own = (
            data[inner:end].removeprefix(BOM_UTF8).decode("utf-8", "replace")
            if inner or end < _ENDLESS
            else whole
        )
        said = data[message:end].decode("utf-8", "replace") if message > inner else own
        labelled = outers[row] or nesteds[row]
        speaker = speaker_of(data, outers[row], nesteds[row]).decode("utf-8", "replace") if labelled else ""
        return (
            whole,
            speaker,
            own,
            said,
            data[body:end].decode("utf-8", "replace") if body > message else said,
        )

    def answers(self, row: int) -> Answers:
        """Those for a statement's template."""
        if (answers := self._answers.get(self.templates[row])) is None:
            if (answers := _answers.get(template := self.own(row).translate(ZEROED))) is None:
                answers = remember(_answers, template, {})
            self._answers[self.templates[row]] = answers
        return answers
