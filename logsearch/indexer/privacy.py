"""Keeps a log that few may read out of an index that more may."""

import os
from collections.abc import Callable, Mapping, Sequence

from logsearch.store.privacy import Folders, Limits, bits_to_close, close_off_all
from logsearch.store.writer import Writer

TOO_PRIVATE = (
    "more people can read the index than this log, so it is left out; --share stores it all the same"
)


def exposed_logs(
    writer: Writer, paths: Sequence[str], own: Mapping[str, Limits], announce: Callable[[str], None]
) -> set[str]:
    """Those of these real paths that are too private for the index. An empty index is made private enough instead.

    `own` has the limits of the files that have any beside those of their folders.
    """
    root, folders = os.path.realpath(writer.root), Folders()
    needed = {
        path: folders[os.path.dirname(path)] | own.get(path, frozenset()) for path in paths if path[0] == "/"
    }

    def exposed() -> dict[str, int]:
        has, group = Folders()[root], os.stat(root).st_gid
        bits = {limits: bits_to_close(limits, has, group) for limits in set(needed.values())}
        return {path: bits[limits] for path, limits in needed.items() if bits[limits]}

    if (found := exposed()) and not writer.last_file():
        close_off_all(root, max(found.values()))
        if not (left := exposed()):
            announce(f"{next(iter(found))} is private, so the new index is too")
        return set(left)
    return set(found)
