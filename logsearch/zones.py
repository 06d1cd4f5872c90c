"""Time zones by their IANA names. None stands for this machine's, which `TZ` can change."""

import os
from datetime import tzinfo
from functools import lru_cache

from logsearch.errors import LogsearchError

UTC_NAMES = ("UTC", "Etc/UTC")


@lru_cache(64)
def zone_named(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise LogsearchError(
            f"there is no time zone {name!r}; give an IANA name, such as Europe/Berlin"
        ) from None


def own_zone() -> str | None:
    """The name of this machine's, if it has one."""
    given = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    name = os.path.realpath(given).rpartition("zoneinfo/")[2] if given.startswith("/") else given
    if name in UTC_NAMES or (name == "/etc/localtime" and not os.path.exists(given)):
        return name if name in UTC_NAMES else "UTC"
    try:
        zone_named(name)
    except LogsearchError:
        return None
    return name
