"""Reads small files many at a time, each with one call and without a stream.

That suits only the usual log, which is stored as it is and of which there is nothing to report. Every other file is
left to an `Unpacker`.
"""

from collections.abc import Sequence

from logsearch.indexer.sources import sniffing
from logsearch.indexer.sources.kinds import kind_of
from logsearch.indexer.sources.listing import read_sources
from logsearch.indexer.sources.source import Source, mark
from logsearch.indexer.sources.unpacking import HEAD, Log


def _as_log(source: Source, text: bytes, inode: int) -> tuple[Log, bytes] | None:
    path, head = source.path, text[: sniffing.HEAD]
    if not head or 0 in head or sniffing.magic(head) or sniffing.has_other_encoding(head, is_log=True):
        return None
    if not (sniffing.has_log_name(path) or sniffing.reads_as_text(head)):
        return None
    kind = source.kind or kind_of(path, head)
    return tuple.__new__(Log, (0, path, source.mtime, inode, mark(text[:HEAD]), None, kind)), text


def read_small_logs(sources: Sequence[Source]) -> list[tuple[Log, bytes]]:
    """The log and all the text of each of these local files, less those that need an `Unpacker`."""
    sources = [source for source in sources if not (source.masked or source.encoding)]
    read = zip(sources, read_sources(sources), strict=True)
    return list(filter(None, [found and _as_log(source, *found) for source, found in read]))
