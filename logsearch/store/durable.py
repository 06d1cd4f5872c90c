"""Getting bytes onto the disk before anything names them."""

import os


def sync(path: str) -> None:
    """Flushes a file, or a folder's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace(path: str, data: bytes) -> None:
    """A reader, or a crash, finds the old content or the new."""
    with open(draft := f"{path}.draft", "wb") as file:
        file.write(data)
    sync(draft)
    os.replace(draft, path)
    sync(os.path.dirname(path))
