"""Shows what is read from some lines, with no index, and holds a format's samples against that."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from logsearch.columns import BLANK, SILENT
from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import Entry, FormatFile, entries
from logsearch.formats.messages import OUTCOMES, Role, messages
from logsearch.kernels.loose import read_text
from logsearch.kernels.parse.grammar import MEASURES
from logsearch.kernels.parse.statements import Lines
from logsearch.runs.events.classify import classifier_for, signature_of
from logsearch.runs.metrics.loose import own_tables
from logsearch.runs.settings.sentences import stated
from logsearch.runs.statement_columns import StatementColumns
from logsearch.runs.statements import ends_of
from logsearch.search.hits import STATED
from logsearch.tables.arrow_rows import rows_of
from logsearch.words import ESCAPE

Row = dict[str, Any]

_MOST_SHOWN = 8  # statements of one record, beyond which each has only itself as its `text`

COLUMNS = (
    "run",
    "file",
    "line",
    "text",
    *STATED,
    "speaker",
    "message",
    "formats",
    "metrics",
    "roles",
    "cause",
    "settings",
)


def _meaning(files: tuple[FormatFile, ...], text: str, message: str) -> dict[str, Any]:
    """`roles`, `cause`, `settings`, and the `formats` that say so. `message` is the record less its prefixes."""
    outcome = classifier_for(files).of_message(ends_of(text), ends_of(message))
    roles, formats = [outcome.role] if outcome else [], []
    for known, _ in messages(files).matching(text, message):
        others = [role for role in known.roles if role not in OUTCOMES]
        if others or signature_of(known) == outcome:
            roles += others
            formats.append(known.format)
    return {
        "roles": [role.value for role in dict.fromkeys(roles)],
        "cause": (outcome and outcome.cause) or None,
        "settings": {
            key: value for _, key, value, _ in stated(messages(files, Role.SETTING), 0, text, message)
        },
        "formats": list(dict.fromkeys(formats)),
    }


def explain(files: tuple[FormatFile, ...], text: bytes, zone: str | None = None) -> Iterator[Row]:
    """A row of COLUMNS for each statement. The lines are read as one file, in this zone or else this machine's."""
    grammar, records = compile_formats(files), re.findall(rb"[^\r\n]*(?:[\r\n]|\Z)", text)
    readings, lines = read_text(re.sub(ESCAPE, b"", text), grammar), Lines(grammar)
    fields, points = own_tables(readings, int(time.time() // 60) + 1440, zone)
    metrics: dict[int, list[Row]] = {}
    for point in rows_of(points.select(["row", "name", "value", "unit"])):
        metrics.setdefault(point.pop("row"), []).append(point)
    rows, numbers = np.arange(len(fields)), list(accumulate((b"\n" in each for each in records), initial=1))
    owners = readings.by_row(np.arange(len(readings.rows_before) - 1)).tolist()
    statements = StatementColumns(readings, len(rows))

    @lru_cache(1)
    def visible(owner: int) -> tuple[bytes, list[int]]:
        record = re.sub(ESCAPE, b"", records[owner].rstrip(b"\r\n"))
        return record, lines.formats(record)

    for row, own, owner in zip(rows.tolist(), rows_of(fields), owners, strict=True):
        unwrapped = statements.record(row) if readings.is_unwrapped(row) else None
        if readings["flags"][row] & BLANK or (unwrapped is not None and readings["flags"][row] & SILENT):
            continue
        record, wrappers = visible(owner)
        said = record if unwrapped is None else unwrapped
        shown = (
            said if readings.rows_before[owner + 1] - readings.rows_before[owner] > _MOST_SHOWN else record
        )
        _, speaker, own_text, message, body = statements.parts(row)
        meaning = _meaning(files, own_text, message)
        known = (
            wrappers
            + ([] if unwrapped is None else lines.formats(said))
            + lines.formats(body.encode(), MEASURES)
        )
        meaning["formats"] = list(
            dict.fromkeys([*(files[number].name for number in known), *meaning["formats"]])
        )
        place = {"run": None, "file": None, "line": numbers[owner], "text": shown.decode(errors="replace")}
        yield (
            place
            | own
            | {"speaker": speaker or None, "message": body, "metrics": metrics.get(row, [])}
            | meaning
        )


def _given(rows: Sequence[Row], key: str) -> Any:
    """What a sample's lines give for one of its keys: the metrics and settings of all, and else the last one's."""
    if key == "metrics":
        return {point["name"]: point["value"] for row in rows for point in row["metrics"]}
    if key == "settings":
        return {name: value for row in rows for name, value in row["settings"].items()}
    return rows[-1]["roles" if key == "role" else key] if rows else None


def _faults(files: tuple[FormatFile, ...], sample: Entry) -> Iterator[str]:
    rows = list(explain(files, sample.values["line"].encode(), "UTC"))
    for key, wanted in sample.values.items():
        if isinstance(wanted, datetime):
            wanted = wanted.replace(tzinfo=wanted.tzinfo or UTC)
        given = wanted if key == "line" else _given(rows, key)
        if key == "role":
            right = set(sample.texts(key)) <= (
                set(given or ()) | ({"none"} if set(given or ()) <= {Role.NOISE} else set())
            )
        else:
            right = given == wanted or str(given) == str(wanted)  # as NaN and NaN are
        if not right:
            shown = (
                each.isoformat() if isinstance(each, datetime) else repr(each) for each in (given, wanted)
            )
            yield str(
                sample.mistake(f"the sample gives {next(shown)} as its `{key}`, not {next(shown)}", key)
            )


def check_samples(file: FormatFile, files: tuple[FormatFile, ...]) -> tuple[int, list[str]]:
    """The count of a file's samples, and what is wrong with them where all these formats are known."""
    samples = list(entries([file], "sample"))
    return len(samples), [fault for sample in samples for fault in _faults(files, sample)]
