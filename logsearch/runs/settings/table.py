"""A run's settings, from the records that the kernels flagged and those that continue them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from logsearch.runs.arrow_rows import table_of
from logsearch.runs.attempts import Attempt, attempt_of, attempts_by_run, marked_records
from logsearch.runs.finding import formats_of
from logsearch.runs.run_data import RunData
from logsearch.runs.settings.choosing import FileText, own_sentences, runs_that_mention
from logsearch.runs.settings.found import Found, is_number
from logsearch.runs.settings.reader import SettingsReader
from logsearch.runs.settings.sentences import stated
from logsearch.search.query import Query
from logsearch.store.catalog import File, Run, Snapshot

SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "attempt": pa.int64(),
        "key": pa.string(),
        "value": pa.string(),
        "type": pa.string(),
        "number": pa.float64(),
        "file": pa.string(),
        "line": pa.int64(),
    }
)

MOST_VALUES = 8
"""That a key may take in one attempt and still pass for a setting, where the format does not say."""

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", list: "array"}
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class Setting(NamedTuple):
    attempt: int
    key: str
    value: Any
    file: File
    line: int


def as_text(value: Any) -> tuple[str | None, str]:
    """A value as a table holds it, with its JSON type: a string as it is, null as null, all else as JSON."""
    if value is None or isinstance(value, str):
        return value, "null" if value is None else "string"
    return _as_json(value), _JSON_TYPES.get(type(value), "object")


def as_number(value: Any) -> float | None:
    return float(value) if is_number(value) and not (isinstance(value, int) and abs(value) > 1e308) else None


class _Distinct:
    """Keeps the first place of each key and value in an attempt."""

    def __init__(self) -> None:
        self._values: dict[str, dict[object, tuple[int, Found]]] = defaultdict(dict)
        self._guesses: dict[str, int] = defaultdict(int)
        self.file = 0  # its place in the run

    def add(self, found: Found) -> None:
        if not found.certain and self._guesses[found.key] > MOST_VALUES:
            return
        known = self._values[found.key]
        same = identity(found.value)
        if same not in known:
            self._guesses[found.key] += not found.certain
            known[same] = (self.file, found)
        elif found.certain and not known[same][1].certain:
            known[same] = (known[same][0], known[same][1]._replace(certain=True))

    def kept(self) -> list[tuple[int, Found]]:
        kept = [
            entry
            for key, known in self._values.items()
            for entry in known.values()
            if entry[1].certain or self._guesses[key] <= MOST_VALUES
        ]
        return sorted(kept, key=lambda entry: (entry[0], entry[1].line))


def identity(value: Any) -> object:
    """What two values share when they mean the same, as 1 and 1.0 do, and NaN and NaN."""
    return value if is_number(value) and value == value else as_text(value)


def _stated_anywhere(snapshot: Snapshot, run: Run) -> dict[File, list[Found]]:
    found: dict[File, list[Found]] = defaultdict(list)
    sentences = own_sentences(snapshot)
    for _, records in marked_records(snapshot, Query(sentences.queries), [run]) if sentences.all else ():
        for said in records:
            found[said.place.file] += stated(sentences, said.line, said.own, said.body.rstrip())
    return found


def _of_run(snapshot: Snapshot, run: Run, attempts: list[Attempt]) -> list[Setting]:
    data, own = RunData.of(snapshot, run), _stated_anywhere(snapshot, run)
    distinct = {attempt.number: _Distinct() for attempt in attempts}
    for place, file in enumerate(data.files):
        text = FileText(data, file)
        for attempt in attempts:
            if lines := attempt.lines.get(file.id):
                distinct[attempt.number].file = place
                text.feed(
                    SettingsReader(lines.start, distinct[attempt.number].add, formats_of(snapshot)), lines
                )
        for found in own[file]:
            distinct[attempt_of(attempts, file, found.line)].add(found)
    return [
        Setting(number, found.key, found.value, data.files[place], found.line)
        for number, values in distinct.items()
        for place, found in values.kept()
    ]


def settings_by_run(
    snapshot: Snapshot, runs: list[Run], keys: Sequence[str] = ()
) -> Iterator[tuple[Run, list[Setting]]]:
    """The runs that have any of the keys, with a setting for each attempt, key and distinct value, as printed."""
    wanted = cache(lambda key: not keys or any(key_matches(key, pattern) for pattern in keys))
    for run, attempts in attempts_by_run(snapshot, runs_that_mention(snapshot, runs, keys)):
        if settings := [setting for setting in _of_run(snapshot, run, attempts) if wanted(setting.key)]:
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


def config_tables(snapshot: Snapshot, runs: list[Run], keys: Sequence[str] = ()) -> Iterator[pa.Table]:
    """A table for each run that has any of the keys."""
    for run, settings in settings_by_run(snapshot, runs, keys):
        rows = [
            (run.name, attempt, key, *as_text(value), as_number(value), file.path, line)
            for attempt, key, value, file, line in settings
        ]
        yield table_of(rows, SCHEMA)
