"""Times as microseconds since 1970 in UTC. A stamp with no zone is taken as UTC.

A stamp with no year gets the one that puts it nearest the first full date in its file, or else in its run.
In a run with no full date, it gets the latest year that does not put it after its file's modification time.
"""

import time
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from logsearch.columns import ABSENT, YEARLESS
from logsearch.runs.stretch import FileStretch
from logsearch.store.catalog import File
from logsearch.tables.arrow_columns import Column

_DAY = 1440
_MARCH = 60 * _DAY  # in a leap year


def first_date(stretches: Iterable[FileStretch]) -> int | None:
    """The minute of the first stamp that has a year."""
    for stretch in stretches:
        if stretch.has("minute") and len(dated := stretch["minute"][stretch["minute"] >= 0]):
            return int(dated[0])
    return None


def latest_minute(file: File, date: int | None) -> int:
    """The last minute at which a stamp of this file that has no year may fall."""
    if date is not None:
        return date + 182 * _DAY
    return int(file.mtime // 60) + _DAY  # the log's zone may be ahead of UTC


def _in_year(year: int, minutes: Column) -> Column:
    start = np.datetime64(year - 1970, "Y").astype("datetime64[m]").astype(np.int64)
    placed: Column = start + minutes - (minutes >= _MARCH) * _DAY * (year % 4 != 0)
    return placed


def microseconds(minute: Column, micros: Column, latest: int) -> Column:
    minutes = minute.astype(np.int64)
    yearless = np.flatnonzero(minutes <= YEARLESS)
    if len(yearless):
        year = 1970 + int(np.datetime64(latest, "m").astype("datetime64[Y]").astype(np.int64))
        this, last = (_in_year(each, YEARLESS - minutes[yearless]) for each in (year, year - 1))
        minutes[yearless] = np.where(this <= latest, this, last)
    return np.where(minutes >= 0, minutes * 60_000_000 + micros, ABSENT)


def seconds_of_year(minute: int, micros: int) -> float | None:
    """Whole seconds, in a leap year, so that stamps with a year and without can be compared."""
    return None if minute == ABSENT else float(60 * _minute_of_year(minute) + micros // 1_000_000)


@lru_cache(1024)
def _minute_of_year(minute: int) -> int:
    if minute <= YEARLESS:
        return YEARLESS - minute
    date = time.gmtime(60 * minute)
    skipped = date.tm_year % 4 != 0 and date.tm_mon > 2
    return (date.tm_yday - 1 + skipped) * _DAY + minute % _DAY
