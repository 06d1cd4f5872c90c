"""What a program said: each statement with its speaker and its message, as the stored parse places them."""

from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from logsearch.columns import SILENT
from logsearch.kernels.parse.readings import Readings
from logsearch.kernels.text.layout import HIT, SLOT, TEXT_SIZE, TEXT_START
from logsearch.runs.arrow_columns import Column
from logsearch.runs.run_data import RunData
from logsearch.runs.times import seconds_of_year
from logsearch.search.text import Found, Place
from logsearch.store.catalog import Snapshot

_PLACES = ("inner", "message", "body", "end", "outer_speaker", "inner_speaker")
_ENDLESS = (1 << 31) - 1
_places: WeakKeyDictionary[Readings, Column] = WeakKeyDictionary()

Picks = Column | slice


def places_in(readings: Readings, rows: Picks) -> Column:
    """What `parts_of` takes, with a column for each of these rows."""
    if (places := _places.get(readings)) is None:
        places = _places[readings] = np.array([readings[name] for name in _PLACES])
        places[:3] = np.maximum.accumulate(np.maximum(places[:3], 0))
        places[3, places[3] < 0] = _ENDLESS
        places[4:] = np.maximum(places[4:], 0)
    return places[:, rows]


def speaker_of(record: bytes, outer: int, nested: int) -> bytes:
    """Given its last two places."""
    return (record[outer & 0xFFFF :][: outer >> 16] + record[nested & 0xFFFF :][: nested >> 16]).replace(
        b" ", b""
    )


def parts_of(records: Sequence[bytes], places: Column) -> list[tuple[str, str, str, str, str]]:
    """The `text`, `speaker`, `own`, `message` and `body` of each, as a `Statement` has them."""
    parts = []
    for data, inner, message, body, end, outer, nested in zip(records, *places.tolist(), strict=True):
        text, speaker = data.decode("utf-8", "replace"), ""
        own = data[inner:end].decode("utf-8", "replace") if inner or end < _ENDLESS else text
        said = data[message:end].decode("utf-8", "replace") if message > inner else own
        if outer or nested:
            speaker = speaker_of(data, outer, nested).decode("utf-8", "replace")
        parts.append(
            (text, speaker, own, said, data[body:end].decode("utf-8", "replace") if body > message else said)
        )
    return parts


class _Columns(dict[Any, list[Any]]):
    """Each is read when it is first asked for."""

    def __init__(self, read: Callable[[Any], list[Any]]) -> None:
        self._read = read

    def __missing__(self, name: Any) -> list[Any]:
        return self.setdefault(name, self._read(name))


def _own_values(data: RunData, place: Place, rows: Column, names: tuple[str, ...]) -> list[tuple[int, ...]]:
    readings = data.readings(place)[0]
    return list(zip(*(readings[name][rows].tolist() for name in names), strict=True))


class Company(NamedTuple):
    """What the statements that were made together share. It holds none of their stretch."""

    place: Place
    own: _Columns
    fields: _Columns


class Statement(NamedTuple):
    """Most records are one. The parts keep their indentation, and are here those of

    `3: [rank9]: 2025-03-02 08:15:00 - root - INFO - done`
    """

    line: int
    text: str
    speaker: str  # `3:[rank9]:`, the labels that tell processes apart
    own: str  # from `2025` on: what the program wrote
    message: str  # from `- root` on: less a stamp, or a whole header that a format knows
    body: str  # `done`: less all the logger's fields
    company: Company
    at: int  # among its company

    @property
    def place(self) -> Place:
        return self.company.place

    @property
    def file(self) -> str:
        return self.company.place.file.path

    @property
    def logged(self) -> bool:
        return len(self.body) < len(self.own)

    def field(self, name: str) -> Any:
        """One of a hit's."""
        return self.company.fields[name][self.at]

    @property
    def rank(self) -> int | None:
        return self.company.fields["rank"][self.at]  # type: ignore[no-any-return]

    @property
    def host(self) -> str | None:
        return self.company.fields["host"][self.at]  # type: ignore[no-any-return]

    @property
    def time(self) -> datetime | None:
        return self.company.fields["time"][self.at]  # type: ignore[no-any-return]

    def says(self, *names: str) -> tuple[int, ...]:
        """Its own values of these columns, with ABSENT for those that it lacks."""
        return self.company.own[names][self.at]  # type: ignore[no-any-return]

    @property
    def clock(self) -> float | None:
        """Its time in seconds, less its year: enough to tell how far apart two statements are."""
        return seconds_of_year(*self.says("own_minute", "own_micros"))


