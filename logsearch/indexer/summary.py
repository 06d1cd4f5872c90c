"""What `index` and `reindex` return."""

from collections.abc import Sequence
from typing import NamedTuple


class Problem(NamedTuple):
    """An input or a part of the index that could not be read whole."""

    path: str
    reason: str


class Summary(NamedTuple):
    """What one call of `index` or `reindex` did."""

    files: int  # that gained text, or were rebuilt
    bytes: int  # of log text, decompressed
    lines: int
    seconds: float  # without any wait for the kernels to be compiled
    engine: str | None  # None when there was nothing to run it on
    index_bytes: int  # the size of the whole index on the disk
    unchanged: int  # sources that the index had already
    skipped: dict[str, int]  # by reason: "binary", "empty", "excluded", "special", "linked folder", "removed"
    problems: list[Problem]
    stale_bytes: int  # of text from which a reindex would derive more
    undecoded: Sequence[str] = ()  # logs that are not UTF-8, and so need `encoding`
    pause: float = 0  # seconds to leave before the next look, so that commits write little in the long run
    recheck_at: float | None = None  # when a file that has stopped growing is due to be compared whole
