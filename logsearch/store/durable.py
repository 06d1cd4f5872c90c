"""Getting bytes onto the disk before anything names them."""

import os

from logsearch.store.privacy import closed_bits


def sync(path: str) -> None:
    """Flushes a file, or a folder's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def overwrite(path: str, *parts: bytes) -> None:
    """Makes or changes a file. One that is there keeps its place on the disk, so a full disk allows it."""
    mode = 0o666 & ~closed_bits(os.path.dirname(path))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        file.writelines(parts)
        file.truncate()
        os.fsync(file.fileno())


def replace(path: str, data: bytes) -> None:
    """A reader, or a crash, finds the old content or the new."""
    overwrite(draft := f"{path}.draft", data)
    os.replace(draft, path)
    sync(os.path.dirname(path))


def make_folder(path: str) -> None:
    """Unless it is there. It is no more open than its parent."""
    parent = os.path.dirname(path)
    if not os.path.isdir(path):
        os.makedirs(path, 0o777 & ~closed_bits(parent), exist_ok=True)
        sync(parent)
