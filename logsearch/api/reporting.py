"""The `Archive` methods that diagnose runs."""

from logsearch.api.base import ArchiveBase


class Reporting(ArchiveBase):
    pass
