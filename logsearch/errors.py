"""The errors that logsearch raises on purpose. Each message is one line that a user can act on."""


class LogsearchError(Exception):
    """A request that cannot be carried out, such as a bad query, an unknown run or a missing index."""


class DamagedIndexError(LogsearchError):
    """A part of the index is missing or fails its checksum."""


class DamagedTextError(DamagedIndexError):
    """That part is stored text, which only its source can replace."""


class SourceError(LogsearchError):
    """An input could not be read to its end. What came before the fault is good."""
