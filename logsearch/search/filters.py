"""Parses the filters on a record's fields. `finding/selection.py` applies them."""

import fnmatch
import operator
import os
import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import product, starmap
from typing import Any, NamedTuple, TypedDict, Unpack

from logsearch.columns import LEVELS, OLD_SHM
from logsearch.errors import LogsearchError
from logsearch.lazy_regex import lazy_regex
from logsearch.search.host_lists import in_host_list, split_names

Numbers = int | str | Iterable[int] | None
"""One number, several, or a list of numbers and ranges such as "0,4-7"."""

Duration = str | float | timedelta


class FilterOptions(TypedDict, total=False):
    rank: Numbers
    device: Numbers
    channel: Numbers
    peer: Numbers
    step: Numbers
    host: str | Sequence[str] | None
    transport: str | Sequence[str] | None
    level: str | None
    since: str | date | None
    until: str | date | None
    where: str | Sequence[str] | None
    file: str | Sequence[str] | None


class Test(NamedTuple):
    """A comparison such as `grad_norm>100`. `name` may be a glob."""

    name: str
    compare: Callable[[Any, Any], Any]
    value: float

    @property
    def of_bars(self) -> bool:
        """Whether it may name a progress bar's series, whose names and values no record spells."""
        return self.name.startswith("bar") or any(mark in self.name[:4] for mark in "*?[")

    def holds(self, values: Any) -> Any:
        """For a float or an array of them. `=nan` finds NaN, which no other comparison but `!=` does."""
        if self.value != self.value and self.compare in (operator.eq, operator.ne):
            return self.compare(values != values, True)
        return self.compare(values, self.value)


_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_NAME_END = lazy_regex(r"/|\.[a-z]|\Z")
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_CLOCK = lazy_regex(r"[\dW-]+(?:[T ](\d\d)(:?\d\d)?(:?\d\d)?(?:Z|[-+].+)?)?")
_SPANS = (86400, 3600, 60, 1)  # by the parts of a clock time that are given
_LEVEL_NAMES = {**{name: n for n, name in enumerate(LEVELS)}, "warn": 3, "fatal": 5}


def seconds_of(option: str, duration: Duration) -> float:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    found = (
        re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([smhdw]?)", duration.strip())
        if isinstance(duration, str)
        else None
    )
    seconds = float(found[1]) * SECONDS[found[2] or "s"] if found else duration
    if isinstance(seconds, str) or not 0 < seconds <= 10**10:
        raise LogsearchError(f"--{option} takes a duration such as 90s, 10m, 2h or 30d, not {duration!r}")
    return seconds


def parse_test(text: str) -> Test:
    parts = [part.strip() for part in re.split(f"({'|'.join(_COMPARISONS)})", text, maxsplit=1)]
    try:
        name, sign, value = parts
        if not name:
            raise ValueError
        return Test(name, _COMPARISONS[sign], float(value))
    except ValueError:
        raise LogsearchError(f"--where takes a test such as 'loss>2.5' or 'loss=nan', not {text!r}") from None


def _ranges(option: str, numbers: int | str | Iterable[int]) -> list[tuple[int, int]]:
    if isinstance(numbers, range) and numbers.step == 1:
        return [(numbers.start, numbers.stop - 1)]
    if not isinstance(numbers, str):
        return [(n, n) for n in (numbers if isinstance(numbers, Iterable) else [numbers])]
    ranges = []
    for part in numbers.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:(-)\s*([0-9]{0,18})\s*)?", part)
        if not found or int(found[3] or found[1]) < int(found[1]):
            raise LogsearchError(f"--{option} takes numbers and ranges such as 0,4-7, not {numbers!r}")
        ranges.append((int(found[1]), int(found[3] or 1 << 62) if found[2] else int(found[1])))
    return ranges


def _globs(globs: str | Sequence[str]) -> list[str]:
    return split_names((globs if isinstance(globs, str) else ",".join(globs)).lower())


def _path_pattern(glob: str) -> str:
    """A glob, or the very text, stands for a path or its tail, and for all that lies in such a folder or archive."""
    glob = glob.rstrip("/") or "/*"
    spellings = {glob, os.path.abspath(os.path.expanduser(glob))}
    patterns = [*map(re.escape, spellings), *(fnmatch.translate(each)[:-2] for each in spellings)]
    return rf"(?:^|/)(?:{'|'.join(patterns)})(?:\Z|!?/)"


