"""Getting bytes onto the disk before anything names them."""

import os


def sync(path: str) -> None:
    """Flushes a file, or a folder's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
