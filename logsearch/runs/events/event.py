"""One thing that happened in a file: an error, a whole traceback, a stop or a finish."""

import re
from dataclasses import dataclass, field

from logsearch.formats.messages import Role
from logsearch.runs.events.classify import EXCEPTION, FATAL, Signature, exception_class
from logsearch.runs.events.tracebacks import RAISED, Fate, Traceback
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File

_SCHEDULED = ("time_limit", "preemption")
_WORD = re.compile(r"\b[A-Za-z]+\b")


def gist_of(text: str) -> list[str]:
    """The first words of an exception's message, which tell apart two errors of one class."""
    return _WORD.findall(text, named.end(), named.end() + 200)[:2] if (named := RAISED.search(text)) else []


@dataclass(slots=True, eq=False)
class Event:
    said: Statement  # for a traceback, its final line
    signature: Signature
    traceback: Traceback | None = None

    role: Role = field(init=False)
    line: int = field(init=False)
    start: int = field(init=False)
    """Its first line, which for an exception is that of its traceback."""
    uncaught: bool = field(init=False)
    fatal: bool = field(init=False)
    """Whether it shows that a process ended."""

    def __post_init__(self) -> None:
        self.role, self.line, traceback = self.signature.role, self.said.line, self.traceback
        self.start = traceback.lines[0][0].line if traceback else self.line
        self.uncaught = traceback is not None and traceback.fate in (Fate.UNCAUGHT, Fate.FATAL)
        self.fatal = self.uncaught or self.role in FATAL

    @property
    def file(self) -> File:
        return self.said.stretch.file

    @property
    def is_exception(self) -> bool:
        """Whether it is an exception that no format has a message for."""
        return self.signature is EXCEPTION

    @property
    def kind(self) -> tuple[Signature, str]:
        """What repeats of one error share."""
        return self.signature, exception_class(self.said.text) if self.is_exception else ""

    @property
    def gist(self) -> list[str]:
        return gist_of(self.said.text) if self.is_exception else []

    @property
    def sufficient(self) -> bool:
        """Whether it is an end that no earlier error is needed to explain."""
        if self.role is Role.STOP:
            return self.signature.cause in _SCHEDULED
        return self.fatal and self.role in (Role.CAUSE, Role.CRASH, Role.VERDICT)

    @property
    def vague(self) -> bool:
        """Whether it tells of a signal, and not why that was sent."""
        return self.signature.cause == "signal"
