"""Reads values as programs print them: JSON, Python reprs, `Name(key=value)` and bare words.

Nothing is evaluated. What has no literal form, such as `torch.float32`, stays text. The reader never goes
back, so its time is linear, and it keeps what it has read of a value that was cut short.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

DEEPEST = 32  # levels of nesting; what lies deeper stays text

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SCALAR = re.compile(
    r"(?P<word>(?!(?-i:none))(?:true|false|none|null))"  # "none" names a mode, as in `reduction=none`
    r"|(?P<integer>[-+]?(?:0|[1-9]\d{0,29}+|[1-9]\d{0,2}+(?:,\d{3}){1,9}))"
    r"|[-+]?(?:(?:\d{1,30}+\.\d{0,30}+|\.\d{1,30}+)(?:e[-+]?\d{1,3})?"
    r"|\d{1,30}+e(?:[-+]\d{1,3}|\d\d?)|inf|infinity|nan)",
    re.IGNORECASE | re.ASCII,
)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")
_ENUM = re.compile(r"<\w+\.(\w+): (?:'([^']*)'|-?\d+)>")
STRING = re.compile(r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'""")
_ESCAPE = re.compile(r"""\\(x[0-9a-f]{2}|[\\'"nrt])""")
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"[\s,]*")
_CALL = re.compile(r"[A-Za-z_][\w.]{0,200}+\((?=\s*+[A-Za-z_]\w{0,200}+=)|dict\((?=\))")
_KEYWORD = re.compile(r"([A-Za-z_][\w.]{0,200}+)=")
_BARE_KEY = re.compile(r"([\w.-]{1,200}+) ?:")
_COLON = re.compile(r" *:")

# What ends a bare value in each kind of container. Brackets are counted on the way.
_ITEM_END = re.compile(r"[(\[{<>)\]}]|(?P<end>[,\n])")
_KEYWORD_END = re.compile(r"[(\[{<>)\]}]|(?P<end>,(?=\s{0,400}+(?:[A-Za-z_]\w{0,200}+=|\)|$))|,?\n)")
_SPACED_END = re.compile(r"[(\[{<>)\]}]|(?P<end>,? (?=[A-Za-z_][\w.]{0,200}+=))")
# Most entries of a mapping, and most keywords, are so plain that one match reads them.
_PLAIN = r"""(?:(?P<word>[\w./+-]++)|(?P<string>"[^"\\\n]*+"|'[^'\\\n]*+'))"""
_PLAIN_ENTRY = re.compile(rf"""[\s,]*+(?P<at>["'])(?P<key>[^"'\\\n]*+)(?P=at): ?{_PLAIN}(?=[,}}])""")
_PLAIN_KEYWORD = re.compile(
    rf"[\s,]*+(?P<at>(?P<key>[A-Za-z_]\w{{0,200}}+))={_PLAIN}(?=,\s[A-Za-z_]\w{{0,200}}+=)"
)
_STRUCTURE = re.compile(r"""[(\[{)\]}'"]""")
_TEXT_END = re.compile(r"[(\[{<>)\]}]")


class Fields(dict[str, Any]):
    """A mapping that knows where in the text each key stood."""

    def __init__(self) -> None:
        self.offsets: dict[str, int] = {}


def scalar(text: str) -> Any:
    """The number, truth value or null that a bare word spells, else the word."""
    if len(text) < 70 and (found := _SCALAR.fullmatch(text)):
        if found.lastgroup == "word":
            return _WORDS[text.lower()]
        return int(text.replace(",", "")) if found.lastgroup == "integer" else float(text)
    if ">" not in text:
        return text
    if text.startswith("<") and (member := _ENUM.fullmatch(text)):
        return member[1] if member[2] is None else member[2]
    return _ADDRESS.sub("", text)  # or no two ranks or runs would agree


