"""The settings of runs as they were kept, and how their values compare."""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, NamedTuple

from logsearch.runs.cache.facts import SETTINGS
from logsearch.runs.reader import IndexReader
from logsearch.runs.settings.found import is_number
from logsearch.store.catalog import Run

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", list: "array"}
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class Setting(NamedTuple):
    attempt: int
    key: str
    value: Any
    file: str
    line: int


def as_text(value: Any) -> tuple[str | None, str]:
    """A value as a table holds it, with its JSON type: a string as it is, null as null, all else as JSON."""
    if value is None or isinstance(value, str):
        return value, "null" if value is None else "string"
    return _as_json(value), _JSON_TYPES.get(type(value), "object")


def as_number(value: Any) -> float | None:
    return float(value) if is_number(value) and not (isinstance(value, int) and abs(value) > 1e308) else None


def identity(value: Any) -> object:
    """What two values share when they mean the same, as 1 and 1.0 do, and NaN and NaN."""
    if value is None or type(value) in (str, int, float):
        return value if value == value else ("NaN",)
    return (value,) if isinstance(value, bool) else (_as_json(value),)


def _mentioning(reader: IndexReader, keys: Sequence[str], runs: list[Run]) -> list[Run]:
    from logsearch.runs.settings.mentioning import runs_that_mention

    return runs_that_mention(reader, runs, keys)


def _with_masks(values: Sequence[Any], masks: Sequence[tuple[int, str]]) -> list[Any]:
    shown = list(values)
    for at, text in masks:
        shown[at] = text
    return shown


def settings_by_run(
    reader: IndexReader, runs: list[Run], keys: Sequence[str] = (), reveal: bool = True
) -> Iterator[tuple[Run, list[Setting]]]:
    """The runs that have any of the keys, with a setting for each attempt, key and distinct value.

    Values are as printed, or with their credentials masked if `reveal` is false.
    """
    wanted = cache(lambda key: any(key_matches(key, pattern) for pattern in keys))
    for run, parts in reader.facts(
        runs, SETTINGS, worth=partial(_mentioning, reader, keys) if keys else None
    ):
        if settings := [
            tuple.__new__(Setting, (attempt, key, value, path, line))
            for attempt, path, names, values, lines, masks in parts
            for key, value, line in zip(
                names, values if reveal else _with_masks(values, masks), lines, strict=True
            )
            if not keys or wanted(key)
        ]:
            yield run, settings


def latest(settings: list[Setting]) -> dict[str, list[Setting]]:
    """For each key, its values in the last attempt that printed it."""
    found: dict[str, list[Setting]] = {}
    for setting in settings:
        if setting.key not in found or found[setting.key][0].attempt < setting.attempt:
            found[setting.key] = []
        found[setting.key].append(setting)
    return found


def key_matches(key: str, pattern: str) -> bool:
    """Whether a pattern names a key, or a section that holds it."""
    return key == pattern or key.startswith(f"{pattern}.") or fnmatchcase(key, pattern)
