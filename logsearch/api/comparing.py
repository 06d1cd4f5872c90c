"""The `Archive` methods that summarise and compare runs."""

from logsearch.api.base import ArchiveBase


class Comparing(ArchiveBase):
    pass
