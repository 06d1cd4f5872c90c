"""Names the cells of a table's rows, by the last header above that has as many and parts them in the same way."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from logsearch.columns import ABSENT, HEADER, Mark
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.metrics.names import Counts, Kind, Series, phase_of, series_of
from logsearch.runs.metrics.pairs import Pairs, firsts, last_before, numbered
from logsearch.tables.arrow_columns import Column

_MOST_CLASSES = 1000
_LABELS = 3  # cells of a row that may go into a name
_VALUE = lazy_regex(r"value|score|result", re.IGNORECASE)
_METRIC = lazy_regex(r"(?:\w+ )?metrics?", re.IGNORECASE)
_SUBJECT = lazy_regex(
    r"phase|split|mode|set|stage|dataset|task|model|name|class|tag|key|filter", re.IGNORECASE
)
_REMARK = lazy_regex(
    r"(?:\w+[ _])?(?:notes?|comments?|remarks?|memo|msg|message|description|text|info|status|event"
    r"|date|time(?:stamp)?)",
    re.IGNORECASE,
)
_EVERYTHING = frozenset(("", "all", "mean", "avg", "average", "total", "overall", "none"))
_GROUP = lazy_regex(r"(\w+)\(([^()]+)")


class Heading(NamedTuple):
    """Of one column."""

    text: str
    labels: tuple[int, ...]  # the columns whose words say what its values are of
    named_by_row: bool  # in a table such as `Task | Metric | Value`
    counted: bool  # whether the table has a step or an epoch


Header = tuple[Heading, ...]
Shape = tuple[int, int]
"""(what parts the cells, how many there are)"""


class Above(NamedTuple):
    """What holds at the start of a stretch."""

    headers: tuple[tuple[Shape, Header], ...]
    label: Series  # the last first cell that was not empty


NO_TABLE = Above((), Series("", None, Kind.NEVER))


@lru_cache(maxsize=1 << 12)
def _tells(text: str) -> bool:
    """Whether a table with this heading holds measurements."""
    series = series_of(text, "")
    return bool(series.kind in (Kind.MEASURE, Kind.DECIMAL) or series.counts or _METRIC.fullmatch(text))


def _ungrouped(texts: list[str]) -> list[str]:
    """YOLO's `Box(P R) Mask(P R)` as `P R Mask/P Mask/R`."""
    names: list[str] = []
    group = ""
    for text in texts:
        closes = text.endswith(")") and "(" not in text
        if opened := _GROUP.fullmatch(text):
            group, text = opened[1], opened[2]
        text = text[:-1] if closes else text
        names.append(f"{group}/{text}" if group and text in names else text)
        group = "" if closes else group
    return names


def _header(texts: list[str]) -> Header:
    texts = _ungrouped(texts)
    counted = any(series_of(text, "").counts for text in texts)
    subjects = [
        n for n, text in enumerate(texts) if n and (_SUBJECT.fullmatch(text) or _METRIC.fullmatch(text))
    ]
    by_row = any(map(_VALUE.fullmatch, texts)) and any(map(_METRIC.fullmatch, texts))
    headings, first = [], 0
    for n, text in enumerate(texts):
        first = n if text and text == texts[0] else first  # as in `class | AP | class | AP`
        own = [] if counted and _REMARK.fullmatch(texts[0]) else [first]
        labels = [*own, *(each for each in subjects if texts[each] != texts[0])][:_LABELS]
        headings.append(Heading(text, tuple(labels), by_row, counted))
    return tuple(headings)


@lru_cache(maxsize=1 << 12)
def _headers(layout: int, cells: tuple[Series, ...]) -> list[Header]:
    """The ways to read one line. A space may be within a heading, and the column of labels may have none."""
    apart = [cell.name for cell in cells]
    if layout == Mark.COMMAS:
        # A separator may end the header, the rows or both.
        bare = apart if apart[-1] else apart[:-1]
        return [_header(bare), _header([*bare, ""])]
    joined: list[str] = []
    for cell in cells:
        joined.append(f"{joined.pop()} {cell.name}" if cell.mark == Mark.JOINED else cell.name)
    ways = {len(texts): texts for texts in (["", *joined], apart, joined)}
    return list(map(_header, ways.values()))


