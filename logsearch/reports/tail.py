"""The last records of each file of a run, or of each of its ranks."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, BLANK, SILENT
from logsearch.finding.matches import as_hits
from logsearch.reports.last_words import in_order
from logsearch.reports.patterns.shapes import shape
from logsearch.runs.reader import IndexReader
from logsearch.runs.run import RunData
from logsearch.runs.stretch import FileStretch
from logsearch.runs.tools.torchrun import DeadWorkers
from logsearch.search.reading import file_places, read_block
from logsearch.search.text import Found, Place
from logsearch.store.catalog import File, Run
from logsearch.tables.arrow_columns import Column
from logsearch.tables.rows import Row


class _Record(NamedTuple):
    position: tuple[int, int, int]  # its stretch in the file, its block and its slot
    place: Place


def of_files(reader: IndexReader, run: Run, count: int, fields: bool) -> Iterator[Row]:
    for file in reader.files(run):
        blocks: list[Found] = []
        wanted = count
        for place in reversed(list(file_places(reader, file))):
            if wanted <= 0:
                break
            found = read_block(place)
            blocks.append(found.part(max(len(found) - wanted, 0), len(found)))
            wanted -= len(found)
        yield from (hit._asdict() for hit in as_hits(reader, filter(None, reversed(blocks)), fields))


def _last_in(stretch: FileStretch, ranks: Column, count: int) -> Iterator[tuple[int, _Record]]:
    """Each rank's last records in which something follows the prefixes, in order."""
    ranks = ranks[stretch.record_rows]
    said = stretch.by_record(stretch["flags"] & (BLANK | SILENT) == 0)[stretch.record_rows]
    records = np.flatnonzero(said & (ranks != ABSENT))
    records = records[np.argsort(ranks[records], kind="stable")]
    ends = np.searchsorted(ranks[records], ranks[records], "right")
    records = records[ends - np.arange(len(records)) <= count]
    places, firsts = stretch.places(), stretch.first_records[:-1]
    blocks = np.searchsorted(firsts - firsts[0], records, "right") - 1
    slots = records - (firsts - firsts[0])[blocks]
    for rank, block, slot in zip(ranks[records].tolist(), blocks.tolist(), slots.tolist(), strict=True):
        yield rank, _Record((stretch.extent.number, block, slot), places[block])


def _last_words(
    reader: IndexReader, data: RunData, file: File, count: int, dead: DeadWorkers
) -> Iterator[Row]:
    """Those of each rank in one file, in order."""
    last: dict[int, list[_Record]] = defaultdict(list)
    for stretch in data.stretches_of(file):
        ranks = dead.ranks_in(stretch)
        for rank, record in _last_in(stretch, ranks, count):
            last[rank].append(record)
            del last[rank][:-count]
    records = sorted((record for own in last.values() for record in own), key=lambda record: record.position)
    for place, group in groupby(records, lambda record: record.place):
        found = read_block(place)
        found = found.pick([bisect_left(found.slots, record.position[2]) for record in group])
        statements = list(data.batch_of(found))
        own = {each.text: each.own for each in statements} | {each.line: each.own for each in statements}
        for hit in as_hits(reader, [found], True):
            pattern = shape(own.get(hit.text) or own.get(hit.line, hit.text))
            yield {**hit._asdict(), "pattern": pattern}


def of_ranks(reader: IndexReader, run: Run, count: int) -> Iterator[Row]:
    """By rank. If a rank wrote to several files, the one that it wrote to last comes last, as in `ranks`."""
    dead = DeadWorkers(data := reader.run(run))
    words: dict[int, dict[File, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for file in data.files if count else ():
        for row in _last_words(reader, data, file, count, dead) if file.id in data.judged_files else ():
            words[row["rank"]][file].append(row)
    for _, own in sorted(words.items()):
        files = in_order(data, {file: rows[-1]["line"] for file, rows in own.items()})
        yield from [row for file in files for row in own[file]][-count:]
