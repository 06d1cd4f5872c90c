"""The `Archive` methods that return log text."""

from logsearch.api.base import ArchiveBase


class Searching(ArchiveBase):
    pass
