"""Keeps a user's format files in the index, where every reader and worker finds them."""

from collections.abc import Sequence
from pathlib import Path

from logsearch.formats.files import KEPT, FormatFile
from logsearch.store.durable import replace, sync


def keep_formats(root: str, files: Sequence[FormatFile]) -> None:
    """Each replaces the one of its name, and an empty one removes it. The caller is the index's writer."""
    for file in files:
        path = Path(root, KEPT, f"{file.name}.toml")
        if file.data.strip():
            path.parent.mkdir(exist_ok=True)
            sync(root)
            replace(str(path), file.data)
        elif path.exists():
            path.unlink()
            sync(str(path.parent))
