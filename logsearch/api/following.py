"""The `Archive` method that follows running jobs."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from logsearch.api.writing import Writing, index_paths
from logsearch.errors import LogsearchError
from logsearch.queries.location import Names, as_list
from logsearch.queries.search import SearchOptions, make_request
from logsearch.search.filters import Duration, seconds_of

if TYPE_CHECKING:
    from logsearch.following.follower import Follower
    from logsearch.indexer.summary import Summary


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
        share: bool | None = None,
        reveal: bool = False,
        **options: Unpack[SearchOptions],
    ) -> "Follower":
        from logsearch.following.follower import Follower, Wishes
        from logsearch.following.sources import Sources
        from logsearch.indexer.changes.comparing import Care
        from logsearch.indexer.indexing import Look
        from logsearch.indexer.options import Options
        from logsearch.indexer.sources.listing import is_pipe
        from logsearch.indexer.sources.urls import checked

        names, request = [checked(os.fsdecode(path)) for path in paths], make_request(query, **options)
        if not names:
            raise LogsearchError("name a file or folder to follow")
        if any(map(is_pipe, names)):
            raise LogsearchError("a pipe cannot be followed; write it to a file, and follow that")
        if request.limit is not None:
            raise LogsearchError("following takes no limit; stop reading instead")
        if on_fail is not None and (not on_fail.strip() or "\0" in on_fail):
            raise LogsearchError(f"--on-fail takes a command for the shell, not {on_fail!r}")

        given, unlisted = Options(run_pattern=run_pattern, share=share), as_list(exclude_files)

        def index(paths: Sequence[str], again: bool) -> "Summary":
            look = Look(Care.END if again else Care.SAMPLES, again=again, unlisted=unlisted)
            return index_paths(self, paths, given, look, announce)

        stalls = None if stall is None else seconds_of("stall", stall)
        wishes = Wishes(request, not quiet, stalls, on_fail, announce, reveal)
        return Follower(self.path, Sources(names, unlisted), index, wishes, clock)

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
        share: bool | None = None,
        reveal: bool = False,
        announce: Callable[[str], None] = lambda message: None,
        **options: Unpack[SearchOptions],
    ) -> Iterator[dict[str, Any]]:
        """Indexes these paths, and then yields what happens in them, without end, looking every `interval` seconds.

        Each dict has `event`, `run`, `file`, `line` and `text`. A "hit" is a new record that `search` would find;
        `quiet` leaves those out. "failed", "finished" and "stall" also have the fields of `why`, and `step` and
        `seconds`. A run stalls when its step has stood for `stall`: seconds, a timedelta, or text such as "10m".
        The shell command `on_fail` gets each failure and stall as JSON on its stdin.
        `exclude_files` and `share` are the `exclude` and `share` of `index`. `reveal` leaves credentials unmasked.
        """
        pause = seconds_of("interval", interval)
        follower = self._follower(
            paths,
            query,
            stall,
            on_fail,
            quiet,
            run_pattern,
            exclude_files,
            announce,
            share=share,
            reveal=reveal,
            **options,
        )
        return _events(follower, pause)
