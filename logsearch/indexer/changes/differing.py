"""Tells an edited log from another job's, and finds the lines that two versions share. It reads each once."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from logsearch.formats.remembering import ZEROED
from logsearch.indexer.changes.candidates import CLOCK

_FEW = 2  # lines, whose change is always an edit
_SHARE = 10  # otherwise an edit changes at most one line in this many,
_END_SHARE, _END = 100, 8  # and far fewer at the end, where two launches that start alike differ
_KEPT_TAIL = 10  # lines, from which a log that has lost its start is still the same log
_ANCHOR = 3  # equal lines in a row, at which two texts have met again
_WINDOWS = 16, 512, 16_384, 262_144  # how many lines ahead that is looked for
_COMPARED = 300  # lines of a hunk that are compared one by one
_LARGEST = 256 << 20  # bytes that the old version may keep of its own


class Hunk(NamedTuple):
    """Lines that only the old version has."""

    start: int
    first_line: int
    text: bytes


class Edit(NamedTuple):
    shared: list[tuple[int, int, int]]  # the start in the old version, the size, and the start in the new
    own: list[Hunk]


class _Text:
    """Here a CR ends a line too."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._lines, self._open = chunks, list[bytes](), b""
        self.position = self.newlines = 0

    def ahead(self, wanted: int) -> list[bytes]:
        while len(self._lines) < wanted:
            lines = (self._open + (chunk := next(self._chunks, b""))).splitlines(keepends=True)
            self._open = lines.pop() if chunk and not chunk.endswith(b"\n") else b""
            self._lines += lines
            if not chunk:
                break
        return self._lines[:wanted]

    def take(self, lines: int) -> bytes:
        text = b"".join(self._lines[:lines])
        del self._lines[:lines]
        self.position, self.newlines = self.position + len(text), self.newlines + text.count(b"\n")
        return text


def _anchors(lines: list[bytes]) -> Iterator[tuple[bytes, ...]]:
    return zip(*(lines[n:] for n in range(_ANCHOR)), strict=False)


def _hunk(old: _Text, new: _Text) -> tuple[list[bytes], list[bytes]]:
    """The lines of each up to where they meet again, or as far as it looks."""
    for window in _WINDOWS:
        ours, theirs = old.ahead(window), new.ahead(window)
        places = {anchor: place for place, anchor in reversed([*enumerate(_anchors(theirs))])}
        met = ((n + places[anchor], n) for n, anchor in enumerate(_anchors(ours)) if anchor in places)
        if nearest := min(met, default=None):
            return ours[: nearest[1]], theirs[: nearest[0] - nearest[1]]
        if len(ours) < window and len(theirs) < window:
            break
    return ours, theirs


def _steps(old: _Text, new: _Text) -> Iterator[tuple[int, int, int]]:
    """How many lines only the old has, then only the new, then both. The caller takes them."""
    while ours := old.ahead(2048):
        theirs = new.ahead(2048)
        if same := next(compress(count(), map(ne, ours, theirs)), min(len(ours), len(theirs))):
            yield 0, 0, same
            continue
        ours, theirs = _hunk(old, new)
        done = 0, 0
        near = ours[:_COMPARED], theirs[: 2 * _COMPARED]
        for at, there, size in SequenceMatcher(None, *near, autojunk=False).get_matching_blocks()[:-1]:
            yield at - done[0], there - done[1], size
            done = at + size, there + size
        yield len(ours) - done[0], len(theirs) - done[1], 0


def _is_stamped_anew(old: bytes, new: bytes) -> bool:
    """Whether the same lines were printed again at another time, as by a relaunch and by no editor."""
    return old.translate(ZEROED) == new.translate(ZEROED) and CLOCK.findall(old) != CLOCK.findall(new)


def find_edit(before: Iterator[bytes], after: Iterator[bytes], size: int) -> Edit | None:
    """None if `after` is no edit of `before`, which has this size."""
    old, new, edit = _Text(before), _Text(after), Edit([], [])
    kept = changed = at_end = cut = own_size = 0

    def share(start: int, size: int, there: int) -> None:
        last = edit.shared[-1] if edit.shared else (-1, 0, -1)
        if (last[0] + last[1], last[2] + last[1]) == (start, there):
            edit.shared[-1] = last[0], last[1] + size, last[2]
        else:
            edit.shared.append((start, size, there))

    for lost, added, same in _steps(old, new):
        start, line, there = old.position, old.newlines + 1, new.position
        own, other = old.take(lost), new.take(added)
        last = own.splitlines(keepends=True)[-1] if own and old.position == size else b"\n"
        if not last.endswith(b"\n") and (at := (b"\n" + other).find(b"\n" + last)) >= 0:
            share(size - len(last), len(last), there + at)  # it was half written
            own, lost = own[: -len(last)], lost - 1
        if own and _is_stamped_anew(own, other):
            return None
        if own:
            edit.own.append(Hunk(start, line, own))
            cut += lost * (not new.position)
            changed = changed + lost * bool(new.position)
            at_end = at_end + lost
            own_size = own_size + len(own)
        if same:
            share(old.position, len(old.take(same)), new.position)
            new.take(same)
            kept, at_end = kept + same, 0
        if own_size > _LARGEST or (changed > 1000 and changed > kept and own_size > size // 2):
            return None
    lines = kept + changed + cut
    changed += cut * (kept < _KEPT_TAIL)
    is_edit = changed <= min(max(_FEW, lines // _SHARE), kept) and at_end <= max(
        _FEW, min(lines // _END_SHARE, _END)
    )
    return edit if is_edit and kept else None
