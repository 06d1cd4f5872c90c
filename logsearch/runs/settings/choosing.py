"""Chooses the records to read for settings: those near flagged ones, and those that go on from them."""

from bisect import bisect_left

import numpy as np

from logsearch import columns
from logsearch.runs.lines import AT_ONCE, Block, block_at
from logsearch.runs.run_data import RunData
from logsearch.runs.settings.reader import SettingsReader
from logsearch.store.catalog import File

_OPENING = 100  # lines of each attempt that are read whatever their flags
_NEAR = 2  # lines around a flagged one that are read too: a title, or a key with no value


def _spans(data: RunData, file: File, lines: range) -> tuple[list[int], list[int]]:
    """The first and the last of each series of lines that must be read."""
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
    return firsts[np.append(True, apart)].tolist(), lasts[np.append(apart, True)].tolist()


def _feed_heeded(block: Block, rows: range, reader: SettingsReader) -> None:
    """Leaves out the batches that only repeat what the reader has found nothing in."""
    for start in range(rows.start // AT_ONCE * AT_ONCE, rows.stop, AT_ONCE):
        batch = range(max(start, rows.start), min(start + AT_ONCE, rows.stop))
        if len(block.lines) <= 2 * AT_ONCE or not reader.ignores(block.templates(batch)):
            for said in block.statements(batch):
                reader.feed(said)


def _feed_block(
    block: Block, rows: range, spans: tuple[list[int], list[int]], reader: SettingsReader
) -> None:
    (firsts, lasts), at = spans, rows.start
    while at < rows.stop:
        span = bisect_left(lasts, line := block.lines[at])
        if span < len(lasts) and firsts[span] <= line:
            stop = min(block.between(line, lasts[span]).stop, rows.stop)
            _feed_heeded(block, range(at, stop), reader)
        else:
            stop = min(
                block.between(firsts[span], lasts[span]).start if span < len(lasts) else rows.stop, rows.stop
            )
            for said in block.statements(range(at, stop)) if reader.wants(line) else ():
                if not reader.wants(said.line):
                    reader.flush()
                    break
                reader.feed(said)
            if not reader.wants(line):
                reader.flush()
        at = stop


def feed(data: RunData, file: File, lines: range, reader: SettingsReader) -> None:
    """Gives the reader the records of these lines that are near flagged ones, or that it asks for."""
    firsts, lasts = spans = _spans(data, file, lines)
    places = data.places(file, lines)
    for place, end in zip(places, [*(each.first_line for each in places[1:]), lines[-1]], strict=True):
        span = bisect_left(lasts, place.first_line)
        if (span < len(lasts) and firsts[span] <= end) or reader.wants(place.first_line):
            block = block_at(data.snapshot, place)
            _feed_block(block, block.between(lines.start, lines[-1]), spans, reader)
        else:
            reader.flush()
    reader.flush()
