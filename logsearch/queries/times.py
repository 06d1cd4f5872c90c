"""Times for a reader whose zone is not this machine's: the limits that they type, and counts over time."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from logsearch.errors import LogsearchError
from logsearch.search.filters import microseconds_of

_MOST_BARS = 120
_BAR_MINUTES = (1, 2, 5, 10, 30, 60, 120, 360, 720, 1440, 2 * 1440, 7 * 1440, 30 * 1440, 365 * 1440)
_MONDAY = datetime(1970, 1, 5)  # from which bars are counted off


class Bar(NamedTuple):
    start: int  # minutes since 1970 in UTC
    end: int  # the first that is not in it
    hits: int


def with_zone(option: str, time: str, zone: tzinfo) -> str:
    """A text for `since` or `until` that means anywhere what this one means in that zone."""
    if time.strip()[-1:].isalpha():  # a duration, or a time in UTC
        return time
    seconds, rest = divmod(microseconds_of(option, time, zone), 10**6)
    try:
        moment = datetime.fromtimestamp(seconds, zone).replace(microsecond=rest)
    except (ValueError, OverflowError):
        raise LogsearchError(f"--{option} is out of range: {time!r}") from None
    implied = (59, 999_999) if option == "until" else (0, 0)
    return moment.isoformat(timespec="minutes" if (moment.second, rest) == implied else "microseconds")


def _bar_around(minute: int, length: int, zone: tzinfo) -> tuple[int, int]:
    clock = datetime.fromtimestamp(60 * minute, zone).replace(tzinfo=None)
    passed = (clock - _MONDAY) // timedelta(minutes=1) % length
    if length <= 60:  # the hour that a clock goes through twice has two sets of bars
        return minute - passed, minute - passed + length
    start, end = (clock + timedelta(minutes=more - passed) for more in (0, length))
    return int(start.replace(tzinfo=zone).timestamp()) // 60, int(end.replace(tzinfo=zone).timestamp()) // 60


def bars(counts: Mapping[datetime, int], zone: tzinfo) -> tuple[int, list[Bar]]:
    """Gathers counts by minute into bars of a round length, which start at round times of the zone. Returns both."""
    minutes = {int(time.timestamp()) // 60: count for time, count in counts.items()}
    span = max(minutes, default=0) - min(minutes, default=0)
    length = next((each for each in _BAR_MINUTES if span < each * _MOST_BARS), span // _MOST_BARS + 1)
    found: Counter[tuple[int, int]] = Counter()
    for minute, count in minutes.items():
        found[_bar_around(minute, length, zone)] += count
    return length, [Bar(*ends, count) for ends, count in sorted(found.items())]
