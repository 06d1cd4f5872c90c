"""What a source is, wherever it is kept, and which are left out."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from logsearch.indexer.sources.naming import has_archive_name, unrotated
from logsearch.indexer.sources.urls import is_url
from logsearch.store.checksum import digest


class Source(NamedTuple):
    """A file as it was when listed. Only its first `size` bytes are read, so the stamp describes them."""

    path: str  # with links resolved
    named: str  # the path by which it was found, which names its run
    depth: int  # how many parts of `named` belong to the indexed folder
    size: int | None  # None for a pipe, which is opened by `named` and can be read only once
    mtime: float
    stamp: int  # changes whenever the content may have
    inode: int
    masked: bool = False  # its credentials are masked as it is read
    encoding: str | None = None  # of its text, as the user has named it
    zone: str | None = None  # of its stamps, if that is not the index's
    kind: str | None = None  # of its logs, if the user has named it
    revives: bool = False  # it is stored even if `rm` has removed it


def mark(data: bytes) -> int:
    """A checksum that fits SQLite's integers."""
    return digest(data) >> 1


class Excludes:
    """Globs that match a name or the end of a path below the indexed folder, or else an absolute path.

    With `only`, the logs that match none of those are left out too.
    """

    def __init__(self, globs: Sequence[str], only: Sequence[str] = ()) -> None:
        self._only = Excludes(only) if only else None
        globs = sorted(glob.removeprefix("./").rstrip("/") for glob in globs)
        absolute = [glob for glob in globs if glob.startswith("/") or is_url(glob)]
        self._relative = self._compile((glob for glob in globs if glob not in absolute), "(?s:.*/)?")
        self._absolute = self._compile(absolute, "")
        self.mark: int = mark(
            os.fsencode("\0".join(globs) + (f"\0\0{self._only.mark}" if self._only else ""))
        )
        self._any, self.has_globs = bool(globs), bool(globs or only)

    @staticmethod
    def _compile(globs: Iterable[str], start: str) -> re.Pattern[str]:
        return re.compile("|".join(start + fnmatch.translate(glob) for glob in globs) or "(?!)")

    def match(self, path: str, below: int) -> bool:
        """`path[below:]` is the part below the indexed folder."""
        return self._any and bool(self._relative.match(path[below:]) or self._absolute.match(path))

    def _match_part(self, name: str) -> bool:
        return self._any and any(
            self._relative.match(name, 0, end.start()) for end in re.finditer("!?/|$", name)
        )

    def match_file(self, path: str, below: int) -> bool:
        """A rotated or compressed log is also wanted by its first name, and an archive for its members."""
        if self._only and not has_archive_name(path):
            if not any(self._only.match(each, below) for each in (path, unrotated(path)[0])):
                return True
        return self.match(path, below)

    def match_member(self, archive: str, name: str) -> bool:
        if self._only and not has_archive_name(name) and not self._only.match(archive, 0):
            if not any(map(self._only._match_part, (name, unrotated(name)[0]))):
                return True
        return self._match_part(name)
