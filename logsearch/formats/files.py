"""Finds and reads format files, and says where in one a mistake is. `docs/adding-formats.md` describes them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError

KEPT = "formats"
"""The folder of an index that holds its user's formats."""

_BUILT_IN = os.path.dirname(os.path.abspath(__file__))
_LARGEST = 1 << 20
_KINDS = ("prefix", "measure", "message", "sample")
_TYPES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    dict: "a table",
    datetime: "a date and time",
}


class FormatFile(NamedTuple):
    path: str
    data: bytes
    stored: bool = False  # whether an index keeps it

    @property
    def name(self) -> str:
        return re.sub(r"(?i)\.toml$", "", os.path.basename(self.path))

    @property
    def built_in(self) -> bool:
        return os.path.dirname(self.path) == _BUILT_IN


def _line_of(file: FormatFile, key: str) -> int:
    """Where a key of the top level is first given, or heads a table."""
    found = re.search(rb"""(?m)^(?:\xef\xbb\xbf)?[ \t\["']*%b(?!\w)""" % re.escape(key.encode()), file.data)
    return file.data.count(b"\n", 0, found.start() if found else 0) + 1


class Entry(NamedTuple):
    """One `[[kind]]` table of a file."""

    file: FormatFile
    kind: str
    number: int
    values: Mapping[str, Any]

    def line(self, key: str = "") -> int:
        """Of the key, or else of the entry's heading."""
        headings = list(re.finditer(rb"(?m)^[ \t]*\[\[ *(\w+) *\]\]", self.file.data))
        own = [n for n, found in enumerate(headings) if found[1].decode() == self.kind][self.number :]
        if not own:  # it is written as an inline table
            return _line_of(self.file, self.kind)
        start, end = headings[own[0]].start(), [*(each.start() for each in headings), None][own[0] + 1]
        found = key and re.search(
            rb"(?m)^[ \t]*%b[ \t]*=" % re.escape(key.encode()), self.file.data[start:end]
        )
        return self.file.data.count(b"\n", 0, start + (found.start() if found else 0)) + 1

    def mistake(self, reason: str, key: str = "") -> LogsearchError:
        return LogsearchError(f"{self.file.path}:{self.line(key)}: {reason}")

    def check(self, required: Mapping[str, Any], optional: Mapping[str, Any]) -> None:
        """Takes each key's type, or a tuple of types."""
        known = {**required, **optional}
        for key, value in self.values.items():
            if key not in known:
                raise self.mistake(f"[[{self.kind}]] has no key {key!r}; it takes {', '.join(known)}", key)
            types = known[key] if isinstance(known[key], tuple) else (known[key],)
            if type(value) not in types:
                raise self.mistake(f"`{key}` must be {' or '.join(_TYPES[each] for each in types)}", key)
        if missing := [key for key in required if key not in self.values]:
            raise self.mistake(f"[[{self.kind}]] needs `{missing[0]}`")

    def texts(self, key: str) -> list[str]:
        """For a key that takes a string or a list of them."""
        value = self.values.get(key, [])
        texts = [value] if isinstance(value, str) else value
        if not all(isinstance(text, str) and text for text in texts):
            raise self.mistake(f"`{key}` must hold strings that are not empty", key)
        return list(texts)


def read_file(path: str | os.PathLike[str]) -> FormatFile:
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        raise LogsearchError(f"{path}: {error.strerror}") from None
    if len(data) > _LARGEST:
        raise LogsearchError(f"{path}: larger than the limit of {_LARGEST:,} bytes for a format")
    return FormatFile(os.fspath(path), data)


def _files_in(folder: str) -> tuple[FormatFile, ...]:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return tuple(read_file(os.path.join(folder, name)) for name in names if name.endswith(".toml"))


@lru_cache(1)
def built_in() -> tuple[FormatFile, ...]:
    return _files_in(_BUILT_IN)


def format_files(root: str | None = None, own: Sequence[FormatFile] = ()) -> tuple[FormatFile, ...]:
    """These of the user's, those that the index at `root` keeps, and then the package's. The earlier one wins."""
    kept = _files_in(os.path.join(root, KEPT)) if root else ()
    return (*own, *(file._replace(stored=True) for file in kept), *built_in())


def _migrated(data: dict[str, Any]) -> dict[str, Any]:
    """Format 2 could store `[[signature]]` entries, beside any other keys. Their terms match inside words too."""
    messages = []
    for entry in data["signature"]:
        queries = [entry["find"]] if isinstance(entry.get("find"), str) else entry.get("find", [])
        find = [" ".join(f"*{term.strip('*')}*" for term in query.split()) for query in queries]
        messages.append(entry | {"find": find, "cause": str(entry.get("cause", ""))})
    known = {key: value for key, value in data.items() if key in ("about", *_KINDS)}
    return known | {"message": messages + data.get("message", [])}


def parse_toml(data: bytes) -> dict[str, Any]:
    """Raises ValueError. Every first question parses the formats, for which `tomllib` takes five times as long."""
    import rtoml

    return rtoml.loads(data.decode("utf-8-sig").replace("\r\n", "\n"))


@lru_cache(256)
def contents(file: FormatFile) -> Mapping[str, Any]:
    """`about`, and the lists of entries."""
    try:
        data = parse_toml(file.data)
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise LogsearchError(f"{file.path}:{number}: not text in UTF-8") from None
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise LogsearchError(f"{file.path}:{line[1] if line else file.data.count(10) + 1}: {error}") from None
    if file.stored and "signature" in data:
        data = _migrated(data)
    for key, value in data.items():
        entries = key in _KINDS and isinstance(value, list) and all(isinstance(each, dict) for each in value)
        if not entries and not (key == "about" and isinstance(value, str)):
            number = _line_of(file, key)
            if key in _KINDS and isinstance(value, dict):
                raise LogsearchError(f"{file.path}:{number}: write [[{key}]], with double brackets")
            kinds = ", ".join(f"[[{kind}]]" for kind in _KINDS)
            raise LogsearchError(f"{file.path}:{number}: a format has `about`, {kinds}; not this {key!r}")
    return data


def entries(files: Sequence[FormatFile], kind: str) -> Iterator[Entry]:
    for file in files:
        if b"[[%b]]" % kind.encode() in file.data or not file.built_in:
            for number, values in enumerate(contents(file).get(kind, ())):
                yield Entry(file, kind, number, values)


def measured_names(files: Sequence[FormatFile]) -> list[str]:
    """The names and units that these give to metrics, which no record need spell. No file is parsed for it."""
    found = (name for file in files for name in re.findall(rb"\{metric:([^}]*)", file.data))
    return [name.decode(errors="replace") for name in found]
