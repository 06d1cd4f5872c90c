"""Prints matching records: grouped and highlighted on a terminal, `file:line:text` in a pipe."""

import os
import sys
from collections.abc import Iterable

from logsearch.cli.output import styled, write
from logsearch.kernels.runtime.native import Memory, library
from logsearch.search.query import Query
from logsearch.search.text import Found
from logsearch.store.catalog import File, Snapshot

_WHOLE = 400  # bytes; a longer record is cut to windows around its matches
_LINE_NUMBER = 24  # bytes, with its marks and the line end
_MARGIN = 80
_MOST_WINDOWS = 3


class PlainLines:
    """The record's own bytes, as grep would print them. Context has `-` where a match has `:`."""

    def __init__(self) -> None:
        self._memory, self._path, self._name = Memory(), "", b""

    def __call__(self, found: Found) -> memoryview:
        """They are good until the next call."""
        if found.place.file.path is not self._path:
            self._path = found.place.file.path
            self._name = os.fsencode(self._path).replace(b"\n", b"\\n")
        count, name = len(found), self._name
        marks = bytes(b":-"[slot in found.context] for slot in found.slots) if found.context else b":" * count
        out = self._memory("lines", len(found.text) + count * (len(name) + _LINE_NUMBER))
        size = library().print_hits(
            found.rows, count, found.text, name, len(name), found.place.first_line, marks, out
        )
        return self._memory.view("lines", size)


def print_pieces(pieces: Iterable[bytes | memoryview]) -> bool:
    printed = False
    for piece in pieces:
        sys.stdout.buffer.write(piece)
        if not printed:
            sys.stdout.buffer.flush()
        printed = True
    return printed


def _boundary(text: bytes, position: int) -> int:
    """The nearest place at or before this one that is not inside a character."""
    position = min(max(position, 0), len(text))
    for _ in range(3):
        position -= 0 < position < len(text) and text[position] & 0xC0 == 0x80
    return position


def _windows(text: bytes, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    if len(text) <= _WHOLE:
        return [(0, len(text))]
    windows: list[tuple[int, int]] = []
    for start, end in spans or [(0, _WHOLE)]:
        start, end = max(start - _MARGIN, 0), min(end, start + _WHOLE) + _MARGIN
        if not windows or start > windows[-1][1]:
            windows.append((start, end))
        elif end - windows[-1][0] <= _WHOLE:
            windows[-1] = windows[-1][0], max(end, windows[-1][1])
    return [(_boundary(text, start), _boundary(text, end)) for start, end in windows[:_MOST_WINDOWS]]


def _highlighted(text: bytes, spans: list[tuple[int, int]]) -> str:
    def shown(start: int, end: int, **style: object) -> str:
        return styled(text[start:end].decode(errors="replace"), **style) if start < end else ""

    gap = styled("…", dim=True)
    parts, position = [], 0
    for first, last in _windows(text, spans):
        parts += [gap] if first > position else []
        position = first
        for start, end in spans:
            start, end = max(start, position), min(end, last)
            if start < end:
                parts += [shown(position, start), shown(start, end, fg="red", bold=True)]
                position = end
        parts.append(shown(position, last))
        position = last
    return "".join(parts) + (gap + styled(f" ({len(text):,} bytes)", dim=True) if len(text) > _WHOLE else "")


def _version_note(snapshot: Snapshot, file: File) -> str:
    """Tells the versions of a path apart, if it has several."""
    ids = snapshot.version_ids(file.path)
    return f" (version {ids.index(file.id) + 1} of {len(ids)})" if ids[1:] else ""


def print_grouped(snapshot: Snapshot, blocks: Iterable[Found], query: Query) -> bool:
    last, line = None, 0
    for found in blocks:
        file = found.place.file
        if file != last:
            if last is None or file.run != last.run:
                write("\n" * (last is not None) + styled(file.run.name, fg="magenta", bold=True) + "\n")
            write(styled(file.path + _version_note(snapshot, file), dim=True) + "\n")
            last, line = file, 0
        for slot, number, text in zip(found.slots, found.lines, found.texts, strict=True):
            if found.context and 0 < line < number - 1:
                write(styled("--", dim=True) + "\n")
            line, matched = number, slot not in found.context
            label = styled(f"{number:>{len(str(file.lines))}}", fg="green") + (": " if matched else "- ")
            write(label + _highlighted(text, query.spans(text) if matched else []) + "\n")
        sys.stdout.buffer.flush()
    return last is not None


def labelled(run: str, path: str, line: int, text: bytes, query: Query, aside: str = "") -> str:
    """For a terminal, where neighbours are of different files. It starts with enough of a place for `view`."""
    inside = path.rfind("/" + run.rpartition("/")[2])
    name = styled(path[(inside if inside >= 0 else path.rfind("/")) + 1 :], fg="magenta")
    return f"{name}:{styled(str(line), fg='green')}{aside}: {_highlighted(text, query.spans(text))}\n"


def timeline_lines(snapshot: Snapshot, found: Found, query: Query) -> list[bytes]:
    file, records = found.place.file, zip(found.lines, found.texts, strict=True)
    aside = _version_note(snapshot, file)
    return [labelled(file.run.name, file.path, line, text, query, aside).encode() for line, text in records]
