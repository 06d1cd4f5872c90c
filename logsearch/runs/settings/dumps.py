"""Bracketed dumps on one line or many: JSON, Python dicts, `Namespace(...)`, `TrainingArguments(...)`."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from logsearch.runs.settings.found import ABOUT_SETTINGS, WELL_KNOWN, Found, holds_results, is_number
from logsearch.runs.settings.literals import (
    flatten,
    leading_literal,
    literal,
    open_brackets,
    scalar,
    spaced_keywords,
)

LARGEST = 4 << 20  # characters; the rest of a dump is not read
_MANY_WORDS = 10  # values that are no numbers, of which results have fewer
_STRAYS = 50  # records of other kinds in a row, after which a dump is taken to be cut short

_OPENING = re.compile(
    r"""\{(?=$|\s?["'][^"']{1,200}["'] ?:)"""
    r"|(?<![\w.])(?P<name>[A-Za-z_][\w.]{0,100}+)\((?=$|[A-Za-z_]\w{0,200}+=)"
    r"|(?:^|(?<=[:-] ))(?P<inline>)(?=[A-Za-z_]\w{0,60}+=[^=]{1,300}? \w{1,60}+=)"
)
_COLONS = re.compile(r"(?:[^:]{1,60}+: )??((?:[A-Za-z_]\w{0,60}+: [^\s,]{1,200}+(?:, |$)){3,}+)")
_KNOWN_KEY = re.compile(rf"{WELL_KNOWN}(?:=|: )\d")
_DIGIT = re.compile("[0-9]")
_COUNTER = re.compile(r"(?i)\b(?:step|global_step|epoch|iter|iteration)(?:=|: )")
_CLASS = re.compile(r"(?:Namespace|Arguments|Args|Config|Settings|Options|Params)(?![a-z])")
_NOT_AN_ANNOUNCEMENT = re.compile(r"(?i)error|exception|warning|not found|failed|request|^\++ |\bdef |\(\) $")
_JSON_ROW = re.compile(r"""\s*(?:["'][^"']*["'] ?:|[)\]}]+,?$)""")
_ROW = re.compile(
    r"""\s+[-\w"'<(\[{)\]}]|["')\]}]|[\[{(]$|\w+=|-?[\d.]+(?:e-?\d+)?,?$|(?:true|false|null),?$"""
)
_OF_A_LOG_RECORD = {"level", "levelname", "msg", "message", "event", "severity", "step", "global_step"}


Text = tuple[str, str, Callable[[str], Any]]
"""A dump's key, its lines, and what parses them."""


class Row(NamedTuple):
    """A record as a line of a dump."""

    text: str
    depth: int  # of the brackets that it leaves open
    fits: tuple[bool, bool]  # whether it may be one, without and with a logger's prefix


class Opening(NamedTuple):
    at: int  # where the dump starts in the record
    announced: bool  # whether the words before it, or its class, speak of settings
    parse: Callable[[str], Any]


def _colon_pairs(text: str) -> Any:
    return leading_literal(f"{{{text}}}")


def _without_brackets(body: str, at: int, parse: Callable[[str], Any]) -> Opening | None:
    """Metrics are printed this way too, so it takes a title or a name that only settings have."""
    titled = ABOUT_SETTINGS.search(body, max(at - 40, 0), at)
    return (
        Opening(at, True, parse)
        if titled or (_KNOWN_KEY.search(body) and not _COUNTER.search(body))
        else None
    )


def opening(body: str) -> Opening | None:
    """The start of a dump that may hold settings."""
    likely = "{" in body or body.endswith("(") or body.count("=") + ("(" in body) > 1
    found = _OPENING.search(body, 0, 600) if likely else None
    if not found and body.count(", ") > 1 and (colons := _COLONS.fullmatch(body)):
        return _without_brackets(body, colons.start(1), _colon_pairs)
    if not found or (found.end() == 600 < len(body)) or _NOT_AN_ANNOUNCEMENT.search(body, 0, found.start()):
        return None
    before = body[: found.start()]
    announced = bool(ABOUT_SETTINGS.search(before[-40:]))
    if found["name"]:
        in_code = before[:4].isspace() or before.endswith(("= ", "return ")) and not announced
        return (
            Opening(found.start(), True, leading_literal)
            if _CLASS.search(found["name"]) and not in_code
            else None
        )
    if found["inline"] is not None:
        return _without_brackets(body, found.start(), spaced_keywords)
    return Opening(found.start(), announced, leading_literal) if announced or not before.strip() else None


