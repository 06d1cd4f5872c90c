"""Finds where a file's loss turned to NaN and stayed so."""

import numpy as np

from logsearch.formats.messages import Role
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.events.classify import NAN_CELL
from logsearch.runs.events.event import Event
from logsearch.runs.events.file_events import FileEvents
from logsearch.runs.run import RunData
from logsearch.vocabulary import EVALUATION, LOSS, LOSS_GLOBS

_NAN_STEPS = 3  # fewer NaN gradients than this are a loss scaler at work
_NAN_LOSS = lazy_regex(rf"(?i){LOSS}\W{{0,5}}(?:tensor\()?(?:nan|inf)\b|nan iterations: +[1-9]")
_NAMES_LOSS = lazy_regex(LOSS)
_TRAINING_LOSS = lazy_regex(rf"(?i)(?!.*(?:{EVALUATION}|best|scale)).*{LOSS}")


def lasting_nan(file: FileEvents) -> Event | None:
    """The first message of a NaN in a series of them that no finite loss follows."""
    if not (
        events := [
            event for event in file.faults if event.role is Role.DIVERGED and event.signature is not NAN_CELL
        ]
    ):
        return None
    # The summary of a finished run gives a mean loss, which may well be finite.
    end = file.finish.line if file.finish and file.finish.line > events[-1].line else file.lines.stop
    finite = file.classifier.progress.last_steps(
        file.lines.between(file.lines.start, end), events[0].line, losses=True
    )
    since = finite[-1].line if finite else 0
    if any(event.line == since for event in events):  # a bar redraws a whole epoch on one line
        drawn = next(
            (said.text for said in file.lines.backwards(since, since) if _NAMES_LOSS.search(said.text)), ""
        )
        since -= bool(_NAN_LOSS.search(drawn))
    events = [event for event in events if event.line > since]
    if len(events) < _NAN_STEPS and not (
        finite and any(_NAN_LOSS.search(event.said.text) for event in events)
    ):
        return None
    return file.joiner.first_repeat(events[0], since)


def lasting_nan_in_table(data: RunData, file: FileEvents) -> Event | None:
    """The row of a table from which on a training loss, which had been finite, is not."""
    if (NAN_CELL, "") not in file.repeats.rows:
        return None
    from logsearch.runs.metrics.points import RunPoints
    from logsearch.runs.metrics.table import in_ranges

    finite: dict[str, int] = {}  # the last line on which each loss is
    lost: dict[str, int] = {}  # and the first after that
    for _, whole in RunPoints(data, LOSS_GLOBS, ["line"], [file.file]):
        table = whole.only(in_ranges(whole.column("line"), [(file.lines.start, file.lines.stop - 1)]))
        for name, points in table.by_name():
            if _TRAINING_LOSS.match(name):
                own, good = table.column("line", points), np.isfinite(table.values[points])
                if good.any():
                    finite[name] = own[good].item(-1)
                    lost.pop(name, None)
                if len(later := own[~good & (own > finite.get(name, 0))]):
                    lost.setdefault(name, later.item(0))
    # A column that a table fills only now and then is NaN in between, while the others go on.
    line = min((lost[name] for name in finite if lost.get(name, 0) > max(finite.values())), default=0)
    said = next(file.lines.read(line, line), None)
    return Event(said, NAN_CELL) if said else None
