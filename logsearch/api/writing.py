"""The `Archive` methods that change or check an index."""

from logsearch.api.base import ArchiveBase


class Writing(ArchiveBase):
    pass
