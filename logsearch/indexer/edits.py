"""Keeps the unchanged lines of an edited log once.

The new version has been stored whole. The old one keeps the lines that it alone has, and shares the rest.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from logsearch.errors import DamagedIndexError
from logsearch.indexer.changes.differing import Edit, find_edit
from logsearch.indexer.rewriting import stored_anew
from logsearch.indexer.schedule.protocol import Runner
from logsearch.indexer.sources.listing import is_gone
from logsearch.indexer.sources.naming import unrotated
from logsearch.store.catalog import Piece, Share
from logsearch.store.stored_files import StoredFile
from logsearch.store.versions import text_of
from logsearch.store.writer import Writer

_AT_ONCE = 64 << 20  # bytes of old lines
_TRIED = 3


def _apply(writer: Writer, runner: Runner, edits: dict[int, tuple[int, Edit]]) -> None:
    texts = {
        Piece(file, start, len(text), line, "", 0, 0): text
        for file, (_, edit) in edits.items()
        for start, line, text in edit.own
    }
    pieces: dict[int, list[Piece]] = {file: [] for file in edits}
    for piece in stored_anew(writer, runner, texts):
        pieces[piece.file].append(piece)
    held = {piece.segment for file in edits for piece in writer.snapshot.pieces(file)}
    for file, (later, edit) in edits.items():
        shares = [Share(start, size, later, there) for start, size, there in edit.shared]
        writer.share_text(file, shares, pieces[file])
    for name in held:
        if not writer.has_pieces(name):
            writer.drop_segment(name)


def _successors(writer: Writer, file: StoredFile, elsewhere: bool) -> Iterator[StoredFile]:
    """The later files that may be edits of one: the next at its path, and those that rotation may have made of that."""
    first, age = unrotated(file.path)
    later = sorted(each for each in writer.files.rotations_of(first) if each.id > file.id and each.size)
    if not elsewhere:
        yield from islice((each for each in later if each.path == file.path), 1)
    yield from islice(
        (each for each in later if each.path != file.path and unrotated(each.path)[1] >= age), _TRIED
    )


def _left_behind(writer: Writer, files: Iterable[StoredFile]) -> Iterator[StoredFile]:
    """The older files that are no longer at their paths, of the logs that these are rotated or compressed parts of."""
    for first in sorted({first for file in files if (first := unrotated(file.path)[0]) != file.path}):
        yield from (
            each for each in writer.files.rotations_of(first) if not each.current or is_gone(each.source)
        )


def share_unchanged_lines(
    writer: Writer,
    runner: Runner,
    replaced: Iterable[int],
    new: Iterable[StoredFile],
    elsewhere: bool = False,
) -> list[StoredFile]:
    """For the files that others have `replaced` at their paths, and those that `new` ones may have, after an edit.

    With `elsewhere`, only for edits under another name.
    All else must have been staged or committed. Returns the edited files.
    """
    edits: dict[int, tuple[int, Edit]] = {}
    size, snapshot, edited, new = 0, writer.snapshot, [], list(new)
    own, fresh = {file.id: file for file in writer.files.with_ids(replaced)}, {file.id for file in new}
    for file in sorted({*own.values(), *_left_behind(writer, new)}):
        if file.id in own:
            writer.clear_replaced(file.id)
            if file.current:
                continue
        for later in _successors(writer, file, elsewhere or file.id not in own):
            if file.id not in own and later.id not in fresh:
                continue
            try:
                edit = find_edit(text_of(snapshot, file.id), text_of(snapshot, later.id), file.size)
            except DamagedIndexError:
                continue
            if edit and (edit.own or later.size != file.size):  # the very same text is a relaunch's
                edits[file.id] = later.id, edit
                edited.append(file)
                size += sum(len(hunk.text) for hunk in edit.own)
                break
        if size > _AT_ONCE:
            _apply(writer, runner, edits)
            edits, size = {}, 0
    _apply(writer, runner, edits)
    return edited
