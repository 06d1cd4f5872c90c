"""What a program said: each statement with its speaker and its message, as the stored parse places them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from logsearch.columns import SILENT
from logsearch.kernels.parse.readings import Readings
from logsearch.runs.arrow_columns import Column
from logsearch.runs.finding import matches
from logsearch.runs.run_data import RunData
from logsearch.runs.times import seconds_of_year
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.reading import line_range
from logsearch.search.text import Found, Place
from logsearch.store.catalog import File, Run, Snapshot

AT_ONCE = 128
"""Records that are made statements together, where a reader may want only a few."""

_PLACES = ("inner", "message", "body", "end", "outer_speaker", "inner_speaker")


class Parts(NamedTuple):
    """Of `3: [rank9]: 2025-03-02 08:15:00 - root - INFO - done`, with the indentation of each kept."""

    speaker: str  # `3:[rank9]:`, the labels that tell processes apart
    own: str  # from `2025` on: what the program wrote
    message: str  # from `- root` on: less a stamp, or a whole header that a format knows
    body: str  # `done`: less all the logger's fields


def parts_of(data: bytes, text: str, places: Sequence[int]) -> Parts:
    """`text` is the data decoded, and `places` are its `_PLACES`."""
    inner, message, body, end, outer, nested = places
    if max(places) < 0:
        return Parts("", text, text, text)
    inner, stop = max(inner, 0), None if end < 0 else end
    message = max(message, inner)
    body = max(body, message)
    speaker = data[outer & 0xFFFF :][: outer >> 16] if outer >= 0 else b""
    speaker += data[nested & 0xFFFF :][: nested >> 16] if nested >= 0 else b""
    if len(data) == len(text):
        return Parts(
            speaker.replace(b" ", b"").decode("latin-1"),
            text[inner:stop],
            text[message:stop],
            text[body:stop],
        )
    tails = (data[start:stop].decode(errors="replace") for start in (inner, message, body))
    return Parts(speaker.replace(b" ", b"").decode(errors="replace"), *tails)


def places_in(readings: Readings, rows: Column) -> list[list[int]]:
    return np.stack([readings[name][rows] for name in _PLACES], axis=1).tolist()  # type: ignore[no-any-return]


class Statement(NamedTuple):
    """Most records are one. The fields that take a run's facts, or the stretch's text, are read when asked for."""

    line: int
    text: str
    speaker: str
    own: str
    message: str
    body: str
    data: RunData
    place: Place
    slot: int  # of its record
    number: int  # among that record's statements

    @property
    def file(self) -> str:
        return self.place.file.path

    @property
    def logged(self) -> bool:
        return len(self.body) < len(self.own)

    def field(self, name: str) -> Any:
        """One of a hit's."""
        return self.data.statement_values(self.place, np.array([self.slot]), self.number, name)[0]

    @property
    def rank(self) -> int | None:
        return self.field("rank")  # type: ignore[no-any-return]

    @property
    def host(self) -> str | None:
        return self.field("host")  # type: ignore[no-any-return]

    @property
    def time(self) -> datetime | None:
        return self.field("time")  # type: ignore[no-any-return]

    def says(self, *names: str) -> list[int]:
        """Its own values of these columns, with ABSENT for those that it lacks."""
        readings, before = self.data.readings(self.place)
        return [int(readings[name][before[self.slot] + self.number]) for name in names]

    @property
    def clock(self) -> float | None:
        """Its time in seconds, less its year: enough to tell how far apart two statements are."""
        return seconds_of_year(*self.says("own_minute", "own_micros"))


class Spoken:
    """The statements of some records, as columns, less the `silent` ones, in which nothing follows the prefixes."""

    def __init__(self, snapshot: Snapshot, found: Found, silent: bool = False) -> None:
        self._found, self._data = found, RunData.of(snapshot, found.place.file.run)
        self._readings, before = self._data.readings(found.place)
        slots = np.array(found.slots, np.int64)
        counts = before[slots + 1] - before[slots]
        records = np.repeat(np.arange(len(slots)), counts)
        numbers = np.arange(len(records)) - (counts.cumsum() - counts)[records]
        rows = before[slots][records] + numbers
        spoken = self._readings["flags"][rows] & (0 if silent else SILENT) == 0
        self._slots, self._numbers, self._rows = slots[records][spoken], numbers[spoken], rows[spoken]
        self.lines: list[int] = np.array(found.lines, np.int64)[records[spoken]].tolist()
        own = zip(records[spoken].tolist(), self._readings.unwrapped_texts(self._rows), strict=True)
        self.texts = [found.texts[record] if text is None else text for record, text in own]

    def own_texts(self) -> list[bytes]:
        """Each one's `Parts.own`."""
        starts, ends = np.maximum(self._readings["inner"][self._rows], 0), self._readings["end"][self._rows]
        spans = zip(
            self.texts, starts.tolist(), np.where(ends < 0, (1 << 31) - 1, ends).tolist(), strict=True
        )
        return [text[start:end] for text, start, end in spans]

    def field(self, name: str) -> list[Any]:
        return self._data.statement_values(self._found.place, self._slots, self._numbers, name)

    def statements(self) -> list[Statement]:
        data, place = self._data, self._found.place
        columns = (
            self.lines,
            self.texts,
            places_in(self._readings, self._rows),
            self._slots.tolist(),
            self._numbers.tolist(),
        )
        return [
            Statement._make(
                (
                    line,
                    text := said.decode(errors="replace"),
                    *parts_of(said, text, places),
                    data,
                    place,
                    slot,
                    number,
                )
            )
            for line, said, places, slot, number in zip(*columns, strict=True)
        ]


def statements_of(snapshot: Snapshot, found: Found) -> list[Statement]:
    return Spoken(snapshot, found).statements()


def statements_in(snapshot: Snapshot, blocks: Iterable[Found]) -> Iterator[Statement]:
    return (statement for found in blocks for statement in statements_of(snapshot, found))


def find(
    snapshot: Snapshot, query: Query, runs: Sequence[Run] | None, filters: Filters | None = None
) -> Iterator[Statement]:
    """Those of the matching records, in run, file and line order."""
    return statements_in(snapshot, matches(snapshot, query.as_spoken(), runs, filters))


def read_lines(
    snapshot: Snapshot, file: File, first: int = 1, last: int | None = None, silent: bool = False
) -> Iterator[Statement]:
    """Those of lines `first` to `last`."""
    for found in line_range(snapshot, file, first, file.lines if last is None else last):
        for at in range(0, len(found), AT_ONCE):
            yield from Spoken(snapshot, found.part(at, at + AT_ONCE), silent).statements()
