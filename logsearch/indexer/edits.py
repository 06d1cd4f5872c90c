"""Keeps the unchanged lines of an edited log once.

The new version has been stored whole. The old one keeps the lines that it alone has, and shares the rest.
"""

from logsearch.errors import DamagedIndexError
from logsearch.indexer.changes.differing import Edit, find_edit
from logsearch.indexer.rewriting import stored_anew
from logsearch.indexer.schedule.protocol import Runner
from logsearch.store.catalog import Piece, Share
from logsearch.store.versions import text_of
from logsearch.store.writer import Writer

_AT_ONCE = 64 << 20  # bytes of old lines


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


def share_unchanged_lines(writer: Writer, runner: Runner) -> None:
    """For each file that another has replaced at its path. All else must have been committed."""
    edits: dict[int, tuple[int, Edit]] = {}
    size, snapshot = 0, writer.snapshot
    for file, later in writer.replaced():
        writer.clear_replaced(file)
        try:
            edit = later and find_edit(
                text_of(snapshot, file), text_of(snapshot, later), writer.files.get(file).size
            )
        except DamagedIndexError:
            continue
        if later and edit:
            edits[file] = later, edit
            if (size := size + sum(len(hunk.text) for hunk in edit.own)) > _AT_ONCE:
                _apply(writer, runner, edits)
                edits, size = {}, 0
    _apply(writer, runner, edits)