def microseconds_of(option: str, time: str | date, zone: tzinfo | None = None) -> int:
    """A time without a zone is in `zone`, or else in this machine's.

    `until` takes in all of the day, hour, minute or second that it names.
    """
    time = time if isinstance(time, datetime) else str(time)
    try:
        if isinstance(time, str) and (ago := re.fullmatch(r"([0-9]+)([smhdw])", time.strip())):
            time = datetime.now(UTC) - timedelta(seconds=int(ago[1]) * SECONDS[ago[2]])
        elif isinstance(time, str):
            text = time.strip().upper().replace("/", "-")
            time = datetime.fromisoformat(text)
            if option == "until" and (clock := _CLOCK.fullmatch(text)):
                time += timedelta(seconds=_SPANS[clock.lastindex or 0], microseconds=-1)
        since_epoch = (time if time.tzinfo else time.replace(tzinfo=zone).astimezone(UTC)) - datetime(
            1970, 1, 1, tzinfo=UTC
        )
    except (ValueError, OverflowError, OSError):
        example = "2025-06-01, 2025-06-01T10:00+02:00 or 3h"
        raise LogsearchError(f"--{option} takes a time such as {example}, not {time!r}") from None
    return since_epoch // timedelta(microseconds=1)


class Filters:
    """A record passes if it passes each filter. One that lacks a field fails that field's filter."""

    def __init__(self, **options: Unpack[FilterOptions]) -> None:
        if unknown := options.keys() - FilterOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        numeric: list[str] = [name for name in ("device", "channel", "peer", "rank", "step") if name in given]
        self.ranges = {name: _ranges(name, given[name]) for name in numeric}
        self.level = 0  # the least, counted from 1
        self.globs = {name: _globs(given[name]) for name in ("transport", "host") if name in given}
        if "level" in given:
            if given["level"].lower() not in _LEVEL_NAMES:
                raise LogsearchError(f"--level is one of {', '.join(LEVELS)}, not {given['level']!r}")
            self.level = _LEVEL_NAMES[given["level"].lower()] + 1
        if "since" in given or "until" in given:
            since = microseconds_of("since", given["since"]) if "since" in given else 0
            until = microseconds_of("until", given["until"]) if "until" in given else 1 << 62
            self.ranges["near_time"] = [(since, until)]
        files = given.get("file", ())
        self.files = [
            re.compile(_path_pattern(each)) for each in ([files] if isinstance(files, str) else files)
        ]
        self.lacked: Sequence[str] = ()  # fields that records must not have
        where = given.get("where", ())
        self.tests = [parse_test(text) for text in ([where] if isinstance(where, str) else where)]
        self.spelling = ""  # as `for_metric` sets it

    @classmethod
    def for_metric(cls, name: str) -> "Filters":
        """For a scan, which then finds some record of each file that has a metric of this name or glob.

        That may be only the one that spells the name, as the header of a table does for its rows.
        """
        filters = cls()
        filters.spelling = name
        return filters

    def admits(self, field: str, value: Any) -> bool:
        """Whether one known value passes. As a glob, `P2P` also stands for `P2P/IPC`, and `n1` for `n1.cluster`."""
        if field in self.globs:
            value = "SHM" if value == OLD_SHM else value
            names = [end.string[: end.start()] for end in _NAME_END.finditer(value.lower())]
            listed = field == "host" and any(starmap(in_host_list, product(names, self.globs[field])))
            return listed or any(fnmatch.filter(names, glob) for glob in self.globs[field])
        return field not in self.ranges or any(low <= value <= high for low, high in self.ranges[field])

    def admits_file(self, path: str) -> bool:
        return not self.files or any(pattern.search(path) for pattern in self.files)

    @property
    def fields(self) -> list[str]:
        """Those that are filtered."""
        return [*self.ranges, *self.globs, *["level"] * bool(self.level)]

    def lacking(self, fields: Sequence[str]) -> "Filters":
        """For the records that only these fields' filters drop, and only because they have none of the fields."""
        other = copy(self)
        other.ranges = {name: ranges for name, ranges in self.ranges.items() if name not in fields}
        other.globs = {name: globs for name, globs in self.globs.items() if name not in fields}
        other.level = 0 if "level" in fields else self.level
        other.lacked = fields
        return other

    @property
    def need_fields(self) -> bool:
        """Whether any filter but those of the level and the file is given."""
        return bool(self.ranges or self.globs or self.tests or self.lacked)

    def __bool__(self) -> bool:
        return self.need_fields or self.level > 0 or bool(self.files)
