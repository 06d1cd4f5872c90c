"""Runs a parsed Python regular expression on another engine, with Python's answers.

Engines differ in what a letter, a digit or the other case is. So Python's `re` judges each character once, characters
that it judges alike get one byte, and the engine sees only sets of such bytes. RE2 then takes linear time. What RE2
cannot express goes to a backtracking engine, which has a time limit.
"""

import re
import time
from collections.abc import Iterable, Iterator
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, Protocol

from logsearch.errors import LogsearchError

TIME_LIMIT = 3.0  # seconds of backtracking, beyond what the text's size earns
_EARNED = 2e-6  # seconds for each character
_LARGEST = 1 << 20  # atoms, with repeats written out as the backtracking engine does
_WORD_CODES = b"0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"  # as both engines see \b
_ATOMS = _parser.LITERAL, _parser.NOT_LITERAL, _parser.IN, _parser.ANY
_REPEATS = {_parser.MAX_REPEAT: "", _parser.MIN_REPEAT: "?", _parser.POSSESSIVE_REPEAT: "+"}
_EDGES = {_parser.AT_BOUNDARY: r"\b", _parser.AT_NON_BOUNDARY: r"\B"}
_STARTS = _parser.AT_BEGINNING, _parser.AT_BEGINNING_STRING
_WORD = _parser.IN, [(_parser.CATEGORY, _parser.CATEGORY_WORD)]


class Unfit(Exception):
    """It takes the characters themselves, as a backreference does, or tells too many of them apart."""


class Engine(Protocol):
    def matches(self, text: Any, /) -> object: ...

    def spans(self, text: Any, /) -> Iterable[tuple[int, int]]: ...


def _written_out(nodes: Any) -> int:
    size = 0
    for kind, value in nodes:
        parts = (
            [part for part in value if isinstance(part, _parser.SubPattern)] if type(value) is tuple else []
        )
        parts = value[1] if kind is _parser.BRANCH else [value] if kind is _parser.ATOMIC_GROUP else parts
        size += 1 + sum(map(_written_out, parts)) * (max(value[0], 1) if kind in _REPEATS else 1)
    return size


class Backtracking:
    def __init__(self, pattern: str | bytes, flags: int, nodes: Any) -> None:
        import regex

        if _written_out(nodes) > _LARGEST:
            raise LogsearchError(
                f"the regular expression repeats to more than {_LARGEST:,} parts; use + or *"
            )
        try:
            self._pattern = regex.compile(
                pattern, regex.VERSION0 | regex.IGNORECASE * bool(flags & re.IGNORECASE)
            )
        except (regex.error, RecursionError) as error:
            raise LogsearchError(f"bad regular expression: {error}") from None
        self._left = TIME_LIMIT

    def _limited(self, search: Any, text: Any) -> Any:
        left, began = min(self._left, TIME_LIMIT) + _EARNED * (len(text) + 20), time.process_time()
        try:
            found = search(text, timeout=left)
            self._left = left - (time.process_time() - began)
            if self._left > 0:
                return found
        except (TimeoutError, MemoryError):
            pass
        raise LogsearchError(
            f"the regular expression ran past its time limit of {TIME_LIMIT:g} s. Without lookaround, backreferences, "
            "atomic groups and counts over 1,000, it would run in linear time and have no limit"
        )

    def matches(self, text: Any) -> object:
        return self._limited(self._pattern.search, text)

    def spans(self, text: Any) -> Iterable[tuple[int, int]]:
        found = self._limited(lambda *given, **limit: list(self._pattern.finditer(*given, **limit)), text)
        return [each.span() for each in found]


class _Linear:
    def __init__(self, pattern: bytes) -> None:
        import re2

        self._pattern, self._options = pattern, re2.Options()
        self._options.encoding, self._options.max_mem = re2.Options.Encoding.LATIN1, 64 << 20
        self._options.never_capture, self._options.log_errors = True, False
        alone = re2.Set.SearchSet(self._options)  # which spares the search for where a match starts
        try:
            alone.Add(pattern)
            alone.Compile()
        except re2.error:
            raise Unfit from None
        self.matches = alone.Match

    def spans(self, text: bytes) -> Iterable[tuple[int, int]]:
        import re2

        return (found.span() for found in re2.compile(self._pattern, self._options).finditer(text))


