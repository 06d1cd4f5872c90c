"""Chooses the statements to read for settings: those near flagged ones, and those that go on from them."""

import numpy as np

from logsearch import columns
from logsearch.runs.lines import FileLines
from logsearch.runs.settings.reader import BEGINS, FAR, NEAR, SettingsReader
from logsearch.runs.statements import StatementBatch
from logsearch.tables.arrow_columns import Column

_OPENING = 100  # lines of each attempt that are read whatever their flags
_NEAR = 2  # lines around a flagged one that are read too: a title, or a key with no value
_AT_ONCE = 64  # statements that are cut out of a stretch together


def _spans(lines: FileLines) -> Column:
    """The start and the end of each series of lines that must be read, in turn."""
    around, flagged = lines.between(lines.start - _NEAR, lines.stop + _NEAR), [np.zeros(0, np.int64)]
    for stretch in around.stretches():
        if len(rows := np.flatnonzero(stretch["flags"] & columns.SETTING)):
            flagged.append(stretch.field("line")[rows[stretch["step"][rows] < 0]])
    near = np.concatenate(flagged)
    near = near[(near >= around.start) & (near < around.stop)]
    firsts = np.append(lines.start, near - _NEAR)
    lasts = np.maximum.accumulate(np.append(lines.start + _OPENING - 1, near + _NEAR))
    apart = firsts[1:] > lasts[:-1] + 1
    return np.column_stack((firsts[np.append(True, apart)], lasts[np.append(apart, True)] + 1)).ravel()


def _marks(batch: StatementBatch, spans: Column, reader: SettingsReader) -> Column:
    """One statement of each template is looked at."""
    near = np.flatnonzero(spans.searchsorted(batch.lines, "right") & 1)
    _, firsts, which = np.unique(batch["template"][near], return_index=True, return_inverse=True)
    examples = batch.only(near[firsts])
    begin = np.array(reader.meanings.may_begin(examples.texts(), examples.places), bool)
    marks = np.full(len(batch), FAR, np.uint8)
    marks[near] = np.where(begin[which], BEGINS, NEAR)
    marks[: batch.lines.searchsorted(reader.top)] = BEGINS
    return marks


def _feed_batch(batch: StatementBatch, spans: Column, reader: SettingsReader) -> None:
    marks, at = _marks(batch, spans, reader).tobytes(), 0
    while 0 <= (at := at if reader.busy else marks.find(BEGINS, at)) < len(marks):
        picks = slice(at, at := at + _AT_ONCE)
        reader.feed(
            batch.lines[picks].tolist(), marks[picks], (some := batch.only(picks)).texts(), some.places
        )


def feed(lines: FileLines, reader: SettingsReader) -> None:
    """Gives the reader the statements that may begin a setting, and those that follow while it is busy."""
    spans, stretches = _spans(lines), lines.stretches()
    starts = [stretch.extent.first_line for stretch in stretches]
    before, after = (
        spans.searchsorted([starts, [*starts[1:], lines.stop - 1]], "right").tolist() if starts else ([], [])
    )
    for stretch, first, last in zip(stretches, before, after, strict=True):
        if first & 1 or first < last or reader.wants(stretch.extent.first_line):
            _feed_batch(lines.batch_in(stretch), spans, reader)
        else:
            reader.flush()
    reader.flush()
