"""Tells whether a run's new lines show it moving on."""

from logsearch.columns import WARNING
from logsearch.runs.events.progress import ProgressReader
from logsearch.runs.lines import FileLines
from logsearch.store.catalog import File

_NEAR = 100  # lines above a loss in which its counter is looked for


class Pulse:
    """A run moves on when one of its files has a step, as `progress.py` defines that, or a new epoch.

    Warnings do not count, as a waiting rank may name any step.
    """

    def __init__(self) -> None:
        self._steps: dict[
            int, tuple[int, object]
        ] = {}  # by file id: the line of the last one, and what it gave
        self._epochs: dict[int, bytes] = {}
        self._read: dict[int, int] = {}  # and how many lines the file had
        self.lines: dict[int, int] = {}
        """By file id, that of the last statement that moved. The latest file is last."""
        self.at_total = False
        """Whether the last counter has reached its total, counted from 0 or 1."""

    def skip(self, file: File, lines: int) -> None:
        """Leaves out the steps in so many lines of a file."""
        self._read[file.id] = lines + 1

    def take(self, progress: ProgressReader, lines: FileLines) -> bool:
        """Takes a whole file, and returns whether it has moved since it was last taken. That reads only its end."""
        id, moved, counted = lines.file.id, 0, False
        line, last = self._steps.get(id, (0, None))
        first, self._read[id] = self._read.get(id, 0), lines.file.lines  # whose last line may have gone on
        latest, epoch = None, b""
        for said, step, number in progress.reports_backwards(lines.between(first, lines.stop)):
            if said.says("level") >= WARNING:
                continue
            if number and not epoch and (epoch := number) != self._epochs.get(id):
                self._epochs[id], moved = epoch, moved or said.line
            if step:
                gives = (said.line, said.own) if step.number is None else step.number
                if (said.line, gives) == (line, last):
                    break
                latest, moved = latest or (said.line, gives), moved or said.line * (gives != last)
                if step.number is not None and not counted:
                    self.at_total, counted = bool(step.total) and not step.short, True
                if moved and (counted or said.line < moved - _NEAR):
                    break
        if latest:
            self._steps[id] = latest
        if moved:
            self.lines.pop(id, None)
            self.lines[id] = moved
        return bool(moved)
