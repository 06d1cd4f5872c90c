"""Which of a stretch's points are measurements, and what its records count, as far as they show by themselves."""

from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np

from logsearch.columns import ABSENT, BLANK, COUNT_LIMIT, HEADER, INDENTED, PROGRESS, SETTING, SILENT, Mark
from logsearch.runs.metrics import cells, paths
from logsearch.runs.metrics.headers import headers_in, under_their_header
from logsearch.runs.metrics.names import BAR_RATE, MARKS, Counts, Kind, phase_of
from logsearch.runs.metrics.pairs import Source, firsts, found_in, last_before, numbered, read_table
from logsearch.runs.metrics.stanzas import Head, Stanzas, Tally
from logsearch.tables.arrow_columns import Column

_OF_A_FORMAT, _BRACE = -1, -2
_TELLING_DIGITS = {None: 4, "%": 3}  # by unit: so many make a value a measurement, whatever its name
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, None: 1.0}

# The bits of a pair's conditions. It is a measurement if any of its conditions holds.
KEPT = 1  # always
IF_STEPPED = 2  # if its stanza states a step
IF_LISTED = 4  # if its stanza stands under a line that states one
IF_RESULTS = 8  # if its stanza is one of results
IF_VARYING = 16  # if the file prints its name with many different fractions
PRECISE = 32  # no condition: its digits, and not its name, made it a measurement
IN_STANZA = IF_STEPPED | IF_LISTED | IF_RESULTS


class Context(NamedTuple):
    """What the lines above a stretch leave to it."""

    formats: tuple[str, ...] = ()  # whose headers have come
    tables: cells.Above = cells.NO_TABLE
    head: Head = Head()


def _part_of(table: str) -> int:
    """A Mark, a phase, _OF_A_FORMAT or _BRACE."""
    if paths.is_brace(table):
        return _BRACE
    return MARKS.get(table) or (_OF_A_FORMAT if "#" in table else phase_of(table) or 0)


def _has_more(sizes: Column, digits: Column | int) -> Column:
    scaled = sizes * 10.0 ** (digits - 1 - np.floor(np.log10(sizes)))
    more: Column = np.abs(scaled - np.round(scaled)) > 1e-4
    return more


def has_digits(values: Column, digits: Column | int) -> Column:
    """Whether each is a fraction with this many significant digits. Settings seldom are, but for `0.9995`."""
    with np.errstate(all="ignore"):
        precise: Column = _has_more(np.abs(values), digits - 1) & (values != np.trunc(values))
        near_one = np.flatnonzero((values > 0.99) & (values < 1))
        precise[near_one] &= _has_more(1 - values[near_one], 1)
    return precise


def is_measurement(conditions: Column, rows: Column, stanzas: Stanzas) -> Column:
    """A mask of the pairs with these conditions and on these rows of a file, leaving IF_VARYING aside."""
    kept: Column = conditions & KEPT != 0
    if len(waiting := (~kept & (conditions & IN_STANZA != 0)).nonzero()[0]):
        numbers = stanzas.at(rows[waiting])
        met = IF_STEPPED * (stanzas.steps[numbers] >= 0) | IF_LISTED * (stanzas.head_rows[numbers] >= 0)
        kept[waiting] = conditions[waiting] & (met | IF_RESULTS * stanzas.of_results[numbers]) != 0
    return kept


