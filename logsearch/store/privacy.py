"""Who may read an index. Its folder's mode decides, and the files in it are never more open than that."""

import contextlib
import os
import stat


def closed_bits(folder: str) -> int:
    """The mode bits of the group, and of others, if they cannot enter the folder."""
    mode = os.stat(folder).st_mode
    return (0 if mode & stat.S_IXGRP else stat.S_IRWXG) | (0 if mode & stat.S_IXOTH else stat.S_IRWXO)


def close_off(path: str, bits: int) -> None:
    with contextlib.suppress(OSError):  # some file systems have no modes, and only an owner may change one
        if bits and (mode := stat.S_IMODE(os.stat(path).st_mode)) & bits:
            os.chmod(path, mode & ~bits)


def close_off_all(folder: str, bits: int) -> None:
    for parent, _, names in os.walk(folder) if bits else ():
        for path in parent, *(os.path.join(parent, name) for name in names):
            close_off(path, bits)