class Spoken:
    """The statements of some records, as columns. In the `silent` ones, nothing follows the prefixes."""

    def __init__(self, snapshot: Snapshot, found: Found, silent: bool = False) -> None:
        self.place, self._text, self._data = (
            found.place,
            found.text,
            RunData.of(snapshot, found.place.file.run),
        )
        readings, before = self._data.readings(found.place)
        hits = np.frombuffer(found.rows, np.int32).reshape(-1, HIT)
        rows = before[hits[:, SLOT]]
        numbers = np.zeros(len(rows), np.intp)
        if before[-1] - before[0] >= len(before):  # some record has several
            counts = before[hits[:, SLOT] + 1] - rows
            hits, numbers = (
                hits.repeat(counts, 0),
                np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts),
            )
            rows = rows.repeat(counts) + numbers
        self.silent: Column = readings["flags"][rows] & SILENT != 0
        if not silent and np.count_nonzero(self.silent):
            hits, numbers, rows, self.silent = (
                each[~self.silent] for each in (hits, numbers, rows, self.silent)
            )
        self._hits, self._numbers, self._rows = hits, numbers, rows
        self.template: Column = readings["template"][rows]
        """A number that only statements of one template share. It is negative for those that were unwrapped."""
        self._wrapped = bool(np.count_nonzero(self.template < 0))
        self.lines: Column = hits[:, found.place.line_column] + np.int64(found.place.first_line)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> Column:
        """A column of what they say by themselves."""
        own: Column = self._data.readings(self.place)[0][name][self._rows]
        return own

    def field(self, name: str) -> Column:
        """A column of `RunData.field`."""
        return self._data.statement_field(self.place, self._hits[:, SLOT], self._numbers, name)

    @cached_property
    def places(self) -> Column:
        """As `places_in` gives them."""
        readings = self._data.readings(self.place)[0]
        places = places_in(readings, self._rows)
        if self.place.first_line == 1 and len(self) and not self._hits[0, SLOT]:
            start = self._hits[0, TEXT_START]  # a file's byte-order mark is in the places, and not in the hit
            if self._text[max(start - 3, 0) : start] == BOM_UTF8 and not readings.unwrapped_texts(
                self._rows[:1]
            ):
                places[:, 0] -= 3 * ((places[:, 0] >= 3) & (places[:, 0] < _ENDLESS))
        return places

    def texts(self, picks: Picks) -> list[bytes]:
        starts, sizes = self._hits[picks, TEXT_START : TEXT_SIZE + 1].T.tolist()
        text = self._text
        texts = [text[start : start + size] for start, size in zip(starts, sizes, strict=True)]
        if self._wrapped:
            for at, own in self._data.readings(self.place)[0].unwrapped_texts(self._rows[picks]).items():
                texts[at] = own
        return texts

    def own_texts(self, picks: Picks) -> list[bytes]:
        spans = zip(
            self.texts(picks), self.places[0, picks].tolist(), self.places[3, picks].tolist(), strict=True
        )
        return [text[start:end] for text, start, end in spans]

    def own_bytes(self, members: Column, places: Column) -> Column | None:
        """For statements of one template, a row of each one's bytes at these places of its `own` text.

        None if they are not simply their records.
        """
        hits = self._hits[members]
        if self.template[members[0]] < 0 or np.ptp(
            hits[:, TEXT_SIZE]
        ):  # unwrapped, or less a byte-order mark
            return None
        starts = hits[:, TEXT_START] + self.places[0, members[0]]
        found: Column = np.frombuffer(self._text, np.uint8)[starts[:, None] + places]
        return found

    def statements(self, picks: Picks = slice(None)) -> list[Statement]:
        data, place = self._data, self.place
        company = Company(
            place,
            _Columns(partial(_own_values, data, place, self._rows[picks])),
            _Columns(partial(data.statement_values, place, self._hits[picks, SLOT], self._numbers[picks])),
        )
        parts, make = parts_of(self.texts(picks), self.places[:, picks]), tuple.__new__
        return [
            make(Statement, (line, text, speaker, own, message, body, company, at))
            for at, line, (text, speaker, own, message, body) in zip(
                count(), self.lines[picks].tolist(), parts
            )
        ]

    @cached_property
    def templates(self) -> tuple[Column, Column]:
        """The first statement of each template, in order, and for each statement its template's place among those."""
        _, firsts, which = np.unique(self.template, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return firsts[order], np.argsort(order)[which]
