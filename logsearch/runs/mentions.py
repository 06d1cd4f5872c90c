"""Finds the statements that rules look for, a run or an attempt at a time.

Runs share stretches and ask the same, so one search for each list of queries lasts as long as the snapshot.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from logsearch.formats.remembering import ZEROED
from logsearch.kernels.text.layout import HIT
from logsearch.runs.arrow_columns import Column
from logsearch.runs.distinct import combined
from logsearch.runs.run_data import RunData
from logsearch.runs.statements import Spoken, Statement
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.search.text import Found
from logsearch.store.catalog import File, Piece, Run, Snapshot

_MANY = 16  # statements of a template, from which on a look at its columns costs less than one at each

Lines = Mapping[int, range]
"""By file id, as an attempt has them."""

Blanked = Callable[[str], str]
"""Puts other characters of ASCII for the digits of a text that do not matter, going by its template."""


def _pieces(data: RunData, lines: Lines | None) -> Iterator[tuple[File, Piece]]:
    for file in data.files if lines is None else map(data.file_with_id.__getitem__, lines):
        yield from ((file, piece) for piece in data.pieces(file, None if lines is None else lines[file.id]))


def mentions(
    snapshot: Snapshot, queries: Sequence[str], run: Run, lines: Lines | None = None
) -> Iterator[Found]:
    """The records that match any of the queries, or have a statement that does; and some with other digits."""
    scans: dict[tuple[str, ...], Scan] = snapshot.cache.setdefault("scans", {})
    if (key := tuple(queries)) not in scans:
        scans[key] = Scan(snapshot, Query(queries).as_spoken(), None)
    for found in scans[key].found([run], (), False, _pieces(RunData.of(snapshot, run), lines)):
        if lines is not None:
            own, first = lines[found.place.file.id], found.place.first_line
            numbers = memoryview(found.rows).cast("i")[found.place.line_column :: HIT]
            found = found.part(
                bisect_left(numbers, own.start - first), bisect_left(numbers, own.stop - first)
            )
        if len(found):
            yield found


@lru_cache(1024)
def _telling_digits(blanked: Blanked, template: bytes) -> Column:
    left = blanked(template.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
    return np.flatnonzero(np.frombuffer(left, np.uint8) == ord("0"))


def _alike(spoken: Spoken, blanked: Blanked) -> tuple[Column, Column]:
    """As `Spoken.templates`, but the digits that are not `blanked` tell statements apart too."""
    firsts, which = spoken.templates
    kinds, many = np.arange(len(which)), np.flatnonzero(np.bincount(which) >= _MANY)
    for template, text in zip(many.tolist(), spoken.own_texts(firsts[many]), strict=True):
        members = np.flatnonzero(which == template)
        if (
            digits := spoken.own_bytes(members, _telling_digits(blanked, text.translate(ZEROED)))
        ) is not None:
            kinds[members] = members[0]
            if (unlike := digits != digits[0]).any():
                keys = combined(*digits[:, unlike.any(axis=0)].T)
                _, first, same = np.unique(keys, return_index=True, return_inverse=True)
                kinds[members] = members[first][same]
    firsts = np.flatnonzero(kinds == np.arange(len(kinds)))
    return firsts, firsts.searchsorted(kinds)


def find(
    snapshot: Snapshot,
    queries: Sequence[str],
    run: Run,
    lines: Lines | None = None,
    worth: Callable[[Statement], object] | None = None,
    blanked: Blanked = str,
) -> Iterator[Statement]:
    """The statements of those records, in file and line order.

    Where they repeat, `worth` sees one of each template for each value of the digits that are not `blanked`, and those
    that it has no use for are left out.
    """
    for found in mentions(snapshot, queries, run, lines):
        spoken = Spoken(snapshot, found)
        if (
            worth
            and len(spoken) >= 2 * _MANY
            and 2 * len((alike := _alike(spoken, blanked))[0]) < len(spoken)
        ):
            wanted = np.array([bool(worth(each)) for each in spoken.statements(alike[0])])
            yield from spoken.statements(np.flatnonzero(wanted[alike[1]])) if wanted.any() else ()
        else:
            yield from spoken.statements()
