"""The files in an index's folder: their names, and the pointer that says which catalog is current."""

import json
import os

from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.lazy_regex import lazy_regex
from logsearch.store.segment import SEGMENT

FORMAT = 3
POINTER = "index.json"  # {"format": FORMAT, "catalog": file name, "digest": its checksum}
LOCK = "writer.lock"
LEDGER = lazy_regex("ledger-[0-9a-f]{16}")
GROUPED_NOTE = lazy_regex("grouped-[0-9a-f]{16}")
REPAIR_HINT = "`logsearch repair` rebuilds it"


def grouped_note(catalog: str) -> str:
    """The path of an empty file, which is there if all of a catalog's files have been looked at for joining."""
    folder, name = os.path.split(catalog)
    return os.path.join(folder, f"grouped-{name[8:24]}")


def has_segments(root: str) -> bool:
    """Whether this is an index even if it has no pointer."""
    if not os.path.isdir(folder := os.path.join(root, "segments")):
        return False
    names = os.listdir(folder)
    return os.path.exists(os.path.join(root, LOCK)) or any(
        LEDGER.fullmatch(n) or SEGMENT.fullmatch(n) for n in names
    )


def read_pointer(root: str) -> tuple[str, int]:
    """The current catalog's file name and checksum."""
    path = os.path.join(root, POINTER)
    try:
        with open(path, "rb") as file:
            pointer = json.load(file)
        if pointer["format"] > FORMAT:
            raise LogsearchError(
                f"the index at {root} has format {pointer['format']}, written by a newer logsearch; "
                f"this one reads up to format {FORMAT}. Upgrade logsearch to open it. "
                f"If there is no newer one, {POINTER} is damaged, and {REPAIR_HINT}"
            )
        if pointer["format"] not in range(1, FORMAT + 1) or "\0" in pointer["catalog"]:
            raise ValueError
        return os.path.basename(pointer["catalog"]), pointer["digest"]
    except (FileNotFoundError, NotADirectoryError):
        if has_segments(root):
            raise DamagedIndexError(f"{path} is missing; {REPAIR_HINT}") from None
        raise LogsearchError(f"no index at {root}; create one with `logsearch index PATH`") from None
    except (ValueError, KeyError, TypeError):
        raise DamagedIndexError(f"{path} is damaged; {REPAIR_HINT}") from None
