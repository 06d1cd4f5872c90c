"""Loads the known messages from signatures.toml, and tells which of them a record is."""

import re
import tomllib
from collections.abc import Sequence
from enum import StrEnum
from importlib import resources
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.reports.prefixes import split_prefix
from logsearch.search.query import Query

ENDS = 600  # of a long record, this many characters at each end are looked at
_REMEMBERED = 50_000


class Role(StrEnum):
    """What a message proves. docs/reports.md has the table."""

    CAUSE = "cause"
    CRASH = "crash"
    VERDICT = "verdict"
    DIVERGED = "diverged"
    LINK = "link"
    TIMEOUT = "timeout"
    STALL = "stall"
    STOP = "stop"
    ECHO = "echo"
    EXIT = "exit"
    FINISH = "finish"
    RESULT = "result"


FINISHES = (Role.FINISH, Role.RESULT)
FATAL = (Role.CRASH, Role.VERDICT, Role.TIMEOUT, Role.STOP, Role.EXIT)


class Signature(NamedTuple):
    cause: str
    role: Role
    find: tuple[str, ...]
    match: re.Pattern[str]
    unless: re.Pattern[str] | None = None


TRACEBACK = Signature(
    "exception",
    Role.CAUSE,
    ("Traceback (most recent call last)",),
    re.compile(r"Traceback \(most recent call last\)"),
    re.compile("Exception Group Traceback"),  # its members have tracebacks of their own
)
EXCEPTION = Signature(
    "exception",
    Role.CAUSE,
    ("*Error:", "*Exception:"),
    re.compile(
        r"(?:^|[\]:|)-] ?)(?P<name>(?:[A-Za-z_]\w{0,60}\.){0,12}(?:[A-Z]\w{0,60}(?:Error|Exception)|Exception)):(?!:)"
    ),
)
# Times, pids and steps, which make each repeat of an error differ. Exit codes and Xids are shorter.
_COUNTER = re.compile(r"\d(?:[\d:.]{2,}\d)")
_ESCAPED_FINAL = re.compile(r"\\n([A-Za-z][\w.]*: [^\\]*)")
_SEVERE = re.compile(r"""(?i)(?:level|severity)\w*["']?[:=] ?["']?(?:error|critical|fatal)""")
_MILD = re.compile(r"\b(?:WARNING|DEBUG)\b|Warning:|(?<![\w-])[WI]\d{3,4} \d|: [WI] |\[NeMo W ")


def ends_of(text: str) -> str:
    """The text less the middle of a long record. Errors are glued to its start or to its end."""
    return text if len(text) <= 2 * ENDS else f"{text[:ENDS]} … {text[-ENDS:]}"


def _signature(entry: dict[str, Any]) -> Signature:
    if unknown := entry.keys() - Signature._fields:
        raise ValueError(f"unknown key {min(unknown)!r}")
    if entry.get("role", "cause") not in tuple(Role):
        raise ValueError(f"role {entry['role']!r} is none of {', '.join(Role)}")
    role, find = Role(entry.get("role", "cause")), entry["find"]
    find = [find] if isinstance(find, str) else find
    if not find or not all(isinstance(query, str) and query.strip() for query in find):
        raise ValueError("`find` must list queries")
    default = "|".join(map(_all_terms, find))
    unless = re.compile(entry["unless"]) if "unless" in entry else None
    cause = "" if role in FINISHES else str(entry["cause"])
    return Signature(cause, role, tuple(find), re.compile(entry.get("match", f"(?i){default}")), unless)


def _all_terms(query: str) -> str:
    """A regex for the records that hold each term of a query."""
    terms = (re.escape(term).replace(r"\*", r"\S*") for term in query.split())
    return "^" + "".join(f"(?=.*{term})" for term in terms)


def _user_signatures(path: str) -> list[Signature]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return [_signature(entry) for entry in tomllib.loads(file.read())["signature"]]
    except KeyError as error:
        raise LogsearchError(f"{path}: the key {error} is missing") from None
    except (ValueError, TypeError, AttributeError, re.error) as error:
        raise LogsearchError(f"{path}: not a file of signatures: {error}") from None
    except OSError as error:
        raise LogsearchError(f"{path}: {error.strerror}") from None


class Signatures:
    """The user's signatures, then the package's."""

    def __init__(self, paths: Sequence[str] = ()) -> None:
        data = tomllib.loads(resources.files(__package__).joinpath("signatures.toml").read_text("utf-8"))
        self._advice, self.recovery = re.compile(data["advice"]), re.compile(data["recovery"])
        self.launcher = re.compile(data["launcher"])
        self._all = [signature for path in paths for signature in _user_signatures(path)]
        self._all += map(_signature, data["signature"])
        self.query = Query(
            sorted({query for known in (*self._all, TRACEBACK, EXCEPTION) for query in known.find})
        )
        self._known: dict[str, Signature | None] = {}

    def _first(self, message: str) -> tuple[Signature, re.Match[str]] | None:
        for signature in (TRACEBACK, *self._all, EXCEPTION):
            found = signature.match.search(message)
            if found and not (signature.unless and signature.unless.search(message)):
                return signature, found
        return None

    def of_exception(self, message: str) -> Signature:
        """What the final line of a traceback is."""
        signature = (self._first(ends_of(message)) or [EXCEPTION])[0]
        return (
            EXCEPTION if signature.role in (*FINISHES, Role.DIVERGED) or signature is TRACEBACK else signature
        )

    def _classify(self, text: str) -> Signature | None:
        message = split_prefix(text)[1]
        if not (first := self._first(message)):
            return None
        signature, found = first
        if signature is TRACEBACK and message.startswith(
            r"\n", found.end() + 1
        ):  # all of it, in a JSON string
            finals = _ESCAPED_FINAL.findall(message) if _SEVERE.search(message) else []
            return self.of_exception(finals[-1]) if finals else None
        if signature.role in (*FINISHES, Role.STALL) or signature is TRACEBACK:
            return signature
        before = message[: found.start() + 1]
        if self._advice.search(before) and not EXCEPTION.match.match(message):
            return None
        if signature.role is not Role.DIVERGED and self.recovery.search(message):
            return None
        mild = signature.role not in (*FATAL, Role.DIVERGED) and _MILD.search(text[: -len(message)] + before)
        return None if mild else signature

    def classify(self, text: str) -> Signature | None:
        """What a record is, or None for one that only mentions a failure."""
        text = ends_of(text)
        key = _COUNTER.sub("0", text)
        if key not in self._known:
            if len(self._known) > _REMEMBERED:
                self._known.clear()
            self._known[key] = self._classify(text)
        return self._known[key]