def _unquoted(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    try:
        text: str = json.loads(token)
        return text.encode("utf-8", "replace").decode()  # JSON can spell half a surrogate pair
    except ValueError:
        named = {"n": "\n", "r": "\r", "t": "\t"}
        return _ESCAPE.sub(
            lambda found: chr(int(found[1][1:], 16)) if found[1][1:] else named.get(found[1], found[1]),
            token[1:-1],
        )


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self._no_string_before = 0  # the end of a line in which a quote was left open

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _string(self) -> str | None:
        if self.at < self._no_string_before or not self.text.startswith(("'", '"'), self.at):
            return None
        if found := self._take(STRING):
            return _unquoted(found[0])
        self._no_string_before = self.text.find("\n", self.at) % (len(self.text) + 1)
        return None

    def _skip_bare(self, end: re.Pattern[str]) -> None:
        depth = 0
        for found in end.finditer(self.text, self.at):
            mark = found[0]
            if mark in "([{" or (mark == "<" and self.text[found.end() : found.end() + 1].isalpha()):
                depth += 1
            elif depth and mark in ")]}>":
                depth -= 1
            elif mark.endswith("\n") or (mark not in "<>" and not depth):
                self.at = found.start()
                return
        self.at = len(self.text)

    def value(self, end: re.Pattern[str], depth: int = 0) -> Any:
        start = self.at
        first = self.text[start : start + 1]
        value: Any
        if (value := self._string()) is not None:
            # pprint continues a long string on the next line.
            parts = [value]
            while self.text.startswith("\n", self.at) and end is _ITEM_END:
                self._take(_SPACE)
                if (more := self._string()) is None:
                    return "".join(parts)
                parts.append(more)
            value = "".join(parts)
        elif depth >= DEEPEST:
            pass
        elif first == "{":
            value = self._mapping(depth + 1)
        elif first in ("[", "("):
            self.at += 1
            value = self._items(depth + 1)
        elif self._take(_CALL):
            value = self.keywords(_KEYWORD_END, depth + 1)
        literal_end = self.at
        if value is not None and self.text[literal_end : literal_end + 1] == "," and end is not _TEXT_END:
            return value
        self._skip_bare(end)
        if value is not None and not self.text[literal_end : self.at].strip():
            return value
        return scalar(self.text[start : self.at].strip())

    def _closed(self) -> bool:
        self._take(_SEPARATOR)
        closed = self.text[self.at : self.at + 1] in ")]}"
        self.at = min(self.at + closed, len(self.text))
        return closed

    def _plain(self, entry: re.Pattern[str], fields: Fields) -> bool:
        start = self.at
        while self.at >= self._no_string_before and (found := entry.match(self.text, self.at)):
            key, word, string = found.group("key", "word", "string")
            fields[key], fields.offsets[key] = scalar(word) if word else string[1:-1], found.start("at")
            self.at = found.end()
        return self.at > start

    def _items(self, depth: int) -> list[Any]:
        items = []
        while not self._closed():
            items.append(self.value(_ITEM_END, depth))
        return items

    def _mapping(self, depth: int) -> Any:
        self.at += 1
        fields, members = Fields(), []
        while not self._closed():
            if self._plain(_PLAIN_ENTRY, fields):
                continue
            start = self.at
            key = self._string()
            if key is not None and not self._take(_COLON):
                members.append(key)
            elif key is None and not (bare := self._take(_BARE_KEY)):
                members.append(self.value(_ITEM_END, depth))
            else:
                key = bare[1] if key is None and bare else key or ""
                self._take(_SPACE)
                fields[key], fields.offsets[key] = self.value(_ITEM_END, depth), start
        return sorted(members, key=str) if members and not fields else fields  # a set has no order

    def keywords(self, end: re.Pattern[str], depth: int) -> Fields:
        fields = Fields()
        while not self._closed():
            if end is _KEYWORD_END and self._plain(_PLAIN_KEYWORD, fields):
                continue
            if keyword := self._take(_KEYWORD):
                fields[keyword[1]] = self.value(end, depth)
                fields.offsets[keyword[1]] = keyword.start()
            else:
                self.value(_ITEM_END, depth)
        return fields


def leading_literal(text: str) -> Any:
    """The mapping, list or call that a text starts with, whatever follows it."""
    reader = _Reader(text)
    if text.startswith("{"):
        return reader._mapping(1)
    return reader.keywords(_KEYWORD_END, 1) if reader._take(_CALL) else reader.value(_ITEM_END)


def literal(text: str) -> Any:
    """The value that a whole text spells, else the text."""
    text = text.strip()
    if not _STRUCTURE.search(text):
        return scalar(text)
    reader = _Reader(text)
    value = reader.value(_TEXT_END)
    return value if reader.at == len(text) else text


def spaced_keywords(text: str) -> Fields:
    """The fields of `a=1 b=2`, as pydantic prints them, or of `a=1, b=2`."""
    return _Reader(text.rstrip(", ")).keywords(_SPACED_END, 1)


def open_brackets(text: str) -> int:
    """How many more brackets a line opens than it closes, outside strings."""
    text = re.sub(r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""", "", text)
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def flatten(key: str, value: Any, offset: int = 0) -> Iterator[tuple[str, Any, int]]:
    """The dotted key, value and offset of each leaf. Lists are leaves."""
    if isinstance(value, Fields) and value:
        for name, item in value.items():
            dotted = f"{key}.{name}" if key else name
            if isinstance(item, Fields):
                yield from flatten(dotted, item, value.offsets[name])
            elif dotted:
                yield dotted, item, value.offsets[name]
    elif key:
        yield key, value, offset
