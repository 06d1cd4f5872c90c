"""The formats that one call reads an index by."""

from typing import TYPE_CHECKING

from logsearch.store.catalog import Snapshot

if TYPE_CHECKING:
    from logsearch.formats.files import FormatFile


def formats_of(snapshot: Snapshot) -> tuple["FormatFile", ...]:
    """Read once, so that all of a call's answer comes from the same files."""
    if "formats" not in snapshot.cache:
        from logsearch.formats.files import format_files
        from logsearch.store.kept_files import warn_of_damage

        warn_of_damage(snapshot)
        snapshot.cache["formats"] = format_files(snapshot.root)
    files: tuple[FormatFile, ...] = snapshot.cache["formats"]
    return files
