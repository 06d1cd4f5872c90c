"""Reads a TOML file of extractors, or the copy that the index keeps so that every later run uses them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from logsearch.errors import LogsearchError
from logsearch.formats.files import parse_toml

if TYPE_CHECKING:
    from logsearch.indexer.build.extractors.patterns import Pattern

KEPT = "extractors.toml"
LARGEST_FILE = 1 << 20


class Extractor(NamedTuple):
    pattern: "Pattern"
    units: dict[str, str]  # by group


def _extractor(table: Any) -> Extractor:
    import pyarrow as pa
    import pyarrow.compute as pc

    from logsearch.indexer.build.extractors.patterns import portable

    if not isinstance(table, dict) or not isinstance(table.get("pattern"), str):
        raise ValueError("expected a table with a pattern, such as [name] and pattern = '...' below it")
    if unknown := sorted(table.keys() - {"pattern", "units"}):
        raise ValueError(f"unknown key {unknown[0]}; the keys are pattern and units")
    pattern, units = portable(table["pattern"]), table.get("units", {})
    if not isinstance(units, dict) or not all(
        n in pattern.groups and isinstance(u, str) for n, u in units.items()
    ):
        raise ValueError(
            f'units must give text for groups of the pattern, as in {{ {pattern.groups[0]} = "s" }}'
        )
    try:
        pc.extract_regex(pa.nulls(1, pa.string()), pattern.for_arrow)
    except pa.ArrowInvalid as error:
        raise ValueError(f"pyarrow cannot run it: {error}") from None
    return Extractor(pattern, units)


def _text(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise LogsearchError(f"cannot read the extractors in {path}: {error.strerror}") from None
    if len(text) > LARGEST_FILE:
        raise LogsearchError(f"{path} is larger than the limit of {LARGEST_FILE:,} bytes for extractors")
    return text


def _parse(text: bytes, path: str | os.PathLike[str]) -> list[Extractor]:
    try:
        tables = parse_toml(text)
    except ValueError as error:
        raise LogsearchError(f"{path} is not TOML in UTF-8: {error}") from None
    extractors = []
    for name, table in tables.items():
        try:
            extractors.append(_extractor(table))
        except ValueError as error:
            raise LogsearchError(f"{path}: extractor {name}: {error}") from None
    return extractors


def read_extractors(path: str | os.PathLike[str]) -> list[Extractor]:
    return _parse(_text(path), path)


def checked_text(path: str | os.PathLike[str] | None) -> bytes | None:
    """The file's content, if all its extractors can run."""
    if path is None:
        return None
    text = _text(path)
    _parse(text, path)
    return text


def kept_extractors(root: str) -> list[Extractor]:
    return read_extractors(Path(root, KEPT)) if Path(root, KEPT).exists() else []


def kept_version(root: str) -> str:
    """Changes with the index's extractors; empty if it has none."""
    text = _text(Path(root, KEPT)) if Path(root, KEPT).exists() else b""
    return f"+{xxh3_64_hexdigest(text)}" if text.strip() else ""
