"""Reads the statements of some logs, without the rest of their runs, for what their columns do not tell."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from logsearch.formats.messages import Role
from logsearch.grouping.opening import OPENING_BYTES
from logsearch.grouping.opening_rows import blocks_in_opening
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.events.roles import HEAD, role_test
from logsearch.runs.processes import provide_processes
from logsearch.runs.reader import IndexReader
from logsearch.runs.run import RunData
from logsearch.runs.sightings import Sightings
from logsearch.store.catalog import File, Piece, Run
from logsearch.store.stored_files import StoredFile

_NAME_STARTS = lazy_regex(rb"(?<![\w.-])|(?<=\\[nt])")  # or after an escape of JSON
_NAME_ENDS = lazy_regex(rb"(?![\w-]|\.\w)")
_NO_RUN = Run(0, "")
_LAUNCH_LINES = 100  # in which a launcher has said that it starts its workers
_STEP_LINES = 1000  # in which a program has shown its first steps


def _opening_pieces(reader: IndexReader, pieces: list[Piece]) -> Iterator[Piece]:
    for piece in (piece for piece in pieces if piece.start < OPENING_BYTES):
        blocks = int(blocks_in_opening(piece.start, piece.size, piece.blocks))
        yield piece.within(reader.segment(piece.segment), piece.numbers[:blocks])


@contextmanager
def _as_run(reader: IndexReader, files: Iterable[StoredFile], only_openings: bool) -> Iterator[RunData]:
    """The files share the most stretches if they come by id."""
    own = [
        File(file.id, _NO_RUN, file.path, file.size, file.lines, file.mtime, file.rank, file.attempt, False)
        for file in files
    ]
    pieces = reader.pieces_by_file([file.id for file in own])
    for file in (file for file in own if only_openings and file.size > OPENING_BYTES):
        pieces[file.id] = list(_opening_pieces(reader, pieces[file.id]))
    data = RunData(reader, _NO_RUN, only={file: pieces[file.id] for file in own})
    # These files are no run of the index, so none of its facts may be derived from them.
    provide_processes(data, Sightings([], []))
    yield data
    data.discard()


def have_steps(reader: IndexReader, files: Iterable[StoredFile]) -> list[bool]:
    """Whether each file reports steps of its own, as a launcher's log does not."""
    from logsearch.runs.events.progress import ProgressReader

    progress = ProgressReader(reader.formats)
    with _as_run(reader, files, only_openings=True) as data:
        return [
            bool(file.size and progress.steps_in(data.lines(file), 1, _STEP_LINES)) for file in data.files
        ]


def are_launchers(reader: IndexReader, files: Iterable[StoredFile]) -> list[bool]:
    """Whether a launcher says in each file that it starts workers, or that they have died."""
    tells = role_test(reader.formats, Role.LAUNCH, Role.WORKER_DIED, head=HEAD)
    with _as_run(reader, files, only_openings=True) as data:
        return [any(islice(data.lines(file).read(1, _LAUNCH_LINES, tells), 1)) for file in data.files]


def mentioned(reader: IndexReader, sought: Mapping[StoredFile, set[str]]) -> dict[int, set[str]]:
    """Takes the names to look for in each file. Returns, by its id, those that it has anywhere in it."""
    names, found = {file.id: own for file, own in sought.items()}, defaultdict[int, set[str]](set)
    with _as_run(reader, sought, only_openings=False) as data:
        for batch in data.mentions(sorted(set().union(*sought.values()))):
            for file, own in batch.by_file():
                if missing := names[file.id] - found[file.id]:
                    text = b"\n".join(own.texts())
                    found[file.id].update(name for name in missing if _has_name(text, os.fsencode(name)))
    return found


def _has_name(text: bytes, name: bytes) -> bool:
    """Whether it is there, and not as part of a longer name such as `exp1_old` or `exp1.5`."""
    at = text.find(name)
    while at >= 0 and not (_NAME_STARTS.match(text, at) and _NAME_ENDS.match(text, at + len(name))):
        at = text.find(name, at + 1)
    return at >= 0
