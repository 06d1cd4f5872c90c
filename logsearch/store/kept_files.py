"""Keeps a user's extractors and formats in the index, where every reader and worker finds them.

The catalog has a copy of each, by which `verify` checks it and `repair` mends it.
"""

import contextlib
import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

from logsearch.store.catalog import Snapshot
from logsearch.store.durable import make_folder, replace, sync

if TYPE_CHECKING:
    from logsearch.store.writer import Writer


def put(root: str, name: str, data: bytes) -> None:
    path = os.path.join(root, name)
    if data.strip():
        make_folder(os.path.dirname(path))
        replace(path, data)
    elif os.path.exists(path):
        os.unlink(path)
        sync(os.path.dirname(path))


def keep(writer: "Writer", files: Mapping[str, bytes]) -> None:
    """Each replaces the one at its path in the index, and an empty one removes it."""
    known = writer.snapshot.settings()
    for name, data in files.items():
        put(writer.root, name, data)
        if known.get(name) != (value := data if data.strip() else None):
            writer.set_setting(name, value)
    writer.commit()
    warn_of_damage(writer.snapshot)


def damaged_files(snapshot: Snapshot) -> dict[str, bytes]:
    """What each of them should hold."""
    damaged = {name: data for name, data in snapshot.settings().items() if name.endswith(".toml")}
    for name, data in list(damaged.items()):
        with contextlib.suppress(OSError), open(os.path.join(snapshot.root, name), "rb") as file:
            if file.read() == data:
                del damaged[name]
    return damaged


def warn_of_damage(snapshot: Snapshot) -> None:
    for name in damaged_files(snapshot):
        warnings.warn(
            f"{snapshot.root}/{name} is damaged or missing; `logsearch repair` mends it", stacklevel=1
        )
