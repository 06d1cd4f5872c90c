"""Times as microseconds since 1970 in UTC. A stamp with no zone is in that of its file.

A stamp with no year gets the one that puts it nearest the first full date in its file, or else in its run.
In a run with no full date, it gets the latest year that does not put it after its file's modification time.
"""

import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np

from logsearch.columns import ABSENT, YEARLESS, ZONELESS
from logsearch.runs.stretch import FileStretch
from logsearch.tables.arrow_columns import Column
from logsearch.zones import UTC_NAMES, zone_named

_DAY = 1440
_GONE_BACK = 5  # minutes; ranks that share a file may be out of order by less
_MARCH = 60 * _DAY  # in a leap year


def first_date(stretches: Iterable[FileStretch]) -> int | None:
    """The minute of the first stamp that has a year."""
    for stretch in stretches:
        if stretch.has("minute"):
            minutes = stretch["minute"]
            if len(dated := minutes[minutes >= 0]):
                return int(dated[0])
    return None


def latest_near(date: int) -> int:
    """The last minute at which a stamp without a year may fall, if the minute `date` is in the same logs."""
    return date + 182 * _DAY


def latest_minute(mtime: float, date: int | None) -> int:
    """The last minute at which a stamp with no year may fall, in a file with this `mtime` and first `date`."""
    if date is not None:
        return latest_near(date)
    return int(mtime // 60) + _DAY  # the log's zone may be ahead of UTC


@lru_cache(256)
def _first_minute(year: int) -> int:
    return int(np.datetime64(year - 1970, "Y").astype("datetime64[m]").astype(np.int64))


@lru_cache(256)
def _year_of(minute: int) -> int:
    return 1970 + int(np.datetime64(minute, "m").astype("datetime64[Y]").astype(np.int64))


def _in_year(year: int, minutes: Column) -> Column:
    """Takes minutes since the start of a leap year."""
    start = _first_minute(year)
    return minutes + (start if year % 4 == 0 else np.where(minutes >= _MARCH, start - _DAY, start))


def offsets_at(minute: int, zone: str | None) -> tuple[int, int]:
    """The minutes by which a zone's clocks are ahead of UTC when they show this one: the first time, and the second."""
    shown = datetime(1970, 1, 1) + timedelta(minutes=minute)
    both = (shown.replace(fold=fold, tzinfo=zone_named(zone) if zone else None) for fold in (0, 1))
    first, second = (minute - int(each.timestamp() // 60) for each in both)
    return first, second


def _in_utc(minutes: Column, zone: str | None) -> Column:
    """Takes a clock's readings in order. An hour that it shows twice is the second once it has gone back."""
    earliest, latest = int(minutes.min()), int(minutes.max())
    if latest - earliest < _DAY and len(few := {*offsets_at(earliest, zone), *offsets_at(latest, zone)}) == 1:
        return minutes - few.pop()  # no zone changes its clocks twice in a day
    quarters, which = np.unique(
        minutes[opens := np.append(True, np.diff(minutes // 15) != 0)] // 15, return_inverse=True
    )
    offsets = np.array([offsets_at(15 * quarter, zone) for quarter in quarters.tolist()])
    if (offsets == offsets[0, 0]).all():
        return minutes - offsets[0, 0]  # type: ignore[no-any-return]
    first, second = offsets[which[opens.cumsum() - 1]].T
    shown = np.where(first > second, minutes, 0)
    again = (first > second) & (shown > 0) & (np.maximum.accumulate(shown) - shown > _GONE_BACK)
    again = np.maximum.accumulate(np.where(again, minutes, -_DAY)) + _DAY > minutes
    return minutes - np.where(again & (first > second), second, first)  # type: ignore[no-any-return]


def microseconds(minute: Column, micros: Column, latest: int, zone: str | None) -> Column:
    """`zone` is that of the stamps which state none, with None for this machine's."""
    minutes = minute.astype(np.int64)
    if minutes.min(initial=0) <= YEARLESS:
        year, yearless = _year_of(latest), minutes <= YEARLESS
        placed = _in_year(year, within := YEARLESS - minutes[yearless])
        if placed.max() > latest:
            placed = np.where(placed <= latest, placed, _in_year(year - 1, within))
        minutes[yearless] = placed
    if zone not in UTC_NAMES and len(local := np.flatnonzero((micros >= ZONELESS) & (minutes >= 0))):
        minutes[local] = _in_utc(minutes[local], zone)
    return np.where(minutes >= 0, minutes * 60_000_000 + (micros & (ZONELESS - 1)), ABSENT)


def minute_in_utc(minute: int, is_zoneless: bool, latest: int, zone: str | None) -> int:
    """What `microseconds` makes of the minute of a single stamp. It is negative if that gives no time."""
    if minute <= YEARLESS:
        minute = int(microseconds(np.array([minute]), np.zeros(1, np.int32), latest, zone)[0]) // 60_000_000
    is_local = is_zoneless and minute >= 0 and zone not in UTC_NAMES
    return minute - offsets_at(minute, zone)[0] if is_local else minute


def seconds_of_year(minute: int, micros: int) -> float | None:
    """Whole seconds, in a leap year, so that stamps with a year and without can be compared."""
    return None if minute == ABSENT else float(60 * _minute_of_year(minute) + micros % ZONELESS // 1_000_000)


@lru_cache(1024)
def _minute_of_year(minute: int) -> int:
    if minute <= YEARLESS:
        return YEARLESS - minute
    date = time.gmtime(60 * minute)
    skipped = date.tm_year % 4 != 0 and date.tm_mon > 2
    return (date.tm_yday - 1 + skipped) * _DAY + minute % _DAY
