"""Tells what a statement shows of its launch, by the formats' messages and by Python's exceptions."""

import re
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import (
    FINISHES,
    LAST_WORDS,
    MARKERS,
    OUTCOMES,
    Message,
    Messages,
    Role,
    messages,
)
from logsearch.formats.remembering import literals, template_of
from logsearch.runs.events.progress import ProgressReader, is_table_row
from logsearch.runs.events.roles import HEAD, role_test
from logsearch.runs.events.tracebacks import HEADER, QUERIES, RAISED, escaped_finals
from logsearch.runs.statements import ByTemplate, Statement, ends_of
from logsearch.tables.arrow_columns import Column

_WORDS = 300  # characters of a statement, in which the meaning of a log's last words is sought

FATAL = (Role.CRASH, Role.VERDICT, Role.TIMEOUT, Role.STOP, Role.EXIT)
REPEATED_MARKERS = (Role.LAUNCH, Role.COMMAND, Role.START, Role.BENCHMARK, Role.HINT)
"""Those that every rank or node may print."""


class Signature(NamedTuple):
    """What the messages of one error have in common, whichever tool words it."""

    cause: str
    role: Role
    precedence: tuple[int, ...]


class MarkerKind(NamedTuple):
    """What a statement says of where a launch begins."""

    text: str  # but for its digits, where they make no difference
    message: int  # its place in `Classifier.markers`
    role: Role
    detail: str | None  # markers of one message are unrelated where this differs


class Meaning(NamedTuple):
    signature: Signature | None
    exception: str  # its class, if the signature is EXCEPTION
    marker: MarkerKind | None


TRACEBACK, EXCEPTION = Signature("exception", Role.CAUSE, (-1,)), Signature("exception", Role.CAUSE, (2,))
NAN_CELL = Signature("divergence", Role.DIVERGED, (3,))
"""A row of a table with a value that is not finite. Only its header can tell whether that is a loss."""

_GROUP = "Exception Group Traceback"  # its members have tracebacks of their own
# Times, pids and steps, which make each repeat of an error differ. Exit codes and Xids are shorter.
_COUNTER = re.compile(r"\d(?:[\d:.]{2,}\d)")
_BAR_END = re.compile(r"\d/\d+ \[[\d:]+<[^]]*\]")
_NOT_FINITE = re.compile(r"(?i)\b(?:nan|inf)\b")
_SEVERE = re.compile(r"""(?i)(?:level|severity)\w*["']?[:=] ?["']?(?:error|critical|fatal)""")
_MILD = re.compile(r"\b(?:WARNING|DEBUG)\b|Warning:|(?<![\w-])[WI]\d{3,4} \d|: [WI] |\[NeMo W ")


def exception_class(text: str) -> str:
    return named["name"] if (named := RAISED.search(text)) else ""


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


