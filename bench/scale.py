"""Scales a folder of logs to any size, by copies whose numbers differ.

The first copy is the original. Each other copy has its own permutation of the ten digits, applied to every
run of three or more digits except for the run's first digit. So job ids, pids, addresses, pointers, steps,
mantissas and fractions of a second change, and change alike wherever they recur in that copy; while small
ranks, devices, exponents, months, days and times of day stay, and no number gains a leading zero.

Left as they are besides: ANSI escapes, years (19xx and 20xx), the dates of `W0601 10:00:00` and `20250601`,
and the seconds of a Unix time. An octet may come out above 255, and steps no longer rise.
"""

import os
import random
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CHUNK = 32 << 20
COMPRESSED = {".bz2", ".gz", ".tgz", ".xz", ".zip", ".zst"}

_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]*")
_TIME = re.compile(
    rb"""(?<![0-9]) (?:
        (?:19|20)\d\d (?:[01]\d[0-3]\d (?:[-_T]?[0-2]\d[0-5]\d[0-5]\d)?)? (?!\d)
      | (?<=[VIWEFC]) \d{3,4} (?=\ \d\d:)
      | (?<!\.) 1[4-9]\d{8} (?=(?:\d{3}){0,3} (?!\d))
    )""",
    re.VERBOSE,
)


def text_files(folder: Path) -> list[Path]:
    """The files that every peer can read: not empty, compressed or binary."""

    def is_text(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(256)
        return bool(head) and b"\0" not in head and path.suffix not in COMPRESSED

    return sorted(path for path in folder.rglob("*") if path.is_file() and is_text(path))


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk + file.readline()


def _permutable(text: bytes) -> NDArray[np.intp]:
    """Where the digits that change are."""
    digit = np.pad(np.frombuffer(text, np.uint8) - np.uint8(ord("0")) < 10, 2)
    mask = digit[2:-2] & digit[1:-3] & (digit[:-4] | digit[3:-1])
    for pattern in (_ESCAPE, _TIME):
        for match in pattern.finditer(text):
            mask[match.start() : match.end()] = False
    return np.flatnonzero(mask)


def _permutation(seed: int, copy: int) -> bytes:
    digits = b"0123456789"
    return bytes.maketrans(
        digits, bytes(random.Random(f"{seed}/{copy}").sample(digits, 10)) if copy else digits
    )


def scale(source: str | os.PathLike[str], folder: str | os.PathLike[str], size: int, seed: int = 0) -> int:
    """Fills `folder/copy000`, `copy001`... until they hold `size` bytes, and returns how many they do.

    Files are copied whole; the last copy has a random choice of them. A larger size only adds files.
    """
    files = text_files(Path(source))
    if not files:
        raise ValueError(f"{source} holds no plain-text logs")
    random.Random(seed).shuffle(files)
    whole, rest = divmod(size, sum(path.stat().st_size for path in files))
    written = 0
    for path in files:
        targets = [
            Path(folder, f"copy{copy:03}", path.relative_to(source)) for copy in range(whole + (rest > 0))
        ]
        if not targets:
            break
        rest -= path.stat().st_size
        for number, chunk in enumerate(_chunks(path)):
            places, text = _permutable(chunk), np.frombuffer(chunk, np.uint8).copy()
            digits = text[places].tobytes()
            for copy, target in enumerate(targets):
                text[places] = np.frombuffer(digits.translate(_permutation(seed, copy)), np.uint8)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("ab" if number else "wb") as file:
                    written += file.write(text.data)
    return written
