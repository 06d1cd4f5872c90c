"""Who may read an index. Its folder's mode decides, and the files in it are never more open than that."""

import contextlib
import os
import stat
from io import BufferedWriter

Limits = frozenset[tuple[str, int]]
"""All that a user must be to read something: a "user", in a "group", or named in an inode's "acl". Each has its id."""

_ACL = "system.posix_acl_access"


def limits_of(path: str, status: os.stat_result, bit: int) -> Limits:
    """Those of one file or folder by itself. `bit` is the one that would let all others through."""
    if status.st_mode & bit:
        return frozenset()
    if not status.st_mode & bit << 3:
        return frozenset([("user", status.st_uid)])
    with contextlib.suppress(OSError, AttributeError):  # it has none, or the system has no such lists
        os.getxattr(path, _ACL)
        return frozenset([("acl", status.st_ino)])
    return frozenset([("group", status.st_gid)])


class Folders(dict[str, Limits]):
    """The limits on entering each folder, which include those of the folders above it. It takes real paths."""

    def __missing__(self, folder: str) -> Limits:
        above = frozenset() if folder == "/" else self[folder.rpartition("/")[0] or "/"]
        try:
            own = limits_of(folder, os.stat(folder), stat.S_IXOTH)
        except OSError:  # it has gone, and its files with it
            return above
        return self.setdefault(folder, above | own if own else above)


def bits_to_close(needed: Limits, has: Limits, group: int) -> int:
    """The mode bits that something of this group, which `has` some limits, must lose to be as private as is needed."""
    if needed <= has or ("user", os.geteuid()) in has:
        return 0
    return stat.S_IRWXO | stat.S_IRWXG * (needed - has != {("group", group)})


def create_like(index: str, path: str) -> BufferedWriter:
    """Opens a file for writing that only those can read who can read the index."""
    folders = Folders()
    needed, has = folders[os.path.realpath(index)], folders[os.path.dirname(os.path.realpath(path))]
    # Whoever opens it before its mode is set would keep reading it, so it starts private if its group matters.
    mode = 0o666 & ~bits_to_close(needed, has, -1)
    file = open(path, "wb", opener=lambda path, flags: os.open(path, flags, mode))
    if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
        close_off(path, bits := bits_to_close(needed, has, status.st_gid))
        if bits == stat.S_IRWXO:
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode) & ~bits | stat.S_IRGRP)
    return file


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
