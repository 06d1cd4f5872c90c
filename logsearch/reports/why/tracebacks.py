"""Follows one process's Python traceback through the output of the others."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from logsearch.reports.why.signatures import HEADER, RAISED, ends_of
from logsearch.runs.lines import read_lines
from logsearch.runs.statements import Statement
from logsearch.store.catalog import File, Snapshot

REACH = 20_000  # lines that a traceback may be spread over
PATIENCE = 1000  # lines of others that may come between two of its lines
_STRAYS = 12  # lines of the same speaker that may come within it; ranks without labels are one speaker
_MESSAGE = 6  # lines after the final one that are taken for the rest of its message

_HOOK = re.compile(r"\[rank\d+\]: (?=Traceback)")
# rich draws its tracebacks in a box.
_FRAME = re.compile(r'(?:File "(?P<path>[^"]*)", line \d+,|^│ \S*:\d+) in (?P<function>[\w<>]+)')
_IMPORTED = re.compile(r"-packages/|__init__\.py$")  # a library's module is no program's first frame
_THREAD = "_bootstrap_inner"
_ENTRIES = ("<module>", "_run_module_as_main", "_run_code", "_bootstrap", "_wrap", "run_job")
_CLEANUP = "_run_finalizers"  # multiprocessing prints what fails there, and goes on
_HYDRA = "Error executing job with overrides"  # it leaves the first frames out
_BODY = ("  ", "\t", "│", "╰")
_FINAL = re.compile(r"(?:\^C)?(?P<name>[A-Za-z_][\w.<>]*)(?:\(\w+\))?(?::(?: |$)|$)")
_LIKE_A_CLASS = re.compile(r"\.[A-Za-z_]\w+$|^[A-Z]\w*[a-z][A-Z]|Error$|Exception$")
_CHAIN = re.compile(r"During handling of the above exception|The above exception was the direct cause")
# How a DataLoader and TorchScript pass an exception on.
_PASSED_ON = re.compile("Original Traceback|Traceback of TorchScript")
_IGNORED = re.compile(r"Exception ignored|--- Logging error ---|Error in atexit|Error in sys\.excepthook")
_ASIDE = re.compile(
    r"Exception in (?:thread|callback)|exception was never retrieved|Unhandled exception in thread"
    r"|Exception (?:occurred|happened) during processing of request|Exception in ASGI application"
)
_REMOTE = re.compile(r"RayTaskError|\bray::\S+\(\) \(pid=")  # the task's own frames follow
_WARNED = re.compile(r"\bWARNING\b|(?<![\w-])W\d{3,4} \d|\[NeMo W ")


class Fate(Enum):
    """What a traceback says of its process."""

    IGNORED = auto()  # Python or a logger printed it as a warning
    ASIDE = auto()  # it ended only a thread
    UNCLEAR = auto()
    UNCAUGHT = auto()  # it reached the program's first frame
    FATAL = auto()  # PyTorch's hook for uncaught exceptions printed it


class Traceback(NamedTuple):
    lines: list[tuple[Statement, str]]  # each record and its message, from the header to the last final line
    finals: list[tuple[Statement, str]]  # one for each exception of a chain
    rest: list[tuple[Statement, str]]  # what its process printed next
    fate: Fate

    def text(self) -> list[str]:
        """The lines as Python wrote them."""
        lines = [message for _, message in self.lines]
        # PyTorch's label ends in a space, which stays where a line is indented.
        spare = any(line.startswith("   File ") for line in lines)
        return [line.removeprefix(" ") if spare else line for line in lines]


def _records(snapshot: Snapshot, file: File, first: int, last: int) -> Iterator[tuple[Statement, str, str]]:
    """Each record with its speaker and message. A label stands only before the first record of a line."""
    line, label = 0, ""
    for hit in read_lines(snapshot, file, max(first, 1), last, silent=True) if first <= last else ():
        speaker, message = hit.speaker, ends_of(hit.message)
        if hit.line != line:
            line, label = hit.line, speaker
        yield hit, speaker or label, message


def _header_speaker(speaker: str, message: str) -> str:
    """Who printed a header, which may be glued to a progress bar."""
    glued = _HOOK.search(message)
    return speaker + glued[0].strip() if glued else speaker


def _is_final(message: str, previous: str) -> bool:
    final = _FINAL.match(message.removeprefix(" "))
    return bool(final and (_LIKE_A_CLASS.search(final["name"]) or f"raise {final['name']}" in previous))


def _fate(header: str, before: str, lines: list[tuple[Statement, str]]) -> Fate:
    if _IGNORED.search(before) or _WARNED.search(header):
        return Fate.IGNORED
    if _HOOK.search(header):
        return Fate.FATAL
    # In a chain, the last traceback is the one that went furthest up.
    headers = (
        at for at, (_, text) in enumerate(lines) if "Traceback (" in text and not _PASSED_ON.search(text)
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


def traceback_from(snapshot: Snapshot, file: File, header: Statement, lines: range) -> Traceback | None:
    """The traceback that begins at a header, with the exceptions chained to it. None if it has no end."""
    records = _records(snapshot, file, header.line, header.line)
    speakers = (_header_speaker(who, text) for _, who, text in records if "Traceback (" in text)
    speaker, lead = next(speakers, ""), _lead(header.message)
    own = [(header, "Traceback (most recent call last):")]
    finals: list[tuple[Statement, str]] = []
    rest: list[tuple[Statement, str]] = []
    ended, strays, heard = False, 0, header.line
    for hit, who, message in _records(snapshot, file, header.line + 1, min(header.line + REACH, lines[-1])):
        if who != speaker or not message.strip():
            if hit.line - heard > PATIENCE:
                break
            continue
        heard = hit.line
        if led := lead.match(message):
            message = message[led.end() :]
        if ended and (_CHAIN.search(message) or _PASSED_ON.search(message)):
            own += [*rest, (hit, message)]
            ended, strays, rest = False, 0, []
        elif ended:
            if len(rest) == _MESSAGE or HEADER.search(message):
                break
            rest.append((hit, message))
        elif message.startswith(_BODY) or HEADER.search(message):
            own.append((hit, message))
        elif len(own) > 1 and _is_final(message, own[-1][1]):
            own.append((hit, message))
            finals.append((hit, message))
            ended = not _REMOTE.search(message)
        elif (strays := strays + 1) > _STRAYS:
            break
    if not finals:
        return None
    earlier = _records(snapshot, file, max(header.line - 3, lines[0]), header.line - 1)
    before = "".join([message for _, who, message in earlier if who == speaker][-1:])
    return Traceback(own, finals, rest, _fate(header.text, before, own))


def traceback_to(snapshot: Snapshot, file: File, final: Statement, lines: range) -> Traceback | None:
    """The traceback that a record is a final line of, if it is."""
    speaker, message = final.speaker, final.message
    if not RAISED.match(message.strip()):
        return None
    earlier = _records(snapshot, file, max(final.line - PATIENCE, lines[0]), final.line - 1)
    headers = [
        hit for hit, who, text in earlier if "Traceback (" in text and _header_speaker(who, text) == speaker
    ]
    found = traceback_from(snapshot, file, headers[-1], lines) if headers else None
    return found if found and any(hit.line == final.line for hit, _ in found.finals) else None
