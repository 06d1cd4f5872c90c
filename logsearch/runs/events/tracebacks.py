"""The one reader of Python's tracebacks: what each line of one is, and one process's through the output of others."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from logsearch.lazy_regex import lazy_regex
from logsearch.runs.lines import FileLines
from logsearch.runs.statements import ByTemplate, Statement, ends_of

QUERIES = ("Traceback (most recent call last)", "*Error:", "*Exception:")
HEADER = lazy_regex(r"Traceback \(most recent call last\)")
RAISED = lazy_regex(
    r"(?:^|[\]:|)-] ?)(?P<name>(?:[A-Za-z_]\w{0,60}\.){0,12}(?:[A-Z]\w{0,60}(?:Error|Exception)|Exception)):(?!:)"
)
"""The line that names an exception and gives its message."""
IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
UNCOMPILED = ("SyntaxError: ", "IndentationError: ")
"""How the exceptions start that Python prints with no traceback, since the program never began."""

_PATIENCE = 1000  # lines of others that may come between two of its lines,
_EACH = 50  # or in a larger job, this many for each process that prints errors
_REACH = 20  # times as many, over which a traceback may be spread
_STRAYS = 12  # lines of the same speaker that may come within it; ranks without labels are one speaker
_MESSAGE = 6  # lines after the final one that are taken for the rest of its message

# rich draws its tracebacks in a box.
_FRAME = lazy_regex(r'(?:File "(?P<path>[^"]*)", line \d+,|^│ \S*:\d+) in (?P<function>[\w<>]+)')
_IMPORTED = lazy_regex(r"-packages/|__init__\.py$")  # a library's module is no program's first frame
_HOOK = lazy_regex(r"\[rank\d+\]: (?=Traceback)")  # how PyTorch labels an uncaught exception
_NAMES_EXCEPTION = lazy_regex(r"(?:^|[ :.])(?:[A-Z]\w{0,60}(?:Error|Exception): |KeyboardInterrupt$)")
_ESCAPED_FINAL = lazy_regex(r"\\n([A-Za-z][\w.]*: [^\\]*)")
_HEAD = 400  # characters of a line that tell what it is
_THREAD = "_bootstrap_inner"
_ENTRIES = ("<module>", "_run_module_as_main", "_run_code", "_bootstrap", "_wrap", "run_job")
_CLEANUP = "_run_finalizers"  # multiprocessing prints what fails there, and goes on
_HYDRA = "Error executing job with overrides"  # it leaves the first frames out
_BODY = ("  ", "\t", "│", "╰")
_FINAL = lazy_regex(r"(?:\^C)?(?P<name>[A-Za-z_][\w.<>]*)(?:\(\w+\))?(?::(?: |$)|$)")
_LIKE_A_CLASS = lazy_regex(r"\.[A-Za-z_]\w+$|^[A-Z]\w*[a-z][A-Z]|Error$|Exception$")
_QUOTING = lazy_regex(
    r"[\w.]+: .*Traceback \(most recent call last\):\\n"
)  # a final line with a worker's traceback in it
_CHAIN = lazy_regex(r"During handling of the above exception|The above exception was the direct cause")
# How a DataLoader and TorchScript pass an exception on.
_PASSED_ON = lazy_regex("Original Traceback|Traceback of TorchScript")
_IGNORED = lazy_regex(r"Exception ignored|--- Logging error ---|Error in atexit|Error in sys\.excepthook")
_ASIDE = lazy_regex(
    r"Exception in (?:thread|callback)|exception was never retrieved|Unhandled exception in thread"
    r"|Exception (?:occurred|happened) during processing of request|Exception in ASGI application"
)
_REMOTE = lazy_regex(r"RayTaskError|\bray::\S+\(\) \(pid=")  # the task's own frames follow
_WARNED = lazy_regex(r"\bWARNING\b|(?<![\w-])W\d{3,4} \d|\[NeMo W ")


class Part(Enum):
    """What a line is in a traceback, going by the line alone."""

    HEADER = auto()
    FRAME = auto()
    CHAIN = auto()  # it joins two tracebacks
    EXCEPTION = auto()


def _part(said: Statement) -> Part | None:
    text = said.own[:_HEAD]
    if _NAMES_EXCEPTION.search(text):
        return Part.EXCEPTION
    if "Traceback (most" in text:
        return Part.HEADER
    return Part.FRAME if text.startswith('  File "') else Part.CHAIN if _CHAIN.match(text) else None


part_of = ByTemplate(_part)


def escaped_finals(message: str) -> list[str]:
    """The final lines of a traceback that stands whole in a JSON string."""
    return _ESCAPED_FINAL.findall(message)


class Fate(Enum):
    """What a traceback says of its process."""

    IGNORED = auto()  # Python or a logger printed it as a warning
    ASIDE = auto()  # it ended only a thread
    UNCLEAR = auto()
    UNCAUGHT = auto()  # it reached the program's first frame
    FATAL = auto()  # PyTorch's hook for uncaught exceptions printed it


_Lines = list[tuple[Statement, str]]


class Traceback(NamedTuple):
    lines: _Lines  # each record and its message, from the header to the last final line
    finals: _Lines  # one for each exception of a chain
    rest: _Lines  # what its process printed next
    fate: Fate

    @property
    def frames(self) -> list[str]:
        """Where it was raised, from the outermost call in."""
        return [found[0] for _, text in self.lines if (found := _FRAME.search(text))]

    @property
    def is_of_an_import(self) -> bool:
        """Whether it starts in a library's module, which must then have caught and printed it."""
        first = next(filter(None, (_FRAME.search(text) for _, text in self.lines)), None)
        return bool(first and first["function"] == "<module>" and _IMPORTED.search(first["path"] or ""))

    def text(self) -> list[str]:
        """The lines as Python wrote them."""
        lines = [message for _, message in self.lines]
        # PyTorch's label ends in a space, which stays where a line is indented.
        spare = any(line.startswith("   File ") for line in lines)
        return [line.removeprefix(" ") if spare else line for line in lines]


