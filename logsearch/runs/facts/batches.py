"""What is asked for, and what goes between the processes that work it out."""

from collections.abc import Callable, Generator
from typing import NamedTuple

from logsearch.runs.facts.shelf import Packed
from logsearch.store.catalog import Run


class Kept(NamedTuple):
    key: bytes
    facts: Packed


class Batch(NamedTuple):
    """Neighbouring runs, which share stretches, and the bytes of their text."""

    runs: list[Run]
    size: int


Work = Callable[[list[str]], dict[str, Kept]]
"""Works out the facts of the runs of these names. It is pickled, and called in another process."""

Spread = Callable[[Work, list[Batch]], Generator[tuple[Batch, dict[str, Kept]], None, None]]
"""Yields each batch once, with what others have worked out for its runs, by name. The caller does the rest."""
