"""What a search returns."""

from datetime import datetime
from typing import NamedTuple


class Hit(NamedTuple):
    """One record. A field that the log does not tell is None."""

    run: str
    file: str
    line: int
    text: str
    """The record less its ANSI escapes and line end. Bytes that are not UTF-8 become U+FFFD."""
    time: datetime | None = None
    level: str | None = None
    """One of trace, debug, info, warning, error and critical."""
    host: str | None = None
    rank: int | None = None
    """The global rank."""
    device: int | None = None
    channel: int | None = None
    peer: int | None = None
    transport: str | None = None
    step: int | None = None
    pid: int | None = None
    local_rank: int | None = None
    """The rank within its node, from a `torchrun --tee` prefix."""
    group_rank: int | None = None
    """The rank within the communicator or process group that the record speaks of."""
    task: int | None = None
    """The `srun --label` task."""
    near_time: datetime | None = None
    """Its `time`, else the nearest stamp in its file, else its run's last, else when its file was modified."""
    version: int | None = None
    """Which content of its file it is in, from 1. A file gets another each time that it is overwritten or edited."""
    context: bool = False
    """True for a record that is shown only because it is near a match."""


FIELDS = Hit._fields[Hit._fields.index("time") : Hit._fields.index("version")]
"""Those that are worked out for a record, beside its place and its text."""

STATED = tuple(name for name in FIELDS if name != "near_time")
"""Those that a record may have even where it is in no file."""
