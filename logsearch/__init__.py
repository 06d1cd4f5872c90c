"""Index training logs with CUDA or CPU kernels, and search them across runs."""

import importlib
from typing import TYPE_CHECKING

from logsearch.errors import DamagedIndexError, LogsearchError

if TYPE_CHECKING:
    from logsearch.api.archive import Archive
    from logsearch.api.extraction import Extraction, extract
    from logsearch.indexer.repairing import Repair
    from logsearch.indexer.summary import Summary
    from logsearch.search.hits import Hit
    from logsearch.store.losses import Loss
    from logsearch.store.verifying import Damage

__all__ = [
    "Archive",
    "Damage",
    "DamagedIndexError",
    "Extraction",
    "Hit",
    "LogsearchError",
    "Loss",
    "Repair",
    "Summary",
    "extract",
]
__version__ = "0.1.0"

# These load on first use, since every command imports this package.
_HOMES = {
    "Archive": "api.archive",
    "Loss": "store.losses",
    "Damage": "store.verifying",
    "Extraction": "api.extraction",
    "Hit": "search.hits",
    "Repair": "indexer.repairing",
    "Summary": "indexer.summary",
    "extract": "api.extraction",
}

if not TYPE_CHECKING:  # or a checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
