"""Index training logs with CUDA or CPU kernels, and search them across runs."""

from logsearch.api import Archive
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.indexer.summary import Summary
from logsearch.search.hits import Hit
from logsearch.store.verifying import Damage

__all__ = ["Archive", "Damage", "DamagedIndexError", "Hit", "LogsearchError", "Summary"]
__version__ = "0.1.0"
