"""A file whose lines end in bare CRs is one line, as grep counts. Rules that go by lines take each record for one."""

from copy import copy

from logsearch.runs.facts.keeping import Keeper
from logsearch.runs.run_data import RunData
from logsearch.search.reading import file_places
from logsearch.store.catalog import File, Piece, Run, Snapshot


class _CountedByRecord(File):
    by_record = True


class _Recounted(Snapshot):
    """The same state, but for some files' lines."""

    recounted: dict[int, tuple[File, list[Piece]]]

    def files(self, run: Run | None = None, edited: bool = False) -> list[File]:
        return [
            self.recounted[file.id][0] if file.id in self.recounted else file
            for file in super().files(run, edited)
        ]

    def pieces(self, file: File | int) -> list[Piece]:
        own = self.recounted.get(file if isinstance(file, int) else file.id)
        return own[1] if own else super().pieces(file)


def _recount(snapshot: Snapshot, file: File) -> tuple[File, list[Piece]] | None:
    """With a piece for each block, which can then start at any line."""
    pieces, start, returns, text = [], 0, 0, b""
    for place in file_places(snapshot, file):
        text = place.segment.spared_text(place.block)
        pieces.append(Piece(file.id, start, len(text), returns + 1, place.segment.info.name, place.block, 1))
        start, returns = start + len(text), returns + text.count(b"\r")
    lines = returns + (not text.endswith(b"\r"))
    return (_CountedByRecord(*file._replace(lines=lines)), pieces) if returns else None


def by_record(snapshot: Snapshot, run: Run) -> Snapshot:
    """A view of the index in which such files of this run have a line for each record. It is not to be closed."""
    single = [file for file in RunData.of(snapshot, run).files if file.lines == 1 and not file.by_record]
    if not (recounted := {file.id: own for file in single if (own := _recount(snapshot, file))}):
        return snapshot
    view = copy(snapshot)
    view.__class__ = _Recounted
    vars(view).update(recounted=recounted, cache={"keeper": Keeper.of(snapshot)})
    return view
