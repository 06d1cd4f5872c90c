from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from logsearch.queries.times import bars, with_zone
from logsearch.web.questions.asked import Asked

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("option", "typed", "meant"),
    [
        ("since", "2025-03-30", "2025-03-30T00:00+01:00"),
        ("until", "2025-03-30", "2025-03-30T23:59+02:00"),
        ("until", "2025-06-01 10:20:30", "2025-06-01T10:20:30.999999+02:00"),
        ("since", "2025-06-01T10:00-04:00", "2025-06-01T16:00+02:00"),
        ("since", "3h", "3h"),
    ],
)
def test_a_typed_time_gets_the_readers_zone(option, typed, meant):
    assert with_zone(option, typed, BERLIN) == meant


@pytest.mark.parametrize("hours", [6, 100, 2500])
def test_bars_hold_each_minute_once_while_clocks_go_back(hours):
    start = datetime(2025, 10, 26, 1, tzinfo=UTC) - timedelta(hours=hours / 2)
    times = [start + timedelta(minutes=hours * n // 2) for n in range(120)]
    length, found = bars(dict.fromkeys(times, 1), BERLIN)
    for bar in found:
        clock = datetime.fromtimestamp(60 * bar.start, BERLIN)
        assert (60 * clock.hour + clock.minute) % length == 0
        assert bar.hits == sum(bar.start <= time.timestamp() / 60 < bar.end for time in times)
    assert sum(bar.hits for bar in found) == len(times)


def test_a_zone_that_this_machine_lacks_goes_by_its_offset():
    assert Asked.of(zone="Mars/Olympus", offset=345).zone.utcoffset(None) == timedelta(hours=5, minutes=45)
