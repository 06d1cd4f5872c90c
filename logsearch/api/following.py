"""The `Archive` method that follows running jobs."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Unpack

from logsearch.api.writing import Writing
from logsearch.errors import LogsearchError
from logsearch.queries.location import Names, as_list
from logsearch.queries.search import SearchOptions, make_request
from logsearch.search.filters import SECONDS

if TYPE_CHECKING:
    from logsearch.following.follower import Follower
    from logsearch.indexer.summary import Summary

Duration = str | float | timedelta


def _seconds(option: str, duration: Duration) -> float:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    found = (
        re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([smhdw]?)", duration.strip())
        if isinstance(duration, str)
        else None
    )
    seconds = float(found[1]) * SECONDS[found[2] or "s"] if found else duration
    if isinstance(seconds, str) or not 0 < seconds <= 10**8:
        raise LogsearchError(f"--{option} takes a duration such as 90s, 10m or 2h, not {duration!r}")
    return seconds


def _events(follower: "Follower", interval: float) -> Iterator[dict[str, Any]]:
    while True:
        began = time.monotonic()
        yield from follower.look()
        time.sleep(max(began + interval - time.monotonic(), interval / 4))


class Following(Writing):
    def _follower(
        self,
        paths: Sequence[str | os.PathLike[str]],
        query: Names = None,
        stall: Duration | None = None,
        on_fail: str | None = None,
        quiet: bool = False,
        run_pattern: str | None = None,
        exclude_files: Names = None,
        announce: Callable[[str], None] = lambda message: None,
        clock: Callable[[], float] = time.time,
        **options: Unpack[SearchOptions],
    ) -> "Follower":
        from logsearch.following.follower import Follower, Wishes
        from logsearch.following.sources import Sources
        from logsearch.indexer.sources.listing import is_pipe
        from logsearch.indexer.sources.urls import checked

        names, request = [checked(os.fsdecode(path)) for path in paths], make_request(query, **options)
        if any(map(is_pipe, names)):
            raise LogsearchError("a pipe cannot be followed; write it to a file, and follow that")
        if request.limit is not None:
            raise LogsearchError("following takes no limit; stop reading instead")
        if on_fail is not None and (not on_fail.strip() or "\0" in on_fail):
            raise LogsearchError(f"--on-fail takes a command for the shell, not {on_fail!r}")

        def index(paths: Sequence[str], appended: bool) -> "Summary":
            return self.index(
                *paths,
                engine="cpu",
                run_pattern=run_pattern,
                exclude=exclude_files,
                appended=appended,
                announce=announce,
            )

        wishes = Wishes(
            request, not quiet, None if stall is None else _seconds("stall", stall), on_fail, announce
        )
        return Follower(self.path, Sources(names, as_list(exclude_files)), index, wishes, clock)

    def follow(
        self,
        *paths: str | os.PathLike[str],
        query: Names = None,
        stall: Duration | None = None,
        on_fail: str | None = None,
        interval: Duration = 1,
        quiet: bool = False,
        run_pattern: str | None = None,
        exclude_files: Names = None,
        announce: Callable[[str], None] = lambda message: None,
        **options: Unpack[SearchOptions],
    ) -> Iterator[dict[str, Any]]:
        """Indexes these paths, and then yields what happens in them, without end, looking every `interval` seconds.

        Each dict has `event`, `run`, `file`, `line` and `text`. A "hit" is a new record that `search` would find;
        `quiet` leaves those out. "failed", "finished" and "stall" also have the fields of `why`, and `step` and
        `seconds`. A run stalls when its step has stood for `stall`: seconds, a timedelta, or text such as "10m".
        The shell command `on_fail` gets each failure and stall as JSON on its stdin.
        `exclude_files` is the `exclude` of `index`.
        """
        pause = _seconds("interval", interval)
        follower = self._follower(
            paths, query, stall, on_fail, quiet, run_pattern, exclude_files, announce, **options
        )
        return _events(follower, pause)
