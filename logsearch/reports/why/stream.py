"""One file's share of an attempt: its errors, and which of them the job did not go on past."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import chain, islice, pairwise

from logsearch.formats.messages import FINISHES, Role
from logsearch.reports.why import progress
from logsearch.reports.why.ending import Ending
from logsearch.reports.why.errors import Errors
from logsearch.reports.why.evidence import Event, Evidence
from logsearch.reports.why.signatures import EXCEPTION, TRACEBACK, Signatures
from logsearch.reports.why.tracebacks import Fate
from logsearch.runs.by_template import ByTemplate
from logsearch.runs.lines import read_lines, read_only
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Snapshot

QUIET = 300  # lines without an error, after which a job that said nothing of dying is taken to have gone on
# Lines of ordinary work, after which a process is taken to have handled an error:
_BUSY = 10  # an exception
_BUSIER = 40  # any other, or a traceback that nothing else explains
_BUSY_TO_THE_END = 3  # any, if results follow
_SERIES = 20  # different lines that begin alike, which is more than the ranks of a node print
_HABIT = 3  # tracebacks that it went on past, after which the next one is taken to be caught too
_REPORT = 60  # lines that a scheduler's report may take
_GRACE = 100  # lines from a signal to the shutdown that it began

_IMPORTS = ("ImportError", "ModuleNotFoundError")
_UNCOMPILED = ("SyntaxError: ", "IndentationError: ")
_WORD, _DIGITS, _INDENTED = re.compile(r"\w"), re.compile(r"\d+"), re.compile(r"[\s│╭╰]")
_MEASURED = re.compile(r"(?! +\[).*(?<![\w.])\d+\.\d+(?![\w.])")  # but no row of a tensor
_WINDING_DOWN = re.compile(
    r"(?i)error|(?<!user)(?<!future)(?<!deprecation)warn|exception|traceback|fail|kill|terminat|shut|abort|exit|signal|stop|clos|clean|destroy|nccl|wandb"
    r'|^\s*(?:frame |File "|#\d|\[ ?\d+\] |\d+: )|0x[0-9a-f]{6}'
)
_OF_LOSS = ByTemplate(lambda said: "loss" in said.own[:400].lower())


def _start_of(hit: Statement) -> str:
    """Its first word less its digits, or nothing if it tells of trouble."""
    words = _DIGITS.sub("", hit.body[:100]).split()
    return words[0] if words and _WORD.search(words[0]) and not _WINDING_DOWN.search(hit.own[:100]) else ""


class Stream:
    def __init__(
        self, snapshot: Snapshot, signatures: Signatures, evidence: Evidence, file: File, lines: range
    ) -> None:
        self._snapshot, self._signatures = snapshot, signatures
        self.file, self._lines = file, lines
        self.ending = Ending(snapshot, signatures, file, lines)
        self.errors = Errors(snapshot, signatures, evidence, file, lines)
        events = evidence.events(file)
        ends = [event for event in reversed(events) if event.role in FINISHES]
        self.finish = next((event for event in ends if event.role is not Role.SUCCESS), None)
        self.success = next((event for event in ends if event.role is Role.SUCCESS), None)
        self._faults = self.errors.records
        self._shutdown = self._shutdown_among(ends)
        if (
            self.finish
            and self.finish.role is Role.FINISH
            and self.finish.line + progress.ENOUGH < lines.stop
        ):
            first, last = self.finish.line + 1, min(self.finish.line + QUIET, lines[-1])
            later = progress.steps_of(snapshot, read_only(snapshot, file, _OF_LOSS, first, last))
            if sum(step.has_loss and not step.aside for step in later) > progress.ENOUGH:
                self.finish = None  # only an earlier phase had finished

    def _shutdown_among(self, ends: list[Event]) -> range:
        """The lines of a server's last orderly shutdown, up to the end of the file."""
        lines = [event.line for event in ends if self._signatures.has(Role.SHUTDOWN, event.hit)]
        first = min((line for line in lines if lines[0] - line < QUIET), default=self._lines.stop)
        return range(first, self._lines.stop)

    def _in_shutdown(self, event: Event) -> bool:
        """Whether it is only the signal that asked for it, or what the server's parts say as they go."""
        if not self._shutdown or event.role is Role.VERDICT or (event.role is Role.CRASH and not event.vague):
            return False
        if event.role is Role.STOP:
            return (
                event.signature.cause in ("signal", "interrupt") and event.line > self._shutdown[0] - _GRACE
            )
        return event.line in self._shutdown

    def accounted(self, event: Event) -> bool:
        """Whether it is a scheduler's word on the whole job, which may stand above the job's output."""
        last = self.success is None or self.success.line < event.line
        return event.traceback is None and last and self._signatures.has(Role.ACCOUNTING, event.hit)

    @cached_property
    def steps(self) -> list[progress.Step]:
        first = min((event.line for event in (*self._faults, self.finish) if event), default=self._lines.stop)
        # What follows a launcher's notice was flushed late, or comes from another job in the same file.
        notices = (event.line for event in self._faults if self._signatures.aborts.matching(event.hit.text))
        lines = range(self._lines.start, next(notices, self._lines[-1]) + 1)
        return progress.last_steps(self._snapshot, self.file, lines, first)

    def steps_after(self, event: Event) -> int:
        return sum(step.line > event.line for step in self.steps)

    @cached_property
    def _with_clues(self) -> list[Event]:
        errors = (event for event in self.errors.resolved(self._faults) if not self._in_shutdown(event))
        return sorted(errors, key=lambda event: (self.accounted(event), event.line))

    @cached_property
    def events(self) -> list[Event]:
        return [self._if_caught(event) for event in self._with_clues if event.role is not Role.CLUE]

    def _if_caught(self, event: Event) -> Event:
        """A traceback that a module catches and prints looks like one that ended the program, but that goes on."""
        if event.traceback and event.traceback.fate is Fate.UNCAUGHT and event.role is Role.CAUSE:
            optional = event.kind[1] in _IMPORTS and self._worked_past(event, self._lines.stop, _BUSY)
            if optional or self._carried_on(event):
                return event._replace(traceback=event.traceback._replace(fate=Fate.UNCLEAR))
        return event

    def _carried_on(self, event: Event) -> bool:
        """Whether the line before an error begins like many after it: progress, in a form that has no step."""
        end = min(event.line + QUIET, self._lines.stop)
        end = next((each.line for each in self._faults if event.line < each.line < end), end)
        if end - event.line <= _SERIES:
            return False
        before = read_lines(
            self._snapshot, self.file, max(event.start - 3, self._lines.start), event.start - 1
        )
        starts = {_start_of(hit) for hit in before if hit.speaker == event.hit.speaker} - {""}
        later = read_lines(self._snapshot, self.file, event.line + 1, end - 1) if starts else ()
        series = {hit.body for hit in later if hit.speaker == event.hit.speaker and _start_of(hit) in starts}
        return len(series) >= _SERIES

    @property
    def ends_untidily(self) -> bool:
        """Whether its orderly shutdown holds a kill or the program's own exception, or its finish comes of one."""
        late = self.errors.resolved([event for event in self._faults if event.line in self._shutdown])
        if any(
            event.role is Role.CRASH or (event.uncaught and event.signature is EXCEPTION) for event in late
        ):
            return True
        end = self.finish.line if self.finish and not self._shutdown else 0
        last = [event for event in self._untrained if event.traceback and event.line < end][-1:]
        return any(not self._worked_past(event, end, _BUSY_TO_THE_END) for event in last)

    def clue(self, symptom: Event) -> Event | None:
        """A warning, or a thread's death, that nothing but the symptom came of."""
        own = next((event.start for event in self._untrained), self._lines.stop)
        until = symptom.start if symptom.file == self.file else own
        for event in self._with_clues:
            if event.role is Role.CLUE and 0 < until - event.line < QUIET:
                later = [step for step in self.steps if step.line > event.line]
                trained = len(later) > progress.LATE or any(step.has_loss or step.named for step in later)
                if not trained and not self._worked_past(event, until, _BUSY):
                    return event
        return None

    def thread_before(self, exception: Event) -> Event | None:
        """A thread's exception that the program's own follows at once, as when a loader of data dies."""
        threads = (event for event in self._with_clues if event.role is Role.CLUE and event.traceback)
        near = (event for event in threads if 0 < exception.start - event.line <= _BUSY_TO_THE_END)
        return next((event._replace(signature=EXCEPTION) for event in near), None)

    def stalls(self) -> list[Event]:
        """The warnings of waiting ranks that no step followed."""
        return [event for event in self._faults if event.role is Role.STALL and not self.steps_after(event)]

    def _trained_past(self, event: Event) -> bool:
        if self.accounted(event):
            return False
        finished = self.finish is not None and self.finish.line > event.line
        if event.signature.cause == "interrupt" and self._worked_past(event, self._lines.stop, _BUSIER):
            return True
        if event.role in (Role.STOP, Role.VERDICT):  # a job may train through its grace period
            return finished and self.steps_after(event) > progress.LATE
        return self.steps_after(event) > (progress.LATE if event.fatal and not finished else 0)

    def _worked_past(self, event: Event, until: int, enough: int) -> bool:
        """Whether the process that printed an error did ordinary work before a later line.

        That is `enough` lines of any kind, or a few that differ in their values alone.
        """
        busy: set[int] = set()
        series: dict[str, set[str]] = defaultdict(set)
        reported, ordinary = 0, False
        for hit in read_lines(self._snapshot, self.file, event.line + 1, min(until - 1, event.line + QUIET)):
            if hit.line <= reported or hit.speaker != event.hit.speaker or not _WORD.search(hit.message):
                continue
            if self._signatures.is_epilogue(hit):
                reported = hit.line + _REPORT
                continue
            calm = not _WINDING_DOWN.search(hit.message[:300])
            ordinary = calm and (
                ordinary or not _INDENTED.match(hit.message)
            )  # or it goes on with the line above
            busy.update([hit.line] * ordinary)
            alike = series[_DIGITS.sub("", hit.body[:100])]
            if calm and not event.fatal and _MEASURED.match(hit.body[:100]):
                alike.add(hit.body)
            if len(busy) >= enough or len(alike) > _BUSY_TO_THE_END:
                return True
        return False

    @cached_property
    def _untrained(self) -> list[Event]:
        events = [event for event in self.events if not self._trained_past(event)]
        # Where no step follows, an error still gives way to a death that needs nothing to explain it, or else to
        # the last error.
        deaths = [event for event in events if event.sufficient or event.role is Role.STOP]
        causes = [event for event in events if event.role is Role.CAUSE]
        if not (death := next(iter(deaths or causes[-1:]), None)):
            return events
        return [event for event in events if not self._gives_way(event, death)]

    @cached_property
    def _catching_from(self) -> int:
        """The line from which on the program is known to print the tracebacks that it catches, and to go on."""
        logged = [event for event in self.events if event.traceback and not event.fatal]
        passed = (
            one.line for one, next_one in pairwise(logged) if self._worked_past(one, next_one.start, _BUSY)
        )
        return next(islice(passed, _HABIT - 1, None), self._lines.stop)

    def _caught_like_others(self, event: Event) -> bool:
        return bool(event.traceback) and not event.fatal and event.line > self._catching_from

    def _gives_way(self, event: Event, death: Event) -> bool:
        if event.line >= death.start or event.role is not Role.CAUSE:
            return False
        if self._caught_like_others(event):
            return True
        if event.signature is EXCEPTION and event.kind == death.kind and event.gist == death.gist:
            return self._worked_past(
                event, death.start, _BUSIER
            )  # what lies between may be other ranks' frames
        if event.traceback and not event.fatal and death.uncaught and death.hit.speaker == event.hit.speaker:
            if death.role is Role.CAUSE and self._worked_past(event, death.start, _BUSY_TO_THE_END):
                return True
        if (
            event.signature is EXCEPTION
            and not event.traceback
            and death.uncaught
            and death.role is Role.CAUSE
        ):
            # A library's complaint, unless it is what is left of another rank's traceback.
            headed = any(each.signature is TRACEBACK and each.line < event.line for each in self._faults)
            if event.kind != death.kind and not headed and not event.hit.message.startswith(_UNCOMPILED):
                return True
        if event.signature is EXCEPTION and (death.sufficient or not event.fatal):
            return self._worked_past(event, death.start, _BUSY)
        return not event.fatal and self._worked_past(event, death.start, _BUSIER)

    def passed(self, event: Event) -> int:
        """The line of the last step or error before this one that the job went on past."""
        standing = {each.line for each in self._untrained}
        errors = (each.line for each in self.events if each.line not in standing)
        return max(
            (line for line in chain(errors, (step.line for step in self.steps)) if line < event.line),
            default=0,
        )

    def unsurvived(self, died: bool) -> list[Event]:
        """The errors that the job did not go on past. `died` says that some process is known to have died."""
        events = self._untrained
        if died:
            return events
        ends = sorted(event.line for event in events) + [self._lines.stop]
        quiet = max((line for line, end in pairwise(ends) if end - line > QUIET), default=0)
        return [
            event for event in events if event.fatal or (event.line > quiet and not self._in_passing(event))
        ]

    def _in_passing(self, event: Event) -> bool:
        """Whether ordinary work followed an error that need not have been fatal."""
        if self.finish and self.finish.line > event.line:  # which a script may print after any exit
            last = [step for step in self.steps if step.line < event.line][-1:]
            trained = any(not (event.traceback and step.short) for step in last)
            if (trained and event.signature is EXCEPTION) or event.role is not Role.CAUSE:
                return True
            return self._worked_past(event, self.finish.line, _BUSY_TO_THE_END)
        if self._caught_like_others(event) and self._worked_past(event, self._lines.stop, _BUSY_TO_THE_END):
            return True
        if (proof := self.ending.proof) and proof.line > event.line:
            # A known error ends most programs, after which a script may run the next.
            caught = event.signature is EXCEPTION
            if self._worked_past(event, proof.line + 1, _BUSY_TO_THE_END if caught else _BUSY):
                return True
        bare = event.signature is EXCEPTION and not event.traceback
        return event.role is Role.CAUSE and self._worked_past(
            event, self._lines.stop, _BUSY if bare else _BUSIER
        )

    def outlived(self) -> Event | None:
        """An exception that ended one process while the others took a few more steps."""
        for event in self.events:
            if event.role in (Role.CAUSE, Role.CRASH) and (event.traceback or event.fatal):
                steps = self.steps_after(event)
                most = progress.ENOUGH if event.uncaught else progress.LATE
                if steps and (steps <= most or (event.traceback and event.traceback.fate is Fate.FATAL)):
                    return event
        return None

    def uncompiled(self) -> Event | None:
        """A program that never began. What follows it comes from another."""
        bare = (event for event in self.events if not event.traceback)
        return next((event for event in bare if event.hit.message.startswith(_UNCOMPILED)), None)
