"""Writes the formats' prefixes and measures as the tables of `kernels/parse/grammar.py`."""

from array import array
from collections.abc import Sequence
from functools import lru_cache

from logsearch import columns
from logsearch.columns import OWN
from logsearch.formats.files import Entry, FormatFile, entries
from logsearch.formats.pattern_syntax import TOO_INTRICATE, Choice, Pattern, Piece, first_bytes, parse
from logsearch.kernels.parse import grammar as g

_TEXTS = (str, list)
_KINDS = {"speaker": g.SPEAKER, "collector": 0, "logger": g.LOGGER}
_PHASES = ("val", "test", "eval")
_HOLDS = {"text": 0, "json": g.QUOTED, "part": g.PARTIAL}


@lru_cache(256)
def _as_bits(members: frozenset[int]) -> tuple[int, ...]:
    """A set of bytes, sixteen to a cell."""
    bits = sum(1 << member for member in members)
    return tuple(bits >> 16 * n & 0xFFFF for n in range(16))


class _Steps:
    """Writes one pattern's steps. A label is the list of the cells that are to lead there."""

    def __init__(self, tables: "_Tables", time_column: int) -> None:
        self._tables, self._time_column = tables, time_column
        self.cells: list[int] = []
        self.jumps: list[int] = []  # the cells that hold a place among these
        self._alternatives = 0

    def _add(
        self, code: int, a: int = 0, b: int = 0, field: int = 0, otherwise: list[int] | None = None
    ) -> None:
        self.cells += code, a, b, field, 0
        if otherwise is not None:
            otherwise.append(len(self.cells) - 1)

    def _place(self, label: list[int]) -> None:
        for cell in label:
            self.cells[cell] = len(self.cells)
        self.jumps += label

    def _piece(self, piece: Piece, following: Piece | Choice | None, failed: list[int], noting: bool) -> None:
        tables, a, b, field = self._tables, piece.way, 0, piece.field
        if piece.code == g.UNTIL and not (isinstance(following, Piece) and following.text):
            raise ValueError("{text} needs literal text after it, and not a digit")
        if text := following.text if piece.code == g.UNTIL and isinstance(following, Piece) else piece.text:
            a, b = tables.constant(tuple(text)), len(text)
        elif piece.code == g.RUN:
            a = tables.constant(_as_bits(piece.first))
            b = piece.sizes[0] << 16 | piece.sizes[1]
        elif piece.metric:
            a, b, field = tables.string(OWN + piece.metric[0]), tables.string(piece.metric[1]), columns.POINTS
        elif piece.code not in (g.NUMBER, g.EXACT):
            field = self._time_column if piece.code == g.TIME else columns.LEVEL
        self._add(piece.code, a, b, field if noting else 0, failed)

    def _choice(self, choice: Choice, failed: list[int], depth: int, noting: bool) -> None:
        matched: list[int] = []
        for alternative in choice.alternatives:
            if not alternative and not choice.looks:
                break  # which always matches
            if (
                len(alternative) == 1
                and isinstance(only := alternative[0], Piece)
                and only.text
                and not choice.looks
            ):
                following: list[int] = []  # a literal that fails has moved and noted nothing
                self._piece(only, None, following, noting)
                self._add(g.JUMP, otherwise=matched)
                self._place(following)
                continue
            number, self._alternatives, back = self._alternatives, self._alternatives + 1, list[int]()
            if number >= g.MOST_ALTERNATIVES or depth >= g.DEEPEST:
                raise ValueError(TOO_INTRICATE)
            self._add(g.TRY, number, otherwise=back)
            self.sequence(alternative, back, depth + 1, noting and choice.looks in ("", "&"))
            self._add(g.BACK if choice.looks else g.KEEP, g.MOST_ALTERNATIVES)
            self._add(g.JUMP, otherwise=failed if choice.looks == "!" else matched)
            self._place(back)
            self._add(g.BACK, number)
        else:
            self._add(g.JUMP, otherwise=matched if choice.looks == "!" else failed)
        self._place(matched)

    def sequence(self, pattern: Pattern, failed: list[int], depth: int = 0, noting: bool = True) -> None:
        for part, following in zip(pattern, [*pattern[1:], None], strict=False):
            if isinstance(part, Choice):
                self._choice(part, failed, depth, noting)
            else:
                self._piece(part, following, failed, noting)
        if not depth:
            self._add(g.DONE)


