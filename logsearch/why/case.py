"""All that the rules may ask about one attempt. Each part is worked out when it is first asked for."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

import numpy as np

from logsearch.columns import ABSENT
from logsearch.formats.messages import Role, messages
from logsearch.runs.events.activity import QUIET
from logsearch.runs.events.classify import EXCEPTION
from logsearch.runs.events.ending import Ending
from logsearch.runs.events.event import Event, gist_of
from logsearch.runs.events.file_events import FileEvents
from logsearch.runs.events.repeats import Repeats
from logsearch.runs.events.table import EventTable, Kind
from logsearch.runs.roster import Roster
from logsearch.runs.run import Attempt
from logsearch.runs.statements import Statement, StatementBatch, ends_of, shortened
from logsearch.runs.tools.nccl.waits import MISMATCH, Waits
from logsearch.store.catalog import File
from logsearch.tables.distinct import combined, distinct, last_rows
from logsearch.why.last_words import Proof, proof_in

_ENDINGS = 6  # files whose last words are read, the longest first
_OWN = ("exit", "exception")  # the causes of echoes of what went wrong within one rank


def _comparable(time: datetime) -> datetime:
    """In one year and zone, since most stamps state neither."""
    return time.replace(year=2000, tzinfo=None)


class Case:
    def __init__(self, table: EventTable, attempt: Attempt, repeats: dict[int, Repeats]) -> None:
        """`repeats` has the outcomes of each file that has some, by the file's id."""
        self.table, self.data, self.classifier, self.attempt = table, table.data, table.classifier, attempt
        self.lines = {
            id: self.data.lines(self.data.file_with_id[id], own)
            for id, own in attempt.lines.items()
            if own and id in self.data.judged_files
        }
        """A reader of each of the job's logs, by its id."""
        self.files = {id: FileEvents(self.classifier, self.lines[id], own) for id, own in repeats.items()}
        """The events of each file that has any."""
        finishes = [file.finish for file in self.files.values() if file.finish]
        self.finish = max(finishes, key=lambda event: event.role is Role.RESULT, default=None)
        self.success = next((file.success for file in self.files.values() if file.success), None)
        among_jobs = not attempt.job == self.data.attempts[0].job == self.data.attempts[-1].job
        self.roster = Roster(self.data, {id: attempt.lines[id] for id in self.lines}, among_jobs)
        self._endings: dict[int, Ending] = {}
        self._proofs: dict[Ending, Proof | None] = {}

    def ending(self, file: File) -> Ending:
        if file.id not in self._endings:
            self._endings[file.id] = Ending(self.classifier, self.lines[file.id])
        return self._endings[file.id]

    def ending_above(self, event: Event) -> Ending:
        """As if the file ended before an event, and before the message that opens its traceback."""
        lines = self.lines[event.file.id]
        return Ending(self.classifier, lines.between(lines.start, event.start - bool(event.traceback)))

    @cached_property
    def endings(self) -> list[Ending]:
        """Those of the longest files."""
        return [
            self.ending(lines.file) for lines in sorted(self.lines.values(), key=len, reverse=True)[:_ENDINGS]
        ]

    def proof(self, ending: Ending) -> Proof | None:
        """The last word that shows that a file's work was done."""
        if ending not in self._proofs:
            self._proofs[ending] = proof_in(ending)
        return self._proofs[ending]

    def works_elsewhere(self, error: Event) -> bool:
        """Whether another file has steps that came after an error of the job's script, in a file that has none.

        They did if they still go on, or if the program wrote to the error's file after it.
        """
        own = self.ending(error.file)
        others = [] if own.steps else [each for each in self.endings if each is not own and each.steps]
        warned = any("Warning" in said.message for said in own.lines.read(error.line + 1, error.line + QUIET))
        return any(warned or each.under_way(0) for each in others)

    def last_stamp(self, file: File, first: int, last: int) -> datetime | None:
        return next(
            (_comparable(time) for said in self.lines[file.id].backwards(first, last) if (time := said.time)),
            None,
        )

    def time(self, event: Event) -> datetime | None:
        """The stamp of an event or of the message that opens its traceback, else one just after it."""
        own = self.lines[event.file.id].read(event.start - bool(event.traceback), event.line + 3)
        return next(
            (_comparable(time) for said in own if said.says("minute") != ABSENT and (time := said.time)), None
        )

    @cached_property
    def start_time(self) -> int | None:
        """The earliest of its files' first stamps, in microseconds."""
        return min(filter(None, (lines.first_time() for lines in self.lines.values())), default=None)

    @cached_property
    def end_time(self) -> int | None:
        return max(filter(None, (lines.last_time() for lines in self.lines.values())), default=None)

    @cached_property
    def last_step_time(self) -> datetime | None:
        """When any file last printed a step."""
        last = (self.classifier.progress.last_steps(lines, lines.stop)[-1:] for lines in self.lines.values())
        stamps = (self.last_stamp(step.said.file, step.line, step.line) for steps in last for step in steps)
        return max(filter(None, stamps), default=None)

    def told(self, role: Role) -> Iterator[tuple[Statement, dict[str, str]]]:
        """Each statement that has a role which is searched for, with its groups."""
        known = messages(self.classifier.files, role)
        for batch in self.data.mentions(known.queries, {id: self.attempt.lines[id] for id in self.lines}):
            yield from ((said, groups) for said in batch if (groups := known.groups_in(ends_of(said.text))))

    def statements_with(self, role: Role) -> Iterator[Statement]:
        """Every one of the outcomes that have a role."""
        for batch in self._batches([kind for kind in self.table.outcome_kinds if kind[0].role is role]):
            yield from batch

    def _batches(self, kinds: list[Kind]) -> Iterator[StatementBatch]:
        """All the statements of these kinds, and not only the first and the last."""
        rows = [
            file.repeats.rows[kind]
            for file in self.files.values()
            for kind in file.repeats.rows.keys() & kinds
        ]
        return self.table.batches(np.sort(np.concatenate(rows))) if rows else iter(())

    @cached_property
    def waits(self) -> Waits:
        waits, kinds = Waits(), self.table.outcome_kinds
        for batch in self._batches(
            [kind for kind in kinds if kind[0].role is Role.TIMEOUT or kind[0].cause == MISMATCH]
        ):
            for said, rank in zip(batch, batch.field("rank").tolist(), strict=True):
                waits.add(None if rank < 0 else rank, self.classifier.wait_in(shortened(said)))
        lost = [
            kind for kind in kinds if kind[0].role in (Role.ECHO, Role.LINK) and kind[0].cause not in _OWN
        ]
        for batch in self._batches(lost):
            waits.cut_off.update(distinct((ranks := batch.field("rank"))[ranks >= 0]).tolist())
        return waits

    def ranks_with(self, event: Event) -> set[int]:
        """The ranks whose last error of this kind is the same one, from this event on."""
        same, gist = dict[tuple[int, int], bool](), event.gist
        for batch in self._batches([event.kind]):
            if ranked := batch.only(batch.field("rank") >= 0):
                parts = np.searchsorted(ranked.stretch.part_rows, ranked.stretch_rows, "right")
                last = ranked.only(last_rows(combined(parts, ranked.field("rank"))))
                for said, rank in zip(last, last.field("rank").tolist(), strict=True):
                    in_time = said.line >= event.line or said.file.id != event.file.id
                    same[said.file.id, rank] = in_time and (
                        event.signature is not EXCEPTION or gist_of(shortened(said).text) == gist
                    )
        return {rank for (_, rank), is_same in same.items() if is_same}