def _is_data(value: Any) -> bool:
    """Whether a value is a passage of text or a row of tokens, as in a training sample."""
    return (isinstance(value, str) and value.count(" ") > 12) or (isinstance(value, list) and len(value) > 24)


def _values(leaves: list[Found]) -> list[Any]:
    return [scalar(value) if isinstance(value, str) else value for _, _, value, _ in leaves]


def is_settings(leaves: list[Found], announced: bool) -> bool:
    """Tells settings from the results, samples and structured log records that have the same syntax."""
    if announced:
        return len(leaves) > 20 or not holds_results(leaves)
    values = _values(leaves)
    words = sum(not is_number(value) and not isinstance(value, list) for value in values)
    if words >= _MANY_WORDS and 5 * words >= len(leaves):
        return True
    on_several_lines = bool(leaves) and leaves[0][0] != leaves[-1][0]
    return (
        (len(leaves) >= 2 if on_several_lines else len(leaves) >= 4 and words >= 2)
        and _OF_A_LOG_RECORD.isdisjoint(key for _, key, _, _ in leaves)
        and not holds_results(leaves)
        and not any(_is_data(value) for value in values)
    )


def is_of_results(body: str, found: Opening) -> bool:
    """Whether `is_settings` would refuse this whole dump whatever its digits, as it does `{'loss': 0.5}`."""
    if found.announced or not body.endswith("}"):
        return False
    leaves = [
        (0, key, value, False) for key, value, _ in flatten("", found.parse(body[found.at :][:LARGEST]))
    ]
    if any(_DIGIT.search(key) for _, key, _, _ in leaves) or not holds_results(leaves):
        return False
    return sum(not isinstance(value, float) for value in _values(leaves)) < _MANY_WORDS  # 007 is a word


def value_of(text: str) -> Any:
    """What follows a key: a literal, or pydantic's `a=1 b=2`."""
    return spaced_keywords(text) if re.match(r"[A-Za-z_]\w*=\S.*? \w+=", text[:1000]) else literal(text)


def row(body: str) -> Row:
    of_a_traceback = body.lstrip().startswith('File "')
    bare, logged = (bool(pattern.match(body)) and not of_a_traceback for pattern in (_ROW, _JSON_ROW))
    return Row(body[:LARGEST], open_brackets(body[:LARGEST]), (bare, logged))


def leaves_of(dump: Text) -> list[tuple[int, str, Any]]:
    """Each key and value, after the number of its line within the dump."""
    key, text, parse = dump
    ends = list(accumulate(len(line) + 1 for line in text.split("\n")))
    return [(bisect_right(ends, offset), name, value) for name, value, offset in flatten(key, parse(text))]


class Dump:
    """Collects the lines of one value until its brackets close, then hands its leaves to `done`."""

    def __init__(
        self,
        line: int,
        first: Text,
        leaves: Mapping[Text, list[tuple[int, str, Any]]],
        done: Callable[[list[Found]], None],
    ) -> None:
        self._key, text, self._parse = first
        self._leaves, self._done = leaves, done
        self._lines, self._texts = [line], [text[:LARGEST]]
        self._size, self._strays = len(text), 0
        self._depth = open_brackets(self._texts[0]) if text.endswith(("{", "[", "(", ",")) else 0

    @property
    def open(self) -> bool:
        return self._depth > 0 and self._size < LARGEST and self._strays < _STRAYS

    def take(self, line: int, row: Row, logged: bool) -> bool:
        """Adds a record if it continues the dump."""
        texts = self._texts
        if row.text == texts[0] and self._depth == 1 < len(texts) and texts[-1][-1:] not in ",[":
            self._depth = 0  # another rank starts the same dump
            return False
        if not row.fits[logged]:
            self._strays += 1
            return False
        self._lines.append(line)
        texts.append(row.text)
        self._size += len(row.text)
        self._depth += row.depth
        self._strays = 0
        return True

    def close(self) -> None:
        lines, leaves = self._lines, self._leaves[self._key, "\n".join(self._texts), self._parse]
        self._done([(lines[at], key, value, True) for at, key, value in leaves])
