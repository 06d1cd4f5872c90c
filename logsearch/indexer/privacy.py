"""Keeps a log that few may read from going, unnoticed, into an index that many may."""

import os
import stat
import warnings
from collections.abc import Callable, Mapping

from logsearch.store.privacy import close_off_all, closed_bits
from logsearch.store.writer import Writer


def guard_private_logs(
    writer: Writer, logs: Mapping[str, int | None], announce: Callable[[str], None]
) -> None:
    """`logs` are about to be added, and others may not read them. Each has the group that may, if any."""
    if not logs:
        return
    group = os.stat(writer.root).st_gid
    needed = {path: stat.S_IRWXO | stat.S_IRWXG * (readers != group) for path, readers in logs.items()}

    def exposed() -> list[str]:
        closed = closed_bits(writer.root)
        return [path for path, bits in needed.items() if bits & ~closed]

    if (paths := exposed()) and not writer.last_file():
        close_off_all(writer.root, max(needed.values()))
        if not exposed():
            return announce(f"{paths[0]} is private, so the new index is too")
    if paths:
        more = f" and {len(paths) - 1:,} more are" if paths[1:] else " is"
        warnings.warn(
            f"{paths[0]}{more} private, but other users can read the index. "
            f"`chmod -R go= {writer.root}` makes it private",
            stacklevel=1,
        )
