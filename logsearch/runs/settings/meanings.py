"""What a message is by itself, whatever stands around it. Ranks and runs repeat each other, so it is kept by text."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from logsearch.formats.files import FormatFile, built_in
from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.settings import dumps, leaders, pairs, sentences, shell
from logsearch.runs.settings.found import Found
from logsearch.runs.tools.mlperf import MARK, hyperparameters
from logsearch.tables.arrow_columns import Column

_ROOM = 24 << 20  # bytes that a memory may take
_ENTRY, _BY_BYTE = 600, 4  # about what an entry takes of that, and each byte of its text
_ONES = bytes.maketrans(b"0123456789", b"1" * 10)  # not zeros, of which JSON takes only one in a row

Key = TypeVar("Key")
Value = TypeVar("Value")


class _Memory(dict[Key, Value]):
    """Makes what it lacks, and forgets everything when it is full."""

    def __init__(self, make: Callable[[Key], Value], size: Callable[[Key], int]) -> None:
        self._make, self._size, self._used = make, size, 0

    def __missing__(self, key: Key) -> Value:
        self._used += (size := _ENTRY + _BY_BYTE * self._size(key))
        if self._used > _ROOM:
            self.clear()
            self._used = size
        value = self[key] = self._make(key)
        return value


def _as_yaml(body: str) -> str:
    """A line of the tree that Rich draws of a Hydra config: a branch for each section, with YAML below it."""
    if found := re.fullmatch(r"[├└]── (\w+)", body):
        return f"{found[1]}:"
    found = re.match(r"[│ ]   (?:└── |    )", body)
    return " " * 8 + body[found.end() :] if found and not body.endswith("│") else body


def _unframed(body: str) -> str:
    if body.startswith("| ") and body.endswith(" |"):  # a file viewer's Markdown table
        return body[2:].removesuffix(" |").removesuffix(" |")
    return _as_yaml(body) if "│" in body[:5] or "── " in body[:9] else body


def heard(text: bytes, inner: int, body: int, end: int) -> bytes:
    """The part of a statement that has a meaning: its body, but with their own prefix for MLPerf and NCCL."""
    apart = inner < body and (
        text.find(b" NCCL ", inner, end) >= 0 or text.find(MARK.encode(), inner, end) >= 0
    )
    return text[inner if apart else body : end]


class Meaning:
    """What it finds is on line 0."""

    def __init__(self, said: bytes, sentences: Messages, commands: Messages) -> None:
        self._sentences, self._commands, text = sentences, commands, said.decode("utf-8", "replace")
        self.apart = MARK in text or " NCCL " in text
        """Whether a library wrote it, which may be in the midst of anything."""
        self.body = body = text if self.apart else _unframed(text.rstrip())
        self.leader, self.pair = leaders.split(body), pairs.pair(body)
        self.title, self.results_title = pairs.titles(body)

    @cached_property
    def row(self) -> dumps.Row:
        return dumps.row(self.body)

    @cached_property
    def stated(self) -> list[Found]:
        """The settings that it gives with no regard to its neighbours."""
        body = self.body
        if MARK in body:
            return [
                (0, key, value, key == "seed") for key, value in hyperparameters(body)
            ]  # ranks may have their own seeds
        if not self.apart and (variable := shell.variable(body)):
            return [variable]
        return list(sentences.stated(self._sentences, 0, body, body))[: None if self.apart else 1]

    @cached_property
    def opening(self) -> dumps.Opening | None:
        return None if self.pair and self.pair.stands_alone else dumps.opening(self.body)

    @cached_property
    def flags(self) -> list[Found]:
        return list(shell.flags(self.body, self._commands))

    def may_begin(self) -> bool:
        """False only if no message that differs from it in digits alone gives or begins anything below the top."""
        body = self.body
        if self.apart:
            return bool(self.stated) if MARK in body else self._sentences.may_match(body)
        return bool(
            self.leader
            or self.title
            or self.results_title
            or (self.pair and self.pair.begins_a_block)
            or (self.opening and not dumps.is_of_results(body, self.opening))
            or shell.variable(body)
            or self._sentences.may_match(body)
            or shell.may_have_flags(body, self._commands)
        )


class Meanings:
    """Those of one set of formats: `of[heard(...)]`, and the `leaves` of each dump."""

    def __init__(self, files: tuple[FormatFile, ...]) -> None:
        known = messages(built_in(), Role.SETTING), messages(files, Role.COMMAND)
        self.of = _Memory[bytes, Meaning](lambda text: Meaning(text, *known), len)
        self._begins = _Memory[bytes, bool](lambda text: Meaning(text, *known).may_begin(), len)
        self.leaves = _Memory[dumps.Text, list[tuple[int, str, Any]]](
            dumps.leaves_of, lambda key: len(key[1])
        )

    def may_begin(self, texts: list[bytes], places: Column) -> list[bool]:
        """For each of these statements, whether any of its template may. `places` are as `places_in` gives them."""
        inner, _, body, end = places[:4].tolist()
        return [self._begins[text.translate(_ONES)] for text in map(heard, texts, inner, body, end)]


meanings_for = lru_cache(1)(Meanings)