def _series(heading: Heading, cell: Series, labels: list[str]) -> Series:
    own = series_of(heading.text, cell.unit or "")
    labels = ["_".join(label.strip("-* ").split()) for label in labels if label.lower() not in _EVERYTHING]
    if own.kind == Kind.SETTING:  # as `LOSS_NER` would be anywhere else
        own = own._replace(kind=series_of(heading.text.lower(), cell.unit or "").kind)
    if own.counts:
        return own._replace(kind=Kind.MEASURE if own.counts == Counts.EPOCH else Kind.NEVER)
    if heading.named_by_row and labels and _VALUE.fullmatch(heading.text):
        return Series("/".join(labels), own.unit, Kind.MEASURE, alias=labels[-1])
    plausible = own.kind != Kind.SETTING or heading.counted
    kept = own.kind == Kind.MEASURE or (
        plausible if cell.mark == Mark.DECIMAL else heading.counted and own.kind != Kind.SETTING
    )
    if own.kind == Kind.NEVER or not kept:
        return own._replace(kind=Kind.NEVER)
    if heading.named_by_row and labels:
        return Series("/".join(labels) + "_" + own.name.lower(), own.unit, Kind.MEASURE)
    if len(labels) == 1 and phase_of(labels[0]) is not None:
        return Series(f"{labels[0]}/{own.name}", own.unit, Kind.MEASURE, alias=own.name)
    return Series("/".join([own.name, *labels]), own.unit, Kind.MEASURE)


class _Lines:
    """The records that have cells. `places` are the cells among the points, and `starts` each line's first."""

    def __init__(self, found: Pairs, layouts: Column, flags: Column) -> None:
        marks = found.column("mark")
        self.places = np.flatnonzero((marks >= Mark.WHOLE) & (marks <= Mark.JOINED))
        self.found, self.which = found, found.which[self.places]
        self.starts = np.flatnonzero(firsts(found.records[self.places]))
        self.rows = found.records[self.places[self.starts]]
        self.sizes = np.diff(self.starts, append=len(self.places))
        self.layouts, self.heads = layouts[self.rows], flags[self.rows] & HEADER != 0
        self.numeric = marks[self.places] <= Mark.DECIMAL
        self.worded = np.array([bool(each.name) for each in found.series])[self.which] & ~self.numeric

    def count(self, cells: Column) -> Column:
        return np.add.reduceat(cells.astype(np.int32), self.starts)

    def headers(self, above: dict[Shape, Header]) -> dict[Shape, list[tuple[int, Header]]]:
        """With the number of each one's line. One that names no measurement is empty, and ends the table above."""
        series = self.found.series
        telling = np.array([each.mark in (Mark.WORDS, Mark.JOINED) and _tells(each.name) for each in series])
        tells = self.heads & (self.count(telling[self.which]) > 0)
        found = defaultdict(list, {shape: [(-1, header)] for shape, header in above.items()})
        known: dict[bytes, tuple[Series, ...]] = {}
        for line in np.flatnonzero(tells).tolist():
            cells, layout = self.which[self.starts[line] :][: self.sizes[line]], int(self.layouts[line])
            if (text := cells.tobytes()) not in known:
                known[text] = tuple(series[n] for n in cells.tolist())
            for header in _headers(layout, known[text]):
                found[layout, len(header)].append((line, header))
        others = self.heads & ~tells & (self.count(self.worded) - self.worded[self.starts] == self.sizes - 1)
        for (layout, size), own in found.items():
            ends = np.flatnonzero(others & (self.layouts == layout) & (self.sizes == size))
            ends = ends[firsts(np.searchsorted([line for line, _ in own], ends))]
            own[:] = sorted([*own, *((line, ()) for line in ends.tolist())], key=lambda each: each[0])
        return found

    def bound(self, headers: dict[Shape, list[tuple[int, Header]]]) -> tuple[Column, list[Heading]]:
        """For each line, where its header starts in the list of headings, or ABSENT."""
        headings: list[Heading] = []
        places: dict[int, int] = {id(()): ABSENT}
        bound = np.full(len(self.rows), ABSENT)
        rows = ~self.heads
        for (layout, size), own in headers.items():
            for _, header in own:
                if id(header) not in places:
                    places[id(header)] = len(headings)
                    headings += header
            lines = np.flatnonzero(rows & (self.layouts == layout) & (self.sizes == size))
            starts = np.array([places[id(header)] for _, header in own])
            bound[lines] = last_before(np.array([line for line, _ in own]), starts, lines)
        no_heading = np.array([not each.text for each in headings] + [False])
        unheaded = no_heading[bound]
        counts = np.array([bool(series_of(each.text, "").counts) for each in headings] + [False])[bound]
        decimal = np.array([each.mark == Mark.DECIMAL for each in self.found.series])[self.which[self.starts]]
        lasts = self.starts + self.sizes - 1
        surplus = no_heading[np.where(bound < 0, ABSENT, bound + self.sizes - 1)] & (
            self.layouts == Mark.COMMAS
        )
        surplus &= self.numeric[lasts] | self.worded[lasts]
        bound[(unheaded & decimal) | (counts & self.worded[self.starts]) | surplus] = ABSENT
        return bound, headings