class Classifier:
    """Reads statements by what some formats say. `classifier_for` keeps one for each set of formats."""

    def __init__(self, files: tuple[FormatFile, ...]) -> None:
        self.files, self.progress = files, ProgressReader(files)
        self._outcomes, self._markers = messages(files, *OUTCOMES), messages(files, *MARKERS)
        self._advice, self._recovery = messages(files, Role.ADVICE), messages(files, Role.RECOVERY)
        self._last_words = messages(files, *LAST_WORDS)
        self._naming_counters = _naming_counters(self._outcomes)
        self.markers = list(self._markers.all)
        self.queries = (*self._outcomes.queries, *self._markers.queries, *QUERIES, "nan", "inf")
        """Every statement that has a `meaning` matches one of these."""
        self.meaning = ByTemplate(self._meaning, self._digits_matter)
        self.marker_queries, self.marking = (
            tuple(self._markers.queries),
            ByTemplate(self._marking, self._marker_varies),
        )
        """Like `queries` and `meaning`, for the markers alone."""
        self.last_roles = ByTemplate(self._last_roles, self._last_roles_vary)
        """What a statement shows as one of a launch's last words."""
        self.is_epilogue = role_test(files, Role.EPILOGUE, head=_WORDS)
        self._tests = cache(partial(role_test, files))

    def has(self, role: Role, said: Statement) -> bool:
        return self._tests(role)(said)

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
            finals = escaped_finals(message) if _SEVERE.search(message) else []
            return self.of_exception(finals[-1]) if finals else None
        if signature.role in (*FINISHES, Role.STALL) or signature is TRACEBACK:
            return signature
        before = message[: found.start() + 1]
        if self._advice.matching(before) and not RAISED.match(message):
            return None
        if signature.role not in (Role.DIVERGED, Role.CLUE) and self._recovery.matching(message):
            return None
        mild = signature.role not in (*FATAL, Role.DIVERGED, Role.CLUE) and _MILD.search(
            text[: -len(message)] + before
        )
        return None if mild else signature

    def _marker(self, said: Statement) -> MarkerKind | None:
        """A user's format goes before the package's, and then the earlier of MARKERS."""
        if not (matched := self._markers.matching(text := said.own[:HEAD])):
            return None
        known, found = min(
            matched,
            key=lambda each: (each[0].entry.file.built_in, MARKERS.index(each[0].role_among(MARKERS))),
        )
        return MarkerKind(
            text, self.markers.index(known), known.role_among(MARKERS), found.groupdict().get("detail")
        )

    def _meaning(self, said: Statement) -> Meaning | None:
        signature, marker = self.of_message(ends_of(said.own), ends_of(said.message)), self._marker(said)
        if not signature and is_table_row(said) and _NOT_FINITE.search(said.own):
            signature = NAN_CELL
        exception = exception_class(ends_of(said.text)) if signature is EXCEPTION else ""
        return Meaning(signature, exception, marker) if signature or marker else None

    def _marking(self, said: Statement) -> Meaning | None:
        return Meaning(None, "", marker) if (marker := self._marker(said)) else None

    def _marker_varies(self, said: Statement) -> bool:
        if not self._markers.may_match(text := said.own[:HEAD]):
            return False
        marker = self._marker(said)
        return bool(
            marker and (marker.role not in REPEATED_MARKERS or marker.detail)
        ) or self._markers.varies(text)

    def _digits_matter(self, said: Statement) -> bool:
        own, message = ends_of(said.own), ends_of(said.message)
        return (
            self._outcomes.varies(own, message)
            or not (self._advice.blind and self._recovery.blind)
            or any(map(str.isdigit, exception_class(own)))
            or self._marker_varies(said)
        )

    def telling_digits(self, said: Statement) -> Column | None:
        """The places in its own text of the digits that may change its meaning. None if any of them may."""
        template = template_of(said.own.lower())
        named = (
            parts
            for part in filter(template.__contains__, self._naming_counters)
            for parts in self._naming_counters[part]
        )
        if self._marker_varies(said) or any(all(map(template.__contains__, parts)) for parts in named):
            return None
        own = said.stretch.whole.statements.own(said.row).decode("latin-1")
        left = _COUNTER.sub(lambda found: " " * len(found[0]), own)
        return np.array([place for place, char in enumerate(left) if "0" <= char <= "9"], np.intp)

    def _last_roles(self, said: Statement) -> frozenset[Role]:
        """A logger's level counts, and so does the text less it."""
        own = said.own[:_WORDS]
        roles = {role for known, _ in self._last_words.matching(own) for role in known.roles}
        if said.logged:
            bare = self._last_words.matching(own, said.body[:_WORDS])
            roles |= {role for known, _ in bare for role in known.roles} - {Role.PARTING, Role.COMPLAINT}
        return frozenset(roles)

    def _last_roles_vary(self, said: Statement) -> bool:
        own = said.own[:_WORDS]
        return self._last_words.varies(own) or (
            said.logged and self._last_words.varies(own, said.body[:_WORDS])
        )

    def of_parting(self, said: Statement) -> Signature:
        known = messages(self.files, Role.PARTING).matching(said.own[:_WORDS])[0][0]
        return Signature(known.cause, Role.CAUSE, known.precedence)

    def wait_in(self, said: Statement) -> dict[str, str]:
        """What it says of who waits, where, and for whom."""
        return messages(self.files, Role.WAIT).groups_in(said.text)

    def notice_in(self, message: str) -> str:
        """A message less the progress bar, or the other process's unfinished line, that it is glued to."""
        if not (first := self._first(message, message)):
            return message
        before, notices = message[: first[1].start()], messages(self.files, Role.NOTICE).matching(message)
        starts = [found.start() for _, found in notices if found.start() <= len(before)]
        bars = [found.end() for found in _BAR_END.finditer(message, 0, len(before) + 2)]
        return message[max(starts + bars, default=0) :]

    def culprits_in(self, said: Statement) -> list[dict[str, str | None]]:
        """The groups, such as `rank` and `host`, of the messages that it is."""
        return [
            found.groupdict()
            for _, found in messages(self.files, *OUTCOMES, Role.CULPRIT).matching(said.text)
        ]


classifier_for = lru_cache(4)(Classifier)