class Measuring:
    """Reads one file's stretch, whose rows start at `offset`."""

    def __init__(self, source: Source, context: Context, offset: int = 0) -> None:
        self.source, self.context, self.offset, self.flags = source, context, offset, source["flags"]
        self._parts = read_table(source, _part_of)
        self.found, self._tables = found_in(source), context.tables
        self._table_rows = np.zeros(0, np.int64)
        has_cells = ((self._parts >= Mark.PIPES) & (self._parts <= Mark.SPACES)).any()
        self._has_formats = bool((self._parts == _OF_A_FORMAT).any())
        self.has_tables = bool(has_cells) or self._has_formats
        """Whether it matters what tables have begun above it."""
        if has_cells:
            named = cells.name_cells(self.found, self._parts, self.flags, context.tables)
            self.found, self._table_rows, self._tables = named
        self._path: paths.Path = ()
        self.found = paths.with_paths(self.found, self._paths_of_lines(), self._parts == Mark.MEMBER)
        self._progressing: Column = (source["step"] >= 0) | (self.flags & PROGRESS != 0)
        self._quiet = np.flatnonzero((~self._progressing).take(self.found.records))  # points of other records
        self._kinds_of_names = self.found.column("kind")
        self.kinds = self._kinds()

    def _paths_of_lines(self) -> paths.Paths | None:
        """Also makes members of the lines that open a dict within a dict, or close one of a phase.

        The results of training and of validation are then one stanza, with one step.
        """
        source, above, braces = self.source, self.context.head.path, self._parts == _BRACE
        if not above and not braces.any():
            return None
        others = (self._parts > 0) | (source["points"] > 0) | (source["step"] >= 0)
        rows = np.flatnonzero(braces | others & (self._parts != Mark.MEMBER))
        numbers, which = numbered(np.where(braces[rows], source["table"][rows] + 1, 0))
        changes = [source.strings("table")[n - 1] if n else paths.CLOSES_ALL for n in numbers.tolist()]
        found = paths.paths_of_lines(rows, which, changes, above)
        self._path = found.paths[found.which[-1]]
        keyed, closes = (
            np.array([*map(test, changes)], bool)[which] for test in (paths.is_key, paths.CLOSES.__eq__)
        )
        of_phase = np.array([*map(paths.names_phase, found.paths)])[found.at(rows - 1)]
        self._parts[rows[keyed | closes & of_phase]] = Mark.MEMBER
        return found

    @cached_property
    def of_dicts(self) -> Column:
        """A mask of the points on lines that are mostly settings, one to a line."""
        lines = (self._parts == Mark.MEMBER) & (self.flags & SETTING != 0)
        return lines[self.found.records] if lines.any() else np.zeros(len(self.kinds), bool)

    def _kinds(self) -> Column:
        """Those of the names, but for where a value says more."""
        found, kinds = self.found, self._kinds_of_names.copy()
        if len(doubtful := np.flatnonzero(kinds == Kind.DECIMAL)):
            kinds[doubtful] = np.where(has_digits(found.values[doubtful], 2), Kind.MEASURE, Kind.UNKNOWN)
        if not len(doubtful := self._quiet[kinds[self._quiet] == Kind.UNKNOWN]):
            return kinds
        digits = np.array(
            [each.plausible * _TELLING_DIGITS.get(each.unit, 0) for each in found.series], np.int8
        )[found.which[doubtful]]
        doubtful, digits = doubtful[digits > 0], digits[digits > 0]
        values = found.values[doubtful]
        with np.errstate(all="ignore"):
            chosen = (values * 1024 % 1 != 0) & (np.round(values, 1) != values) | (
                digits < 4
            )  # no `1/32` or `2020.1`
        kinds[doubtful[chosen & has_digits(values, digits)]] = Kind.MEASURE
        return kinds

    def _per_record(self, points: Column) -> Column:
        return np.bincount(self.found.records[points], minlength=len(self.flags))

    @cached_property
    def measuring(self) -> Column:
        """The records that state a step or other progress, or name a measurement and no more settings than those."""
        measuring, points = self._progressing.copy(), self._quiet
        if len(named := points[self.kinds[points] == Kind.MEASURE]):
            if (listed := self.of_dicts[named]).any():
                own = named[listed]
                phased = np.array([each.phased for each in self.found.series], bool)[self.found.which[own]]
                values = self.found.values[own]
                by_name = self._kinds_of_names[own] > Kind.UNKNOWN
                kept = by_name & (has_digits(values, 3) | phased & (values != np.trunc(values)))
                named = np.append(named[~listed], own[kept])
            measures, settings = map(self._per_record, (named, points[self.kinds[points] == Kind.SETTING]))
            measuring |= (measures > 0) & (measures >= settings)
        measuring[self._table_rows] = True
        return measuring

    @cached_property
    def _counters(self) -> tuple[Column, Column, Column]:
        """The points that count steps, their values, and how surely they do."""
        found = self.found
        places = np.flatnonzero(
            found.where(lambda each: each.counts > Counts.EPOCH and each.unit in _MULTIPLES)
        )
        if not len(places):
            return places, places, places
        series = [(_MULTIPLES.get(each.unit, 0), each.counts) for each in found.series]
        multiples, sureness = np.array(series)[found.which[places]].T
        with np.errstate(all="ignore"):
            values = np.where(multiples > 1, np.round(found.values[places] * multiples), found.values[places])
        whole = (values >= 0) & (values < COUNT_LIMIT) & (values == np.trunc(values))
        sureness = np.where(
            multiples > 1, np.maximum(sureness, Counts.GLOBAL * (sureness == Counts.STEP)), sureness
        )
        return places[whole], values[whole].astype(np.int64), sureness[whole].astype(np.int64)

    @cached_property
    def steps(self) -> Column:
        """What each record states, in words or in a table's column."""
        steps, (places, values, sureness) = self.source["step"], self._counters
        if not len(places):
            return steps
        rows = self.found.records[places]
        alone = (
            self.measuring[rows] & ~self._in_stanza[rows] & (sureness == Counts.GLOBAL) & (steps[rows] < 0)
        )
        chosen = np.flatnonzero(alone | np.isin(rows, self._table_rows))
        chosen = chosen[np.lexsort((-sureness[chosen], rows[chosen]))]
        chosen = chosen[firsts(rows[chosen])]
        steps = steps.astype(np.int64)
        steps[rows[chosen]] = values[chosen]
        return steps

    @property
    def misread_steps(self) -> Column:
        """The rows of tables whose cell of steps is no whole number, as `1.300` is not."""
        rows, found = self._table_rows, self.found
        if len(rows := rows[self.steps[rows] < 0]):
            rows = np.intersect1d(rows, found.records[found.where(lambda each: each.counts >= Counts.STEP)])
        return rows

    @cached_property
    def _in_stanza(self) -> Column:
        boxed = (self._parts == Mark.PIPES) & (self.flags & HEADER != 0) & (self.source["points"] == 2)
        within: Column = (self._parts == Mark.MEMBER) | (self.flags & INDENTED != 0) | boxed
        within[self._table_rows] = False
        return within

    @cached_property
    def _spoken(self) -> Column:
        return np.flatnonzero(self.flags & (BLANK | SILENT) == 0)

    @cached_property
    def _unindented(self) -> Column:
        rows: Column = self._spoken[~self._in_stanza[self._spoken]]
        return rows

    @cached_property
    def _titles(self) -> Column:
        titles: Column = self._parts * ((self._parts > 0) & (self._parts < Mark.PIPES))
        return titles

    def _heads(self, rows: Column) -> tuple[Column, Column]:
        """A Head's `row` and `plain`."""
        source = self.source
        plain = (
            (self.flags[rows] & SETTING != 0) & (source["points"][rows] == 0) & (source["total"][rows] < 0)
        )
        stating = np.where(source["step"][rows] >= 0, self.offset + rows, ABSENT)
        return stating, plain

    def below(self) -> Context:
        """The context of the next stretch."""
        formats, head = self.context.formats, self.context.head
        if self._has_formats:
            formats = tuple(
                sorted(
                    headers_in(self.source["table"], self.source.strings("table"), self.flags).union(formats)
                )
            )
        if len(last := self._unindented[-1:]):
            row, plain = self._heads(last)
            head = Head(False, row.item(), plain.item(), self._titles[last].item())
        if len(self._spoken):
            head = head._replace(within=bool(self._in_stanza[self._spoken[-1]]))
        return Context(formats, self._tables, head._replace(path=self._path))

    def tally(self) -> Tally | None:
        """The totals of its stanzas, if it has any."""
        within, head, found = self._in_stanza[self._spoken], self.context.head, self.found
        if not within.any():
            return None
        edges = np.diff(within.astype(np.int8), prepend=0, append=0)
        starts, ends = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
        first, last = self._spoken[starts], self._spoken[ends - 1]
        heads = [
            np.where(starts > 0, *pair)
            for pair in zip(self._heads(self._spoken[starts - 1]), head[1:3], strict=True)
        ]
        rows = self._spoken[within]
        stanza = np.full(len(self.flags), len(first))
        stanza[rows] = np.searchsorted(first, rows, "right") - 1

        def count(records: Column) -> Column:
            return np.bincount(stanza[records], minlength=len(first) + 1)[:-1]

        results = np.flatnonzero((self.kinds == Kind.MEASURE) & self._in_stanza[found.records])
        precise = results[has_digits(found.values[results], 3)]
        boxed = rows[(self._parts[rows] == Mark.MEMBER) & (self.flags[rows] & SETTING == 0)]
        settings = (
            (self.kinds == Kind.SETTING) & ~np.isin(found.records, boxed)
            if len(boxed)
            else self.kinds == Kind.SETTING
        )
        words = self._per_record(found.where(lambda each: each.mark == Mark.WORDS and each.name))
        worded = rows[
            ((self.source["points"][rows] == 0) | (words[rows] > 1)) & (self.source["step"][rows] < 0)
        ]
        others = count(found.records[settings]) + count(worded) / 2
        counter, (places, values, sureness) = np.zeros(len(first) + 1, np.int64), self._counters
        np.maximum.at(counter, stanza[found.records[places]], sureness * COUNT_LIMIT + values)
        stated = rows[self.source["step"][rows] >= 0]
        np.maximum.at(
            counter, stanza[stated], Counts.STEP * COUNT_LIMIT + self.source["step"][stated].astype(np.int64)
        )
        keys, (numbers, which) = np.zeros(len(first) + 1, np.int64), numbered(found.which[results])
        hashes = [crc32(found.series[n].name.encode(errors="replace")) for n in numbers.tolist()]
        np.add.at(keys, stanza[found.records[results]], np.array(hashes, np.int64)[which])
        totals = (
            count(found.records[results]),
            count(found.records[precise]),
            others,
            count(boxed),
            count(stated),
            keys[:-1],
            counter[:-1],
        )
        opens = (starts > 0) | (not head.within)
        return Tally(opens, self.offset + first, self.offset + last, *totals, *heads)

    def conditions(self, picks: Column | slice) -> Column:
        """Those of some of the pairs."""
        found = self.found
        rows, kinds, which = found.records[picks], self.kinds[picks], found.which[picks]
        possible = kinds != Kind.NEVER
        bits: Column = (possible & self.measuring.take(rows)).view(np.uint8).copy()
        if len(within := (self._in_stanza.take(rows) & possible).nonzero()[0]):
            listed, results = self._parts[rows[within]] != Mark.MEMBER, kinds[within] >= Kind.UNKNOWN
            bits[within] |= (IF_STEPPED | IF_LISTED * listed | IF_RESULTS * results).astype(np.uint8)
        if any(counts := [each.counts == Counts.STEP and each.unit in _MULTIPLES for each in found.series]):
            values = found.values[picks]
            bits[np.array(counts).take(which) & (values == np.trunc(values))] = 0
        bits |= kinds == Kind.ALONE
        if self._has_formats:
            tables = np.where(self._parts == _OF_A_FORMAT, self.source["table"], ABSENT)
            bits *= under_their_header(
                tables, self.source.strings("table"), self.flags, self.context.formats
            )[rows]
        if len(unknown := ((kinds == Kind.UNKNOWN) & (bits & KEPT == 0)).nonzero()[0]):
            bits[unknown[~self.of_dicts[picks][unknown]]] |= IF_VARYING
        bits[kinds != self._kinds_of_names[picks]] |= PRECISE
        return bits

    @cached_property
    def phases(self) -> Column | None:
        """For each point, an index into PHASES. None if all are 0."""
        found, phases, heads = self.found, self._titles.copy(), self._unindented
        if phases.any() or self.context.head.phase:
            rows = np.flatnonzero(self._in_stanza & (phases == 0))
            phases[rows] = last_before(heads, phases[heads], rows, self.context.head.phase)
        words = np.flatnonzero(found.where(lambda each: each.mark == Mark.PHASE))
        if not (len(words) or phases.any()):
            return None
        phases = phases[found.records]
        if len(words):
            said = np.array([phase_of(each.name) or 0 for each in found.series])[found.which[words]]
            points = np.arange(len(phases))
            after = last_before(words, found.records[words], points) == found.records
            result = found.where(lambda each: each.kind >= Kind.DECIMAL and each.unit in (None, "%"))
            phases = np.where(after, last_before(words, said, points) * result, phases)
        own: Column = phases * found.where(
            lambda each: not (each.phased or each.counts or each.name == BAR_RATE)
        )
        return own

    def names_by_phase(self, picks: Column | slice) -> list[tuple[str, int]]:
        """The names of some of the pairs, each with each phase in which a record of measurements has it."""
        found, phases = self.found, self.phases
        which = (
            found.which[picks]
            if phases is None
            else found.which[picks] + len(found.series) * phases[picks].astype(np.int64)
        )
        real = (self.kinds[picks] != Kind.NEVER) & self.measuring.take(found.records[picks])
        numbers = np.bincount(which if real.all() else which[real]).nonzero()[0].tolist()
        return [(found.series[n % len(found.series)].name, n // len(found.series)) for n in numbers]