class _Tables:
    def __init__(self, files: Sequence[FormatFile]) -> None:
        self._numbers = {file.path: number for number, file in enumerate(files)}
        self._cells = array("i", bytes(4 * 2 * 256))
        self._constants: dict[tuple[int, ...], int] = {}
        self._strings = {text: number for number, text in enumerate(columns.FIXED_STRINGS)}
        self._starting: list[list[int]] = [[] for _ in range(2 * 256)]

    def constant(self, cells: tuple[int, ...]) -> int:
        if cells not in self._constants:
            self._constants[cells] = len(self._cells)
            self._cells.extend(cells)
        return self._constants[cells]

    def string(self, text: str) -> int:
        return self._strings.setdefault(text, len(self._strings))

    def _compiled(self, pattern: Pattern, head: Sequence[int], time_column: int) -> int:
        steps = _Steps(self, time_column)
        steps.sequence(pattern, [])
        start = len(self._cells)
        for cell in steps.jumps:
            steps.cells[cell] += start + g.HEAD
        self._cells.extend([*head, *steps.cells])
        return start

    def _add(
        self, entry: Entry, key: str, lists: int, kind: int, trailer: int = 0, table: int = columns.ABSENT
    ) -> None:
        """The entry's patterns of this key, with its `unless`."""
        own_time = lists == g.MEASURES or kind & g.LOGGER
        blamed = "unless"
        try:
            unless = [Choice(list(map(parse, texts)), "!")] if (texts := entry.texts("unless")) else []
            blamed = key
            if entry.values.get(key) == []:
                raise ValueError("the list is empty")
            for pattern in map(parse, entry.texts(key)):
                first, empty = first_bytes(pattern)
                if empty:
                    raise ValueError("it can match no text at all")
                head = kind, self._numbers[entry.file.path], trailer, table
                # Most records fail the pattern itself soonest, so `unless` is tried only where that matches.
                tried = [Choice([pattern], "="), *unless, *pattern] if unless else pattern
                start = self._compiled(tried, head, columns.MINUTE if own_time else columns.COLLECTED)
                for byte in first:
                    self._starting[lists + byte].append(start)
        except ValueError as error:
            raise entry.mistake(f"`{blamed}`: {error}", blamed) from None

    def add_prefix(self, entry: Entry) -> None:
        entry.check(
            {"pattern": _TEXTS},
            {"kind": str, "holds": str, "unless": _TEXTS, "trailer": str, "fallback": bool},
        )
        kind = trailer = 0
        for key, choices in ("kind", _KINDS), ("holds", _HOLDS):
            if (value := entry.values.get(key, next(iter(choices)))) not in choices:
                raise entry.mistake(f"`{key}` is one of {', '.join(choices)}, not {value!r}", key)
            kind |= choices[value]
        try:
            for pattern in map(parse, entry.texts("trailer")):
                if (
                    not isinstance(pattern[0], Piece)
                    or not pattern[0].text[:1].isascii()
                    or not pattern[0].text
                ):
                    raise ValueError("it must start with literal ASCII text, and not with a digit")
                trailer = self._compiled(pattern, [0] * g.HEAD, columns.COLLECTED)
        except ValueError as error:
            raise entry.mistake(f"`trailer`: {error}", "trailer") from None
        self._add(entry, "pattern", g.PREFIXES, kind, trailer)

    def add_measure(self, entry: Entry) -> None:
        entry.check({"pattern": _TEXTS}, {"header": _TEXTS, "unless": _TEXTS, "phase": str})
        if (phase := entry.values.get("phase")) and (phase not in _PHASES or "header" in entry.values):
            raise entry.mistake(f"`phase` is one of {', '.join(_PHASES)}, and goes with no `header`", "phase")
        table = (
            self.string(f"{entry.file.name}#{entry.number}") if "header" in entry.values else columns.ABSENT
        )
        table = self.string(phase) if phase else table
        self._add(entry, "header", g.MEASURES, g.HEADING, table=table)
        self._add(entry, "pattern", g.MEASURES, 0, table=table)

    def grammar(self) -> g.Grammar:
        for place, patterns in enumerate(self._starting):
            self._cells[place] = self.constant((*patterns, 0))
        return g.Grammar(self._cells, tuple(self._strings))


def build_grammar(files: tuple[FormatFile, ...]) -> g.Grammar:
    tables = _Tables(files)
    for entry in sorted(entries(files, "prefix"), key=lambda entry: bool(entry.values.get("fallback"))):
        tables.add_prefix(entry)
    for entry in entries(files, "measure"):
        tables.add_measure(entry)
    return tables.grammar()
