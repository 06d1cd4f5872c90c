"""Tells what a record proves of a launch's outcome, by the formats' messages and by Python's exceptions."""

import re
from typing import NamedTuple

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import FINISHES, LAST_WORDS, OUTCOMES, Message, Messages, Role, messages
from logsearch.formats.remembering import literals, template_of
from logsearch.runs.statements import Statement

ENDS = 600  # of a long record, this many characters at each end are looked at
_WORDS = 300  # and of a last word, this many at its start
_REMEMBERED = 50_000


FATAL = (Role.CRASH, Role.VERDICT, Role.TIMEOUT, Role.STOP, Role.EXIT)


class Signature(NamedTuple):
    """What the messages of one error have in common, whichever tool words it."""

    cause: str
    role: Role
    precedence: tuple[int, ...]


TRACEBACK, EXCEPTION = Signature("exception", Role.CAUSE, (-1,)), Signature("exception", Role.CAUSE, (2,))
HEADER = re.compile(r"Traceback \(most recent call last\)")
RAISED = re.compile(
    r"(?:^|[\]:|)-] ?)(?P<name>(?:[A-Za-z_]\w{0,60}\.){0,12}(?:[A-Z]\w{0,60}(?:Error|Exception)|Exception)):(?!:)"
)
_PYTHON = ("Traceback (most recent call last)", "*Error:", "*Exception:")
_GROUP = "Exception Group Traceback"  # its members have tracebacks of their own
# Times, pids and steps, which make each repeat of an error differ. Exit codes and Xids are shorter.
_COUNTER = re.compile(r"\d(?:[\d:.]{2,}\d)")
_ESCAPED_FINAL = re.compile(r"\\n([A-Za-z][\w.]*: [^\\]*)")
_SEVERE = re.compile(r"""(?i)(?:level|severity)\w*["']?[:=] ?["']?(?:error|critical|fatal)""")
_MILD = re.compile(r"\b(?:WARNING|DEBUG)\b|Warning:|(?<![\w-])[WI]\d{3,4} \d|: [WI] |\[NeMo W ")


def ends_of(text: str) -> str:
    """The text less the middle of a long record. Errors are glued to its start or to its end."""
    return text if len(text) <= 2 * ENDS else f"{text[:ENDS]} … {text[-ENDS:]}"


def shortened(statement: Statement) -> Statement:
    if len(statement.text) <= 2 * ENDS:
        return statement
    text, own, message, body = map(
        ends_of, (statement.text, statement.own, statement.message, statement.body)
    )
    return statement._replace(text=text, own=own, message=message, body=body)


def signature_of(known: Message) -> Signature:
    return Signature(known.cause, known.role_among(OUTCOMES), known.precedence)


def _naming_counters(known: Messages) -> dict[bytes, list[list[bytes]]]:
    """For each query of the messages that name such a number, the templates of its parts, by the longest."""

    def names_one(each: Message) -> bool:
        regexes = (each.entry.values.get(key, "").replace(r"\.", ".") for key in ("match", "unless"))
        return bool(_COUNTER.search(" ".join([*each.find, *map(literals, regexes)])))

    found: dict[bytes, list[list[bytes]]] = {}
    for query in (query for each in filter(names_one, known.all) for query in each.find):
        parts = template_of(query.lower().replace("*", " ")).split()
        found.setdefault(max(parts, key=len), []).append(parts)
    return found


class Signatures:
    def __init__(self, files: tuple[FormatFile, ...]) -> None:
        self._outcomes, self._advice = messages(files, *OUTCOMES), messages(files, Role.ADVICE)
        self.recovery, self.aborts = messages(files, Role.RECOVERY), messages(files, Role.ABORT)
        self.culprits = messages(files, *OUTCOMES, Role.CULPRIT)
        self.files, self._waits = files, messages(files, Role.WAIT)
        self._naming_counters = _naming_counters(self._outcomes)
        self._known: dict[str, Signature | None] = {}
        self._last_roles: dict[str, frozenset[Role]] = {}
        self._epilogues, self._last_words = messages(files, Role.EPILOGUE), messages(files, *LAST_WORDS)

    @property
    def queries(self) -> list[str]:
        return [*self._outcomes.queries, *_PYTHON]

    def _first(self, text: str, message: str) -> tuple[Signature, re.Match[str]] | None:
        if (found := HEADER.search(message)) and _GROUP not in message:
            return TRACEBACK, found
        for known, found in self._outcomes.matching(text, message):
            return signature_of(known), found
        return (EXCEPTION, found) if (found := RAISED.search(message)) else None

    def of_exception(self, message: str) -> Signature:
        """What the final line of a traceback is."""
        signature = (self._first(ends_of(message), ends_of(message)) or [EXCEPTION])[0]
        return (
            EXCEPTION if signature.role in (*FINISHES, Role.DIVERGED) or signature is TRACEBACK else signature
        )

    def of_message(self, text: str, message: str) -> Signature | None:
        """Takes a record, and what follows its prefixes."""
        if not (first := self._first(text, message)):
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
        if self._advice.matching(before) and not RAISED.match(message):
            return None
        if signature.role not in (Role.DIVERGED, Role.CLUE) and self.recovery.matching(message):
            return None
        mild = signature.role not in (*FATAL, Role.DIVERGED, Role.CLUE) and _MILD.search(
            text[: -len(message)] + before
        )
        return None if mild else signature

    def without_counters(self, own: str) -> str:
        """With NULs for the digits that make no difference to what it is."""
        template = template_of(own.lower())
        for part in filter(template.__contains__, self._naming_counters):
            if any(all(map(template.__contains__, parts)) for parts in self._naming_counters[part]):
                return own
        return _COUNTER.sub(lambda found: "\0" * len(found[0]), own)

    def classify(self, statement: Statement) -> Signature | None:
        """What it is, or None if it only mentions a failure."""
        own = ends_of(statement.own)
        key = self.without_counters(own)
        if key not in self._known:
            if len(self._known) > _REMEMBERED:
                self._known.clear()
            self._known[key] = self.of_message(own, ends_of(statement.message))
        return self._known[key]

    def has(self, role: Role, statement: Statement) -> bool:
        return bool(messages(self.files, role).matching(statement.own, statement.message))

    def wait_in(self, statement: Statement) -> dict[str, str]:
        """What it says of who waits, where, and for whom."""
        found = (found.groupdict() for _, found in reversed(self._waits.matching(statement.text)))
        return {name: value for groups in found for name, value in groups.items() if value}

    def is_epilogue(self, statement: Statement) -> bool:
        return bool(self._epilogues.matching(statement.own[:_WORDS]))

    def last_roles(self, statement: Statement) -> frozenset[Role]:
        """What it shows as one of a launch's last words. A logger's level counts, and so does the text less it."""
        own = statement.own[:_WORDS]
        key = _COUNTER.sub("0.0", own)
        if key not in self._last_roles:
            if len(self._last_roles) > _REMEMBERED:
                self._last_roles.clear()
            roles = {role for known, _ in self._last_words.matching(own) for role in known.roles}
            if statement.logged:
                bare = self._last_words.matching(own, statement.body[:_WORDS])
                roles |= {role for known, _ in bare for role in known.roles} - {Role.PARTING, Role.COMPLAINT}
            self._last_roles[key] = frozenset(roles)
        return self._last_roles[key]

    def of_parting(self, statement: Statement) -> Signature:
        known = messages(self.files, Role.PARTING).matching(statement.own[:_WORDS])[0][0]
        return Signature(known.cause, Role.CAUSE, known.precedence)
