"""Index training logs with CUDA or CPU kernels, and search them across runs."""

from logsearch.api import Archive
from logsearch.api.extraction import Extraction, extract
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.indexer.summary import Summary
from logsearch.search.hits import Hit
from logsearch.store.verifying import Damage

__all__ = [
    "Archive",
    "Damage",
    "DamagedIndexError",
    "Extraction",
    "Hit",
    "LogsearchError",
    "Summary",
    "extract",
]
__version__ = "0.1.0"
