"""The one checksum that the format uses: 64-bit XXH3."""

from xxhash import xxh3_64
from xxhash import xxh3_64_intdigest as digest

__all__ = ["digest", "file_digest"]


def file_digest(path: str) -> int:
    state = xxh3_64()
    with open(path, "rb", buffering=0) as file:
        while data := file.read(100_000):  # small enough for the heap, where fresh pages cost nothing
            state.update(data)
    return state.intdigest()
