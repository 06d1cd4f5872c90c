"""Digests of all that a run's facts depend on. Facts are used only under the same two, so they are never stale."""

import os
import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter

from xxhash import xxh3_64, xxh3_64_digest, xxh3_128

from logsearch.formats.files import FormatFile
from logsearch.kernels.runtime.cache import digest_of
from logsearch.store.catalog import Run, Snapshot

PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_NO_RULES = ("api", "cli", "following", "grouping", "queries", "web", "__pycache__")


def _sources(folder: str) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".toml")):
            yield entry.path
        elif entry.name not in _NO_RULES and entry.is_dir():
            yield from _sources(entry.path)


@cache
def _source_digest() -> bytes:
    return digest_of(_sources(PACKAGE))


def rules_key(formats: tuple[FormatFile, ...], has_zone: bool) -> bytes:
    """Of the package's source and formats, the user's formats, and the reader's zone unless the index has its own."""
    own = [(file.name, file.data) for file in formats if not file.built_in]
    return xxh3_64(
        _source_digest()
        + repr((own, has_zone or (os.environ.get("TZ"), time.tzname, time.timezone))).encode()
    ).digest()


def text_keys(snapshot: Snapshot, runs: Sequence[Run]) -> dict[int, bytes]:
    """For each run's id, a digest of its files, the checksums of their text, and the extractors that read it.

    Where the text is stored is no part of it, so facts outlive a rewrite of the segments that runs share.
    """
    keys = dict.fromkeys((run.id for run in runs), xxh3_128().digest())
    for run, rows in groupby(snapshot.contents(runs), itemgetter(0)):
        state, last = xxh3_128(), None
        for _, name, first, count, *file, id in rows:
            segment = name and snapshot.segment(name)
            if last != (
                last := (
                    file,
                    snapshot.zone_of(id),
                    snapshot.kind_of(id),
                    segment and segment.info.extractors,
                )
            ):
                state.update(ascii(last).encode())
            if segment:
                state.update(segment.blocks.digest[first : first + count])
        keys[run] = state.digest()
    return keys


def commit_key(snapshot: Snapshot) -> bytes:
    """Stands for the text keys of all runs."""
    return name_key(os.path.basename(snapshot.catalog_path))


def name_key(name: str) -> bytes:
    return xxh3_64_digest(name.encode("utf-8", "surrogatepass"))
