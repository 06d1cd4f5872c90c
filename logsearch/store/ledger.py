"""The ledger: the copy of the catalog and of `index.json` that lies among the segments, from which `repair` makes both.

It is the pointer on one line, the catalog as a zstd frame, and a checksum of those two.
"""

import json
import os
import re
from typing import NamedTuple, Self

import zstandard
from xxhash import xxh3_64, xxh3_64_digest

from logsearch.store.checksum import digest
from logsearch.store.durable import make_folder, overwrite, sync
from logsearch.store.folder import FORMAT, LEDGER, POINTER

CATALOG = re.compile(r"catalog-[0-9a-f]{16}\.sqlite")


def new_catalog_name() -> str:
    return f"catalog-{os.urandom(8).hex()}.sqlite"


def ledger_path(root: str, catalog: str) -> str:
    return os.path.join(root, "segments", f"ledger-{os.path.basename(catalog)[8:24]}")


def ledgers(root: str) -> list[str]:
    """Their paths. There are several only while a commit is made, or after one was cut short."""
    names = os.listdir(folder) if os.path.isdir(folder := os.path.join(root, "segments")) else []
    return [os.path.join(folder, name) for name in filter(LEDGER.fullmatch, names)]


def commit_number(catalog: bytes) -> int:
    """SQLite's `user_version`. It is 0, and there is no ledger, in format 1 and in an index that is still empty."""
    return int.from_bytes(catalog[60:64], "big")


def pointer_to(name: str, catalog: bytes, version: int = FORMAT) -> bytes:
    return json.dumps({"format": version, "catalog": name, "digest": digest(catalog)}).encode()


class Ledger(NamedTuple):
    pointer: bytes
    frame: bytes

    @classmethod
    def of(cls, name: str, catalog: bytes, level: int = 1) -> Self:
        return cls(pointer_to(name, catalog), zstandard.compress(catalog, level))

    @classmethod
    def read(cls, path: str) -> Self | None:
        """None if it is missing or damaged."""
        try:
            with open(path, "rb") as file:
                data = file.read()
        except PermissionError:
            raise
        except OSError:
            return None
        pointer, _, frame = data[:-8].partition(b"\n")
        return cls(pointer, frame) if xxh3_64_digest(data[:-8]) == data[-8:] else None

    @property
    def name(self) -> str:
        """Its catalog's."""
        return str(json.loads(self.pointer)["catalog"])

    def catalog(self) -> bytes:
        return zstandard.decompress(self.frame)

    def write(self, root: str) -> None:
        make_folder(folder := os.path.join(root, "segments"))
        (checksum := xxh3_64(line := self.pointer + b"\n")).update(self.frame)
        overwrite(ledger_path(root, self.name), line, self.frame, checksum.digest())
        sync(folder)

    def restore(self, root: str) -> None:
        """Makes its state the index's. This needs no room where the two files are there, damaged or not."""
        overwrite(os.path.join(root, self.name), self.catalog())
        sync(root)
        overwrite(os.path.join(root, POINTER), self.pointer)
        sync(root)
