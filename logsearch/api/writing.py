"""The `Archive` methods that change or check an index."""

import os

from logsearch.api.base import ArchiveBase, Names


class Writing(ArchiveBase):
    def index(
        self,
        *paths: str | os.PathLike[str],
        engine: str = "auto",
        jobs: int | None = None,
        run: str | None = None,
        run_pattern: str | None = None,
        exclude: Names = None,
    ) -> None:
        """Adds the plain files under these paths that the index does not have."""
        from logsearch.indexer.indexing import index

        index(self.path, [os.fspath(path) for path in paths], engine, jobs, run)
