"""Tells which of the followed files have changed, without touching the index."""

import contextlib
import os
from collections.abc import Sequence

from logsearch.indexer.sources.listing import Listing
from logsearch.indexer.sources.naming import unrotated
from logsearch.indexer.sources.source import Excludes


class Sources:
    def __init__(self, paths: Sequence[str], excludes: Sequence[str]) -> None:
        self.given, self._excludes = list(paths), Excludes(excludes)
        self._files = {os.path.abspath(path) for path in paths if os.path.isfile(path)}
        self._stamps: dict[str, int] = {}
        self._listed: dict[str, int] = {}

    def paths(self) -> list[str]:
        """With what rotation has made of a file that was named by itself, since its last lines may be there."""
        rotated = []
        for folder in {os.path.dirname(path) for path in self._files}:
            with contextlib.suppress(OSError):
                beside = (os.path.join(folder, name) for name in sorted(os.listdir(folder)))
                rotated += [
                    path for path in beside if path not in self._files and unrotated(path)[0] in self._files
                ]
        return self.given + rotated

    def changed(self, paths: Sequence[str]) -> list[str]:
        """Those that are not as they were at the last `settle`."""
        self._listed = {source.path: source.stamp for source in Listing(paths, self._excludes).sources}
        return [path for path, stamp in self._listed.items() if not stamp or self._stamps.get(path) != stamp]

    def settle(self) -> None:
        self._stamps = self._listed