def _is_final(message: str, previous: str) -> bool:
    final = _FINAL.match(message.removeprefix(" "))
    return bool(final and (_LIKE_A_CLASS.search(final["name"]) or f"raise {final['name']}" in previous))


def _fate(header: str, before: str, lines: _Lines) -> Fate:
    if _IGNORED.search(before) or _WARNED.search(header):
        return Fate.IGNORED
    if _HOOK.search(header):
        return Fate.FATAL
    # In a chain, the last traceback is the one that went furthest up.
    headers = (
        at
        for at, (_, text) in enumerate(lines)
        if "Traceback (" in text and not _PASSED_ON.search(text) and not _QUOTING.match(text)
    )
    first = next(filter(None, (_FRAME.search(text) for _, text in lines[max(headers) :])), None)
    entry = first and first["function"]
    if entry == _CLEANUP:
        return Fate.IGNORED
    if entry == _THREAD or _ASIDE.search(before):
        return Fate.ASIDE
    if first and entry == "<module>" and _IMPORTED.search(first["path"] or ""):
        return Fate.UNCLEAR
    return Fate.UNCAUGHT if _HYDRA in before or entry in _ENTRIES else Fate.UNCLEAR


def _lead(header: str) -> re.Pattern[str]:
    """What stands before a header, with any numbers: a logger may put the same before every line."""
    before = header.partition("Traceback (")[0][:200]
    if not (lead := before.rstrip()):  # a script may indent all of it
        return re.compile(re.escape(before))
    return re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", lead))) + " ?")


def _followed(header: Statement, later: Iterable[Statement]) -> tuple[_Lines, _Lines, _Lines]:
    """The `lines`, `finals` and `rest`, from what the header's process printed later."""
    lead = _lead(header.message)
    own = [(header, "Traceback (most recent call last):")]
    finals: _Lines = []
    rest: _Lines = []
    ended, strays = False, 0
    for hit in later:
        message = ends_of(hit.message)
        if led := lead.match(message):
            message = message[led.end() :]
        if ended and (_CHAIN.search(message) or _PASSED_ON.search(message)):
            own += [*rest, (hit, message)]
            ended, strays, rest = False, 0, []
        elif ended:
            if len(rest) == _MESSAGE or HEADER.search(message):
                break
            rest.append((hit, message))
        elif message.startswith(_BODY) or (HEADER.search(message) and not _QUOTING.match(message)):
            own.append((hit, message))
        elif len(own) > 1 and _is_final(message, own[-1][1]):
            own.append((hit, message))
            finals.append((hit, message))
            ended = not _REMOTE.search(message)
        elif (strays := strays + 1) > _STRAYS:
            break
    return own, finals, rest


def _glued_label(said: Statement) -> str:
    """PyTorch's label, where it and a header are glued to another process's progress bar."""
    return glued[0].strip() if "Traceback (" in said.message and (glued := _HOOK.search(said.message)) else ""


_has_header = ByTemplate(lambda said: "Traceback (" in ends_of(said.message) and not _glued_label(said))


class Tracebacks:
    """Those in some lines of a file, to which a `crowd` of so many processes print errors."""

    def __init__(self, lines: FileLines, crowd: int) -> None:
        self._lines, self._patience = lines, max(_PATIENCE, _EACH * crowd)

    def _said(self, speaker: str, first: int, last: int, backwards: bool = False) -> Iterator[Statement]:
        own = self._lines.spoken_by(speaker, first, last, backwards)
        return (said for said in own if said.message.strip() and not _glued_label(said))

    def _after(self, speaker: str, line: int) -> Iterator[Statement]:
        """What a process printed next, until it fell silent."""
        for said in self._said(speaker, line + 1, line + _REACH * self._patience):
            if said.line - line > self._patience + 1:
                return
            line = said.line
            yield said

    def beginning_at(self, header: Statement) -> Traceback | None:
        """With the exceptions chained to it. None if it has no end."""
        speaker = self._lines.speaker_of(header) + _glued_label(header)
        own, finals, rest = _followed(header, self._after(speaker, header.line))
        if not finals:
            return None
        before = next(
            self._said(speaker, header.line - 3 * self._patience // _PATIENCE, header.line - 1, True), None
        )
        return Traceback(
            own, finals, rest, _fate(header.text, ends_of(before.message) if before else "", own)
        )

    def ending_at(self, final: Statement) -> Traceback | None:
        """The traceback that a statement is a final line of, if it is."""
        if not RAISED.match(final.message.strip()):
            return None
        earlier = self._lines.spoken_by(final.speaker, final.line - self._patience, final.line - 1, True)
        header = next(filter(_has_header, islice(earlier, _PATIENCE)), None)
        found = header and self.beginning_at(header)
        return found if found and any(hit.line == final.line for hit, _ in found.finals) else None