class Automaton(dict[int, int]):
    """Maps each character that it has seen to its byte. Records hold no line end."""

    def __init__(self, nodes: Any) -> None:
        self._nodes, self._backtracks = nodes, False
        self._atoms: dict[str, tuple[int, Any]] = {}
        self._word: int | None = None  # the atom by which \b goes
        self._codes: dict[tuple[bool, ...], int] = {}  # by each atom's verdict
        self._template = self._written(nodes, nodes.state.flags)
        self._engine: Engine | None = None
        self._ascii = bytes(map(self.__getitem__, range(128))) * 2

    def _atom(self, node: tuple[Any, Any], flags: int) -> int:
        if (key := repr((node, flags))) not in self._atoms:
            (state := _parser.State()).flags = flags
            self._atoms[key] = len(self._atoms), _compiler.compile(_parser.SubPattern(state, [node])).match
        return self._atoms[key][0]

    def _written(self, nodes: Any, flags: int) -> str:
        """In both engines' syntax, with `<N>` for each atom's set."""
        return "".join(self._node(kind, value, flags) for kind, value in nodes)

    def _node(self, kind: Any, value: Any, flags: int) -> str:
        self._backtracks |= kind in (
            _parser.ASSERT,
            _parser.ASSERT_NOT,
            _parser.ATOMIC_GROUP,
            _parser.POSSESSIVE_REPEAT,
        )
        if kind in _ATOMS:
            return f"<{self._atom((kind, value), flags)}>"
        if kind is _parser.AT and value in _EDGES:
            if self._word not in (None, word := self._atom(_WORD, flags & (re.ASCII | re.UNICODE))):
                raise Unfit
            self._word = word
            return f"(?:{_EDGES[value]})"
        if kind is _parser.AT:
            return "(?:^)" if value in _STARTS else "(?:$)"
        if kind is _parser.BRANCH:
            return f"(?:{'|'.join(self._written(branch, flags) for branch in value[1])})"
        if kind is _parser.SUBPATTERN:
            return f"(?:{self._written(value[3], _compiler._combine_flags(flags, *value[1:3]))})"
        if kind in _REPEATS:
            most = "" if value[1] is _parser.MAXREPEAT else value[1]
            return f"(?:{self._written(value[2], flags)}){{{value[0]},{most}}}{_REPEATS[kind]}"
        if kind in (_parser.ASSERT, _parser.ASSERT_NOT):
            return f"(?{'<' * (value[0] < 0)}{'!='[kind is _parser.ASSERT]}{self._written(value[1], flags)})"
        if kind is _parser.ATOMIC_GROUP:
            return f"(?>{self._written(value, flags)})"
        if kind is _parser.FAILURE:
            return r"\n"
        raise Unfit

    def __missing__(self, character: int) -> int:
        verdicts = tuple(bool(match(chr(character))) for _, match in self._atoms.values())
        if verdicts not in self._codes:
            free = set(range(256)).difference(b"\n", self._codes.values())
            if self._word is not None:
                free = (
                    free.intersection(_WORD_CODES) if verdicts[self._word] else free.difference(_WORD_CODES)
                )
            if not free:
                raise Unfit
            self._codes[verdicts], self._engine = min(free), None
        return self.setdefault(character, self._codes[verdicts])

    def _compiled(self) -> Engine:
        def members(atom: re.Match[str]) -> str:
            codes = (rf"\x{code:02x}" for verdicts, code in self._codes.items() if verdicts[int(atom[1])])
            return "[" + ("".join(codes) or r"\n") + "]"

        pattern = re.sub(r"<(\d+)>", members, self._template).encode()
        if not self._backtracks:
            try:
                return _Linear(pattern)
            except Unfit:  # too large
                self._backtracks = True
        return Backtracking(pattern, 0, self._nodes)

    def _coded(self, text: str) -> bytes:
        return (
            text.encode().translate(self._ascii) if text.isascii() else text.translate(self).encode("latin-1")
        )

    def matching(self, texts: Iterable[str]) -> Iterator[object]:
        coded = list(map(self._coded, texts))
        self._engine = self._engine or self._compiled()
        return map(self._engine.matches, coded)

    def spans(self, text: str) -> Iterable[tuple[int, int]]:
        coded = self._coded(text)
        self._engine = self._engine or self._compiled()
        return self._engine.spans(coded)
