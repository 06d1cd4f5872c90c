"""Offers the closest names for a metric or a setting that no run seems to have."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from typing import TYPE_CHECKING

from logsearch.api import Archive
from logsearch.search.names import SUGGESTING_RUNS, closest

if TYPE_CHECKING:
    import pyarrow as pa


def _names_in(tables: Iterable["pa.Table"], column: str) -> set[str]:
    return {name for table in islice(tables, SUGGESTING_RUNS) for name in table[column].to_pylist()}


def _no_such(what: str, wanted: Sequence[str], names: set[str]) -> Iterator[str]:
    if not wanted or any(name == glob or fnmatchcase(name, glob) for glob in wanted for name in names):
        return
    yield f"no {what} matches {' or '.join(wanted)}{closest(wanted, names)}"


def no_such_metric(archive: Archive, names: Sequence[str], run: Sequence[str]) -> Iterator[str]:
    """A message, unless there is one."""
    return _no_such("metric", names, _names_in(archive._metric_pieces(None, run, None, None), "name"))


def no_such_setting(archive: Archive, keys: Sequence[str], run: Sequence[str]) -> Iterator[str]:
    return _no_such("setting", keys, _names_in(archive._config_pieces(None, run), "key"))
