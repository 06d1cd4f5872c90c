"""The one checksum that the format uses: 64-bit XXH3."""

import mmap
import os

from xxhash import xxh3_64_intdigest as digest

__all__ = ["digest", "file_digest"]


def file_digest(path: str) -> int:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            return digest(b"")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return digest(data)
