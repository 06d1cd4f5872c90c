"""The `Archive` methods that return runs, metrics and settings as tables."""

from logsearch.api.base import ArchiveBase


class Tables(ArchiveBase):
    pass