def name_cells(found: Pairs, layouts: Column, flags: Column, above: Above) -> tuple[Pairs, Column, Above]:
    """Also returns the rows that are part of a table, and what holds below them all."""
    lines = _Lines(found, layouts, flags)
    if not len(lines.rows):
        return found, lines.rows, above
    headers = lines.headers(dict(above.headers))
    bound, headings = lines.bound(headers)
    last = tuple(sorted((shape, own[-1][1]) for shape, own in headers.items() if own[-1][1]))
    if not (bound >= 0).any():
        return found, lines.rows[:0], Above(last, above.label)
    series, nothing = [*found.series, above.label, NO_TABLE.label], len(found.series) + 1
    labelled = np.flatnonzero((bound >= 0) & lines.worded[lines.starts])
    inherited = last_before(
        labelled, lines.which[lines.starts[labelled]], np.arange(len(bound)), len(series) - 2
    )

    line = np.repeat(np.arange(len(bound)), lines.sizes)
    cells = np.flatnonzero(lines.numeric & (bound[line] >= 0))
    line = line[cells]
    column = bound[line] + cells - lines.starts[line]
    words = np.where(lines.worded, lines.which, nothing)
    # A number labels its row where it stands under no heading, as scikit-learn's classes do.
    unheaded = np.array([not (each.text or each.counted) for each in headings] + [False])[bound]
    classes = lines.starts[unheaded & lines.numeric[lines.starts] & (lines.layouts == Mark.SPACES)]
    numbers, which_number = np.unique(
        found.values[lines.places[classes]].clip(0, _MOST_CLASSES), return_inverse=True
    )
    words[classes] = np.where(numbers[which_number] < _MOST_CLASSES, len(series) + which_number, nothing)
    series += [NO_TABLE.label._replace(name=f"{number:.0f}") for number in numbers.tolist()]
    sources = np.array([(*each.labels, *[ABSENT] * _LABELS)[:_LABELS] for each in headings])[column].T
    labels = [np.where(at < 0, nothing, words[lines.starts[line] + at]) for at in sources]
    inherits = np.array([each.named_by_row for each in headings])[column] & ~lines.numeric[lines.starts[line]]
    labels[0] = np.where(inherits, inherited[line], labels[0])
    kind = column
    for part in (lines.which[cells], *labels):
        kind = numbered(kind * len(series) + part)[1]
    examples = np.zeros(kind.max() + 1, np.int64)
    examples[kind] = np.arange(len(kind))
    named = [
        _series(headings[column[n]], series[lines.which[cells[n]]], [series[each[n]].name for each in labels])
        for n in examples.tolist()
    ]

    which, rows = found.which.copy(), lines.rows[bound >= 0]
    in_table = np.zeros(len(flags), bool)
    in_table[rows] = True
    which[in_table[found.records] & (found.column("kind") != Kind.ALONE)] = nothing
    which[lines.places[cells]] = len(series) + kind
    return found._replace(which=which, series=series + named), rows, Above(last, series[inherited[-1]])
