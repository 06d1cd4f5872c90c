"""Chooses the records to read for settings: those near flagged ones, and those that go on from them."""

import numpy as np

from logsearch import columns
from logsearch.runs.arrow_columns import Column
from logsearch.runs.lines import block_at
from logsearch.runs.run_data import RunData
from logsearch.runs.settings.reader import BEGINS, FAR, NEAR, SettingsReader
from logsearch.runs.statements import Spoken
from logsearch.store.catalog import File

_OPENING = 100  # lines of each attempt that are read whatever their flags
_NEAR = 2  # lines around a flagged one that are read too: a title, or a key with no value
_AT_ONCE = 64  # statements that are cut out of a block together


def _spans(data: RunData, file: File, lines: range) -> Column:
    """The start and the end of each series of lines that must be read, in turn."""
    around = range(lines.start - _NEAR, lines.stop + _NEAR)
    flagged = [np.zeros(0, np.int64)]
    for stretch in data.stretches(file, around):
        if len(rows := np.flatnonzero(stretch["flags"] & columns.SETTING)):
            flagged.append(stretch.lines[rows[stretch["step"][rows] < 0]])
    near = np.concatenate(flagged)
    near = near[(near >= around.start) & (near < around.stop)]
    firsts = np.append(lines.start, near - _NEAR)
    lasts = np.maximum.accumulate(np.append(lines.start + _OPENING - 1, near + _NEAR))
    apart = firsts[1:] > lasts[:-1] + 1
    return np.column_stack((firsts[np.append(True, apart)], lasts[np.append(apart, True)] + 1)).ravel()


def _marks(spoken: Spoken, rows: Column, spans: Column, reader: SettingsReader) -> Column:
    """Of these statements. One of each template is looked at."""
    lines = spoken.lines[rows]
    near = np.flatnonzero(spans.searchsorted(lines, "right") & 1)
    _, firsts, which = np.unique(spoken.template[rows[near]], return_index=True, return_inverse=True)
    firsts = rows[near[firsts]]
    begin = np.array(reader.meanings.may_begin(spoken.texts(firsts), spoken.places[:, firsts]), bool)
    marks = np.full(len(rows), FAR, np.uint8)
    marks[near] = np.where(begin[which], BEGINS, NEAR)
    marks[: lines.searchsorted(reader.top)] = BEGINS
    return marks


def _feed_block(spoken: Spoken, lines: range, spans: Column, reader: SettingsReader) -> None:
    start, stop = spoken.lines.searchsorted((lines.start, lines.stop))
    rows = start + np.flatnonzero(~spoken.silent[start:stop])
    marks, at = _marks(spoken, rows, spans, reader).tobytes(), 0
    while 0 <= (at := at if reader.busy else marks.find(BEGINS, at)) < len(marks):
        picks = rows[at : at + _AT_ONCE]
        reader.feed(
            spoken.lines[picks].tolist(),
            marks[at : at + _AT_ONCE],
            spoken.texts(picks),
            spoken.places[:, picks],
        )
        at += _AT_ONCE


def feed(data: RunData, file: File, lines: range, reader: SettingsReader) -> None:
    """Gives the reader the records of these lines that may begin a setting, and those that follow while it is busy."""
    spans, places = _spans(data, file, lines), data.places(file, lines)
    starts = [place.first_line for place in places]
    before, after = spans.searchsorted([starts, [*starts[1:], lines[-1]]], "right").tolist()
    for place, first, last in zip(places, before, after, strict=True):
        if first & 1 or first < last or reader.wants(place.first_line):
            _feed_block(block_at(data.snapshot, place).spoken, lines, spans, reader)
        else:
            reader.flush()
    reader.flush()
