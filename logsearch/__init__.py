"""Index training logs with CUDA or CPU kernels, and search them across runs."""

from logsearch.api import Archive
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.search.hits import Hit

__all__ = ["Archive", "DamagedIndexError", "Hit", "LogsearchError"]
__version__ = "0.1.0"
