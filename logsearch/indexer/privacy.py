"""Keeps a log that few may read out of an index that more may."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from logsearch.store.privacy import Folders, Limits, bits_to_close, close_off_all, closed_bits, limits_of
from logsearch.store.writer import Writer

TOO_PRIVATE = (
    "more people can read the index than this log, so it is left out; --share stores it all the same"
)
_NONE: Limits = frozenset()


def exposed_logs(
    writer: Writer, paths: Iterable[str], own: Mapping[str, Limits], announce: Callable[[str], None]
) -> set[str]:
    """Those of these real paths that are too private for the index. An empty index is made private enough instead.

    `own` has the limits of the files that have any beside those of their folders.
    """
    root, folders = os.path.realpath(writer.root), Folders()
    # The paths, by the limits of their folders and by their own.
    alike: dict[tuple[Limits, Limits], list[str]] = defaultdict(list)
    for path in paths:
        if path[0] == "/":
            alike[folders[path.rpartition("/")[0] or "/"], own.get(path, _NONE)].append(path)

    group = os.stat(root).st_gid
    if not writer.last_file():  # by its own mode, which goes with it if it is moved
        above, has = folders[os.path.dirname(root)], limits_of(root, os.stat(root), stat.S_IXOTH)
        wanted = {outer - above | limits: some[-1] for (outer, limits), some in alike.items()}
        bits, path = max(
            ((bits_to_close(limits, has, group), path) for limits, path in wanted.items()), default=(0, "")
        )
        close_off_all(root, bits)
        if bits and closed_bits(root) & bits == bits:
            announce(f"{path} is private, so the new index is too")
    has = Folders()[root]
    return {
        path
        for (outer, limits), some in alike.items()
        if bits_to_close(outer | limits, has, group)
        for path in some
    }
