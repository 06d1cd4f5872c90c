import io
import os
import tarfile
import zipfile
from pathlib import Path

import pytest

from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.store.folder import grouped_note
from logsearch.store.ledger import ledger_path
from logsearch.store.versions import text_of


class Site:
    """A folder of logs and its index."""

    def __init__(self, folder):
        self.logs = folder / "logs"
        self.logs.mkdir(parents=True)
        self.archive = Archive(folder / "index")

    def __truediv__(self, name):
        return self.logs / name

    def write(self, name, content, mode="wb"):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        with open(self / name, mode) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    def append(self, name, content):
        self.write(name, content, "ab")

    def index(self, *names, **options):
        return self.archive.index(*[self / name for name in names or ["."]], **{"engine": "cpu", **options})

    def files(self):
        """Each stored file with its text, checked against what the catalog says of it."""
        with self.archive.reader() as snapshot:
            found = [(file, _text_of(snapshot, file)) for file in snapshot.files(edited=True)]
            assert {file.run for file, _ in found} == set(snapshot.runs())
            assert len(found) == snapshot.db.execute("SELECT count(*) FROM files").fetchone()[0]
            used = {piece.segment for file, _ in found for piece in snapshot.pieces(file)}
            assert used == set(snapshot.segment_names())
        return [(file._replace(path=file.path.removeprefix(f"{self.logs}/")), text) for file, text in found]

    def stored(self):
        return sorted((file.path, text) for file, text in self.files())

    def runs(self):
        runs = {}
        for file, _ in self.files():
            runs.setdefault(file.run.name, []).append(file.path)
        return runs

    def segments(self):
        with self.archive.reader() as snapshot:
            return set(snapshot.segment_names())

    def answers(self):
        """What the words and the tables say."""
        return list(self.archive.search("loss")), self.archive.metrics("loss").to_pylist()

    def leftovers(self):
        """What is in the index's folder though the committed state does not name it."""
        root = Path(self.archive.path)
        with self.archive.reader() as snapshot:
            named = {*snapshot.segment_names(), Path(snapshot.catalog_path).name}
            named.add(Path(ledger_path(root, snapshot.catalog_path)).name)
            named.add(Path(grouped_note(snapshot.catalog_path)).name)
        names = {path.name for path in [*root.iterdir(), *root.glob("segments/*")]}
        return names - named - {"index.json", "writer.lock", "segments", "facts"}

    def holds(self, text):
        """Whether any block has this text, even one that no file uses."""
        with self.archive.reader() as snapshot:
            segments = list(map(snapshot.segment, snapshot.segment_names()))
            return any(text in found.text(block) for found in segments for block in range(found.info.blocks))

    @staticmethod
    def lines(tag, count, first=0):
        return "".join(
            f"{tag} step {step} loss {1 / (step + 1):.4f}\n" for step in range(first, first + count)
        ).encode()

    @staticmethod
    def tar(members, mtime=1_700_000_000):
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w") as archive:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size, info.mtime = len(content), mtime
                archive.addfile(info, io.BytesIO(content))
        return data.getvalue()

    @staticmethod
    def zip(members, method=zipfile.ZIP_DEFLATED, piped=False, zip64=False):
        data = _Pipe() if piped else io.BytesIO()
        with zipfile.ZipFile(data, "w", method) as archive:
            for name, content in members.items():
                with archive.open(name, "w", force_zip64=zip64) as file:
                    file.write(content)
        return data.getvalue()


class _Pipe(io.BytesIO):
    def seek(self, *_):
        raise OSError("a pipe cannot seek")


def _text_of(snapshot, file):
    if file.edited:
        return b"".join(text_of(snapshot, file.id))
    text = b""
    for piece in snapshot.pieces(file):
        assert (piece.start, piece.first_line) == (len(text), text.count(b"\n") + 1)
        for block in range(piece.first_block, piece.first_block + piece.blocks):
            assert text[-1:] in (b"", b"\n", b"\r", b"\0"), "a record is split between blocks"
            text += snapshot.segment(piece.segment).text(block)
        assert len(text) == piece.start + piece.size
    assert (file.size, file.lines) == (len(text), text.count(b"\n") + (text[-1:] not in (b"", b"\n")))
    return text


@pytest.fixture(autouse=True)
def no_flushing(monkeypatch):
    """It would take most of these tests' time, and only a power cut could tell."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def new_site(tmp_path_factory):
    return lambda: Site(tmp_path_factory.mktemp("site"))


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def tiny(monkeypatch):
    """Blocks of a few lines and segments of a few hundred, so that every boundary is crossed."""
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=128, batch=2048, segment=8192, stretch=512))
