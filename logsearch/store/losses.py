"""Says which lines of which logs a reader had to leave out, because their stored text is damaged."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from logsearch.errors import DamagedIndexError

_NAMED = 5  # in an exception's one line
ADVICE = "`logsearch repair` restores them from the source, if that still exists"


class Loss(NamedTuple):
    """Lines of one stored log whose text is damaged."""

    run: str
    file: str
    first_line: int
    last_line: int

    def __str__(self) -> str:
        return f"{self.file}: lines {self.first_line}-{self.last_line}"


def joined(losses: Iterable[tuple[int, Loss]]) -> list[Loss]:
    """In order, with neighbouring ranges as one. Each comes with its file's id, since versions share a path."""
    found: list[Loss] = []
    last = None
    for file, loss in sorted(losses, key=lambda each: (each[1][:2], each)):
        if file == last and loss.first_line <= found[-1].last_line + 1:
            found[-1] = found[-1]._replace(last_line=max(loss.last_line, found[-1].last_line))
        else:
            found.append(loss)
        last = file
    return found


def refuse(losses: Sequence[Loss]) -> None:
    more = f" and {len(losses) - _NAMED:,} more" * (len(losses) > _NAMED)
    raise DamagedIndexError(
        f"stored text is damaged: {', '.join(map(str, losses[:_NAMED]))}{more}. "
        f"`logsearch verify` names all such lines, and {ADVICE}"
    )
