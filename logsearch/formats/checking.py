"""Checks a user's format files, before anything depends on them."""

import os
from collections.abc import Sequence
from datetime import datetime

from logsearch.errors import LogsearchError
from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import FormatFile, contents, entries, read_file
from logsearch.formats.messages import messages

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

SAMPLE_KEYS = {
    "time": datetime,
    **dict.fromkeys("rank local_rank group_rank task pid device channel peer step".split(), int),
    **dict.fromkeys("level host transport speaker message cause".split(), str),
    "role": (str, list),
    **dict.fromkeys(("metrics", "settings"), dict),
}


def check(file: FormatFile) -> None:
    """Raises the first mistake, with its line."""
    contents(file)
    compile_formats((file,))
    for message in messages((file,)).all:
        message.check()
    for sample in entries((file,), "sample"):
        sample.check({"line": str}, SAMPLE_KEYS)
        sample.texts("role")


def checked(paths: Paths) -> list[FormatFile]:
    files: dict[str, FormatFile] = {}
    for file in map(read_file, [paths] if isinstance(paths, str | os.PathLike) else paths):
        check(file)
        if (first := files.setdefault(file.name, file)).data != file.data:
            raise LogsearchError(f"{first.path} and {file.path} would be kept under one name; rename one")
    return list(files.values())
