"""The table of a run's events: each statement that tells of an outcome, or marks where a launch begins."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import Role
from logsearch.runs.cache.facts import Fact
from logsearch.runs.events.classify import (
    EXCEPTION,
    NAN_CELL,
    TRACEBACK,
    MarkerKind,
    Signature,
    classifier_for,
)
from logsearch.runs.run import RunData
from logsearch.runs.spans import Span, over_spans
from logsearch.runs.statements import Statement, StatementBatch
from logsearch.runs.stretch import Stretch
from logsearch.tables.arrow_columns import Column

_EVENTS = Fact("runs.events.table:events_in")
_MOST_KINDS = 200  # of outcomes in a run, beyond which the classes of exceptions are not told apart
_CONSTANTS = {each: each for each in (TRACEBACK, EXCEPTION, NAN_CELL)}

Kind = tuple[Signature, str]
"""What the repeats of one error share: a signature, and the class of an exception."""


class Outcomes(NamedTuple):
    """A row for each statement that has a signature."""

    kind: Column
    part: Column  # its `FileStretch`, among those of the span or the run
    line: Column
    row: Column  # among the statements of that


class Markers(NamedTuple):
    """A row for each statement that marks a launch."""

    kind: Column
    part: Column
    line: Column
    minute: Column  # by the program's own clock
    micros: Column
    task: Column


class SpanEvents(NamedTuple):
    outcome_kinds: list[tuple[Signature, str]]
    outcomes: Outcomes | None
    marker_kinds: list[MarkerKind]
    markers: Markers | None


def _first_statements(stretch: Stretch) -> Column:
    """The row of the first statement of each of a stretch's parts."""
    rows = (stretch.rows.start + row for row in stretch.part_rows[:-1])
    return np.array([stretch.statements.rows_of_table(slice(row, row)).start for row in rows])


def _joined(parts: Sequence[Sequence[Column]]) -> Sequence[Column]:
    return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))


def events_in(data: RunData, span: Span, markers_only: bool, *further: FormatFile) -> SpanEvents:
    classifier = classifier_for((*further, *data.reader.formats))
    scan = data.reader.stretches.scan_for(classifier.marker_queries if markers_only else classifier.queries)
    meaning, before = classifier.marking if markers_only else classifier.meaning, 0
    outcome_kinds, marker_kinds = dict[Kind, int](), dict[MarkerKind, int]()
    outcomes, markers = [], []
    for stretch, own in span.stretches():
        if (records := stretch.matching_records(scan)) is not None:
            batch = StatementBatch(stretch, stretch.statements.rows_of_records(records))
            if len(own) < len(stretch.parts):
                batch = batch.only(slice(batch.part_starts[own.start], batch.part_starts[own.stop]))
            meanings, which = batch.answers(meaning, classifier.telling_digits)
            kinds = [
                outcome_kinds.setdefault((each.signature, each.exception), len(outcome_kinds))
                if each and each.signature
                else -1
                for each in meanings
            ]
            if max(kinds, default=-1) >= 0:
                told, kind, parts = _chosen(batch, kinds, which)
                rows = told.rows - stretch.derived(_first_statements)[parts]
                outcomes.append((kind, parts + (before - own.start), told.lines, rows.astype(np.int32)))
            kinds = [
                marker_kinds.setdefault(each.marker, len(marker_kinds)) if each and each.marker else -1
                for each in meanings
            ]
            if max(kinds, default=-1) >= 0:
                told, kind, parts = _chosen(batch, kinds, which)
                markers.append(
                    (
                        kind,
                        parts + (before - own.start),
                        told.lines,
                        told["own_minute"],
                        told["own_micros"],
                        told["task"],
                    )
                )
        before += len(own)
    return SpanEvents(
        list(outcome_kinds),
        Outcomes(*_joined(outcomes)) if outcomes else None,
        list(marker_kinds),
        Markers(*_joined(markers)) if markers else None,
    )


def _chosen(batch: StatementBatch, kinds: list[int], which: Column) -> tuple[StatementBatch, Column, Column]:
    """The statements whose meaning has a kind, with that kind and the index of their part of the stretch."""
    kind = np.array(kinds, np.int32).take(which)
    told = batch.only(chosen := kind >= 0)
    parts = np.searchsorted(batch.stretch.part_rows, told.stretch_rows, "right").astype(np.int32) - 1
    return told, kind[chosen], parts


class EventTable:
    """Those of one run, in file and line order. The messages of `further` go before those of the index's formats.

    Its `kind` columns are indices into `outcome_kinds` and `marker_kinds`.
    """

    def __init__(self, data: RunData, further: Sequence[FormatFile] = (), markers_only: bool = False) -> None:
        self.data, self.classifier = data, classifier_for((*further, *data.reader.formats))
        outcome_kinds, marker_kinds = dict[Kind, int](), dict[MarkerKind, int]()
        outcomes, markers, before = [], [], 0
        for span, found in over_spans(data, _EVENTS.given(markers_only, *further), SpanEvents):
            if found.outcomes:
                numbers = []
                for signature, name in found.outcome_kinds:
                    kind = _CONSTANTS.get(signature) or signature._replace(role=Role(signature.role)), name
                    kind = (
                        kind if kind in outcome_kinds or len(outcome_kinds) < _MOST_KINDS else (kind[0], "")
                    )
                    numbers.append(outcome_kinds.setdefault(kind, len(outcome_kinds)))
                kinds, parts, *rest = found.outcomes
                outcomes.append((np.array(numbers, np.int32).take(kinds), parts + before, *rest))
            if found.markers:
                numbers = [marker_kinds.setdefault(each, len(marker_kinds)) for each in found.marker_kinds]
                kinds, parts, *rest = found.markers
                markers.append((np.array(numbers, np.int32).take(kinds), parts + before, *rest))
            before += len(span.parts)
        self.outcome_kinds = list(outcome_kinds)
        self.marker_kinds = [each._replace(role=Role(each.role)) for each in marker_kinds]
        self.outcomes = Outcomes(*_joined(outcomes)) if outcomes else None
        self.markers = Markers(*_joined(markers)) if markers else None

    @cached_property
    def files(self) -> Column:
        """For each value of a `part` column, its file's place in the run."""
        return np.array([self.data.file_places[part.file.id] for part in self.data.parts])

    def statements(self, picks: Column) -> list[Statement]:
        """Those of some rows of `outcomes`."""
        assert self.outcomes
        statements = []
        for part, line, row in zip(*(column[picks].tolist() for column in self.outcomes[1:]), strict=True):
            stretch = self.data.parts[part]
            first = stretch.whole.derived(_first_statements).item(stretch.index)
            statements.append(Statement(stretch, first + row, line))
        return statements

    def batches(self, picks: Column) -> Iterator[StatementBatch]:
        """Likewise as columns, for rows that are in order."""
        assert self.outcomes
        parts, rows, stretches = self.outcomes.part[picks], self.outcomes.row[picks], self.data.stretches
        firsts = np.cumsum([0, *(len(stretch.parts) for stretch in stretches)])
        for stretch, first, (start, stop) in zip(
            stretches, firsts, pairwise(parts.searchsorted(firsts)), strict=False
        ):
            if start < stop:
                starts = stretch.derived(_first_statements)[parts[start:stop] - first]
                yield StatementBatch(stretch, starts + rows[start:stop])
