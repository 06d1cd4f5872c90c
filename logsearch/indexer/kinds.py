"""Gives their kind to files that are stored already."""

import contextlib
from collections.abc import Iterable

from logsearch.errors import DamagedIndexError
from logsearch.indexer.sources.kinds import kind_of
from logsearch.indexer.sources.sniffing import HEAD
from logsearch.indexer.sources.streams import Chunks
from logsearch.store.versions import text_of
from logsearch.store.writer import Writer

_KNOWN = "kinds"  # a setting, there once the files of an older version have theirs


def set_kinds(writer: Writer, files: Iterable[int], kind: str = "") -> None:
    """With no `kind`, each gets the one that its name and its first bytes show."""
    rows = []
    for file in writer.files.with_ids(files):
        with contextlib.suppress(DamagedIndexError):
            own = kind or kind_of(file.path, Chunks(text_of(writer.snapshot, file.id)).peek(HEAD))
            rows += [(file.id, own)] * (own != writer.snapshot.kind_of(file.id))
    writer.set_kinds(rows)


def find_missing_kinds(writer: Writer) -> None:
    """For the files that a version without kinds has stored, but for those whose kind the user has given since."""
    if (old := writer.snapshot.grouped()[0]) and _KNOWN not in writer.snapshot.settings():
        given = {
            file
            for path, own in writer.paths().items()
            if own.get("kind")
            for file in writer.files_under(path)
        }
        set_kinds(writer, set(range(1, old + 1)) - given)
        writer.set_setting(_KNOWN, b"")
        writer.commit()
