"""The logs that the sections run on. Each folder is made on first use and kept for later runs."""

import itertools
import json
import os
import shutil
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import zstandard
from isal import igzip

from bench import untemplated
from bench.generate import generate
from bench.scale import scale

FULL_SIZE = 10**9
"""The size that the targets, and the counts and sizes of the shapes, are stated for."""

GROWTH = 10

NEEDLE = "haystackneedle"
"""A word that the shapes hold near their end, to show that they were indexed to the end."""

ZSTD_LEVELS = {"zstd, level 1": 1, "zstd, default level": 3}

_NUMBERS = b"step 1####### | " + b" ".join([b"0.########", b"-1.######e-0#", b"4#########"] * 4) + b"\n"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def warm(folder: Path) -> None:
    """Reads the files into the page cache."""
    buffer = bytearray(1 << 20)
    for path in files_in(folder):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


class Data:
    """`source` is a folder of real logs to scale, or None for generated ones."""

    def __init__(self, folder: Path, source: Path | None, size: int, seed: int) -> None:
        self.folder, self.source, self.size, self.seed = folder, source, size, seed

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder of this name, which `make` fills unless an earlier call has finished doing so."""
        folder, draft = self.folder / name, self.folder / f"{name}.draft"
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            make(draft)
            draft.rename(folder)
            os.sync()  # or the first command to flush its index would wait for this data too
        return folder

    def scaled(self, count: int) -> int:
        """A count that is meant for the full size, shrunk in step with a smaller one."""
        return max(2, count * min(self.size, FULL_SIZE) // FULL_SIZE)

    def logs(self, times: int = 1) -> Path:
        """The main data, or a multiple of it that holds the same files under the same names."""

        def make(folder: Path) -> None:
            if self.source:
                scale(self.source, folder, times * self.size, self.seed)
                return
            for part in range(times):
                generate(folder / f"part{part:03}", self.size, 1000 * self.seed + part)

        return self.kept(f"logs-{times}x", make)

    def original(self) -> Path:
        """One unscaled copy: the real logs as they are, or up to 100 MB of generated ones."""
        if self.source:
            return self.logs() / "copy000"
        return self.kept("original", lambda folder: generate(folder, min(self.size, 10**8), 1000 * self.seed))

    def fifth(self) -> Path:
        """The first files of `logs`, up to a fifth of its bytes."""

        def make(folder: Path) -> None:
            left = self.size // 5
            for path in files_in(self.logs()):
                if (left := left - path.stat().st_size) < 0 and any(folder.iterdir()):
                    return
                (target := folder / path.relative_to(self.logs())).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, target)

        return self.kept("fifth", make)

    def zstd(self) -> Path:
        """Each file of `logs` compressed on its own, at zstd's default level."""

        def make(folder: Path) -> None:
            compressor = zstandard.ZstdCompressor()
            for path in files_in(self.logs()):
                target = folder / f"{path.relative_to(self.logs())}.zst"
                target.parent.mkdir(parents=True, exist_ok=True)
                with path.open("rb") as text, target.open("wb") as packed:
                    compressor.copy_stream(text, packed)

        return self.kept("zstd", make)

    def _derived(self, kind: str, logs: Path, make: Callable[[Path], object]) -> Path:
        return self.kept("-".join([kind, *logs.relative_to(self.folder).parts]), make)

    def zstd_sizes(self, logs: Path) -> dict[str, int]:
        """The bytes that the files take when compressed one by one, for each of `ZSTD_LEVELS`."""

        def make(folder: Path) -> None:
            sizes, files = dict.fromkeys(ZSTD_LEVELS, 0), files_in(logs)
            for name, level in ZSTD_LEVELS.items():
                compressor = zstandard.ZstdCompressor(level)
                for path in files:
                    with path.open("rb") as text:
                        sizes[name] += sum(map(len, compressor.read_to_iter(text, path.stat().st_size)))
            (folder / "sizes.json").write_text(json.dumps(sizes))

        return json.loads((self._derived("zstd-sizes", logs, make) / "sizes.json").read_text())

    def as_json(self, logs: Path) -> Path:
        """The same files with each line as `{"message": LINE}`. Bytes that are not UTF-8 are replaced."""

        def make(folder: Path) -> None:
            quote = json.JSONEncoder(ensure_ascii=False).encode
            for path in files_in(logs):
                target = folder / path.relative_to(logs)
                target.parent.mkdir(parents=True, exist_ok=True)
                with path.open(encoding="utf-8", errors="replace", newline="\n") as text:
                    lines = (quote(line.removesuffix("\n")) for line in text)
                    with target.open("w", encoding="utf-8") as wrapped:
                        wrapped.writelines(f'{{"message":{line}}}\n' for line in lines)

        return self._derived("json", logs, make)

    def tar_gz(self) -> Path:
        def make(folder: Path) -> None:
            with igzip.open(folder / "logs.tar.gz", "wb") as packed:
                with tarfile.open(fileobj=packed, mode="w|", bufsize=1 << 20) as archive:
                    archive.add(self.logs(), "logs")

        return self.kept("tar-gz", make)

    def _text(self, size: int, times: int = 1) -> Iterator[bytes]:
        """About `size` bytes of the logs, in chunks of whole lines."""
        for path in itertools.cycle(files_in(self.logs(times))):
            with path.open("rb") as file:
                while chunk := file.read(min(size, 1 << 24)):
                    chunk += file.readline()
                    yield chunk
                    if (size := size - len(chunk)) <= 0:
                        return

    def _one_file(self, name: str, chunks: Iterator[bytes]) -> Path:
        def make(folder: Path) -> None:
            with (folder / f"{name}.log").open("wb") as file:
                file.writelines(chunks)
                file.write(f" {NEEDLE}\n".encode())

        return self.kept(name, make)

    def big_file(self, size: int) -> Path:
        return self._one_file("big-file", self._text(size, GROWTH))

    def long_line(self, size: int) -> Path:
        flatten = bytes.maketrans(b"\r\n\x1b", b"   ")
        return self._one_file("long-line", (chunk.translate(flatten) for chunk in self._text(size)))

    def numbers(self, size: int) -> Path:
        def chunks() -> Iterator[bytes]:
            draw, layout = np.random.default_rng(self.seed), np.frombuffer(_NUMBERS, np.uint8)
            places, left = np.flatnonzero(layout == ord("#")), size // len(layout)
            while (count := min(left, 100_000)) > 0:
                rows = np.tile(layout, (count, 1))
                rows[:, places] = draw.integers(ord("0"), ord("9") + 1, (count, len(places)), np.uint8)
                left -= count
                yield rows.tobytes()

        return self._one_file("numbers", chunks())

    def hex_ids(self, size: int) -> Path:
        return self._one_file("hex-ids", untemplated.hex_ids(size, self.seed))

    def prose(self, size: int) -> Path:
        return self._one_file("prose", untemplated.prose(size, self.seed))

    def jobs(self, count: int, size: int) -> Path:
        """`count` files of `size` bytes of log text, each a run. The last one has the needle."""

        def pieces() -> Iterator[bytes]:
            while True:
                for chunk in self._text(count * size):
                    yield from (chunk[start : start + size] for start in range(0, len(chunk), size))

        def make(folder: Path) -> None:
            for number, piece in zip(range(count), pieces(), strict=False):
                job, last = 1_000_000 + number, number == count - 1
                path = folder / f"day{number // 1000:03}" / f"slurm-{job}.out"
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(b"SLURM_JOB_ID=%d\n%b\n%b\n" % (job, piece, NEEDLE.encode() * last))

        return self.kept(f"jobs-{count}x{size}", make)
