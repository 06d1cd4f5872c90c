"""`[[message]]` entries: the records that a format knows, and what each shows.

`docs/adding-formats.md` has the roles."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from functools import cached_property, lru_cache

from logsearch.formats.files import Entry, FormatFile, entries
from logsearch.formats.remembering import for_any_digits, is_blind, remember, template_of


class Role(StrEnum):
    # How a launch turned out.
    CAUSE = auto()
    CRASH = auto()
    VERDICT = auto()
    DIVERGED = auto()
    LINK = auto()
    CLUE = auto()
    TIMEOUT = auto()
    STALL = auto()
    STOP = auto()
    ECHO = auto()
    EXIT = auto()
    FINISH = auto()
    SUCCESS = auto()
    RESULT = auto()
    # Where one begins.
    BENCHMARK = auto()
    LAUNCH = auto()
    START = auto()
    HINT = auto()
    RESTART = auto()
    WORKER_DIED = auto()
    REQUEUE = auto()
    DEATH = auto()
    JOB = auto()
    COMMAND = auto()
    # What it was given.
    SETTING = auto()
    PLACEMENT = auto()
    ADDRESS = auto()
    RESUME = auto()
    KILLING = auto()
    NODE_FAULT = auto()
    WORLD_SIZE = auto()
    # These are never searched for, but asked of records that are read anyway.
    ADVICE = auto()
    RECOVERY = auto()
    ABORT = auto()
    CULPRIT = auto()
    WAIT = auto()
    NOTICE = auto()
    SAVING = auto()
    EVALUATING = auto()
    WORK = auto()
    PROGRESS = auto()
    HYPERPARAMETER = auto()
    ENDED = auto()
    GAVE_UP = auto()
    BLAMELESS = auto()
    SHUTDOWN = auto()
    TIDYING = auto()
    ACCOUNTING = auto()
    PLANNED = auto()
    EPILOGUE = auto()
    # These are asked only of a launch's last words.
    PARTING = auto()
    COMPLAINT = auto()
    CLOSING = auto()
    SUMMARY = auto()
    SIGNOFF = auto()
    OPENING = auto()
    NOISE = auto()


def _span(first: Role, last: Role) -> tuple[Role, ...]:
    roles = tuple(Role)
    return roles[roles.index(first) : roles.index(last) + 1]


FAILURES, FINISHES = _span(Role.CAUSE, Role.EXIT), _span(Role.FINISH, Role.RESULT)
OUTCOMES, MARKERS = FAILURES + FINISHES, _span(Role.BENCHMARK, Role.COMMAND)
LAST_WORDS = _span(Role.PARTING, Role.NOISE)
_CAUSED = (*FAILURES, Role.PARTING, Role.NODE_FAULT)
_SEARCHED = _span(Role.CAUSE, Role.WORLD_SIZE)
_KEYS = {
    "role": (str, list),
    "cause": str,
    "find": (str, list),
    "match": str,
    "unless": str,
    "key": str,
    "order": int,
}
_LAST = 1000  # the order of an entry that gives none
_FEW_QUERIES = 8
_ANYTHING = re.compile("")
_ROLE_LINE = re.compile(rb"\nrole = (.*)")


@lru_cache(4096)
def _term(term: str) -> re.Pattern[str]:
    """A term of a query as a regex for text in lower case, by the rules of search. A literal first is found fastest."""
    parts = list(map(re.escape, filter(None, term.split("*"))))
    if re.match("[0-9a-z]", term):
        parts[0] += f"(?<![0-9a-z]{parts[0]})"
    return re.compile(r"\S*".join(parts) + ("(?![0-9a-z])" if re.match("[0-9a-z]", term[-1]) else ""))


class _Query:
    def __init__(self, query: str) -> None:
        self._terms = query.lower().split()
        self.parts = sorted(query.lower().replace("*", " ").split(), key=len, reverse=True) or [""]
        self.blind = not re.search("[0-9]", query)

    def finds(self, lowered: str) -> bool:
        return all(map(lowered.__contains__, self.parts)) and all(
            _term(term).search(lowered) for term in self._terms
        )


class Message:
    """One entry. Its regexes are compiled when a record first gets past `find`.

    Its `place` is its file's among the formats, and then its own in that file.
    """

    def __init__(self, entry: Entry, place: tuple[int, int]) -> None:
        entry.check({}, _KEYS)
        self.entry, self.format, self.find, self.place = entry, entry.file.name, entry.texts("find"), place
        names = entry.texts("role") or [Role.CAUSE]
        if unknown := [name for name in names if name not in Role._value2member_map_]:
            raise entry.mistake(f"role {unknown[0]!r} is none of {', '.join(Role)}", "role")
        self.roles = tuple(map(Role, names))
        self.cause: str = "" if set(self.roles).isdisjoint(_CAUSED) else entry.values.get("cause", "")
        self.key: str = entry.values.get("key", "")
        order = entry.values.get("order", _LAST)
        self.precedence: tuple[int, ...] = (1, order) if entry.file.built_in else (0, order, *place)
        if not entry.file.built_in:
            self.check()

    def _regex(self, key: str) -> re.Pattern[str]:
        try:
            return re.compile(self.entry.values[key]) if key in self.entry.values else _ANYTHING
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            raise self.entry.mistake(f"`{key}` is not a regex: {error}", key) from None

    @cached_property
    def match(self) -> re.Pattern[str]:
        return self._regex("match")

    @cached_property
    def unless(self) -> re.Pattern[str] | None:
        return self._regex("unless") if "unless" in self.entry.values else None

    @cached_property
    def blind(self) -> bool:
        """Whether its regexes take all the records of a template alike."""
        return all(is_blind(self.entry.values.get(key, "")) for key in ("match", "unless"))

    def found_in(self, message: str) -> re.Match[str] | None:
        found = self.match.search(message)
        return None if found and self.unless and self.unless.search(message) else found

    @cached_property
    def _for_any_digits(self) -> re.Pattern[str]:
        return for_any_digits(self.entry.values.get("match", ""))

    def may_be_in(self, message: str) -> bool:
        """False only if it is found in no message that differs from this one in its digits alone."""
        return bool(self.found_in(message) if self.blind else self._for_any_digits.search(message))

    def role_among(self, roles: Sequence[Role]) -> Role:
        return next(role for role in self.roles if role in roles)

    def check(self) -> None:
        entry, roles, groups = self.entry, set(self.roles), self.match.groupindex
        self._regex("unless")
        if not self.find and (roles.intersection(_SEARCHED) or "match" not in entry.values):
            raise entry.mistake(f"[[{entry.kind}]] needs `find`")
        if not all(query.replace("*", "").strip() for query in self.find):
            raise entry.mistake("each query of `find` needs some text to look for", "find")
        if roles.intersection(_CAUSED) and not self.cause:
            raise entry.mistake(f"the role {self.role_among(_CAUSED)} needs a `cause`")
        for kind in OUTCOMES, MARKERS:
            if len(rivals := sorted(roles.intersection(kind))) > 1:
                raise entry.mistake(f"a message cannot be both {rivals[0]} and {rivals[1]}", "role")
        needs = {
            Role.SETTING: ["value"] if self.key else ["key", "value"],
            Role.WORLD_SIZE: ["size"],
            Role.JOB: ["detail"],
        }
        for role in self.roles:
            if missing := [name for name in needs.get(role, ()) if name not in groups]:
                raise entry.mistake(
                    f"the role {role} needs a group (?P<{missing[0]}>...) in `match`", "match"
                )


Matched = tuple[Message, re.Match[str]]


class _QueryIndex:
    """Finds the queries all of whose parts are in a text, but for their digits, in one scan of it."""

    def __init__(self, queries: list[tuple[Message, _Query]]) -> None:
        import re2

        options = re2.Options()
        options.literal, options.encoding, options.max_mem = True, re2.Options.Encoding.LATIN1, 64 << 20
        self._parts, numbers = re2.Set.SearchSet(options), dict[bytes, int]()
        self._by_longest: dict[int, list[tuple[set[int], Message, _Query]]] = defaultdict(list)
        for known, query in queries:
            own = [numbers.setdefault(template_of(part), len(numbers)) for part in query.parts]
            self._by_longest[own[0]].append((set(own), known, query))
        for part in numbers:
            self._parts.Add(part)
        self._parts.Compile()

    def within(self, lowered: str) -> list[tuple[Message, _Query]]:
        found = set(self._parts.Match(template_of(lowered)) or ())
        return [
            (known, query)
            for longest in self._by_longest.keys() & found
            for parts, known, query in self._by_longest[longest]
            if parts <= found
        ]


class _QueryList:
    """Does what a `_QueryIndex` does by trying each query, which for a few is quicker."""

    def __init__(self, queries: list[tuple[Message, _Query]]) -> None:
        self._queries = [(list(map(template_of, query.parts)), known, query) for known, query in queries]

    def within(self, lowered: str) -> list[tuple[Message, _Query]]:
        has = template_of(lowered).__contains__
        return [(known, query) for parts, known, query in self._queries if all(map(has, parts))]


class Messages:
    """Tells which of some messages a record is. `text` is the record, and `message` what follows its prefixes."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.all = messages
        self.queries = sorted({query for message in messages for query in message.find})
        self._possible: dict[bytes, dict[Message, list[_Query]]] = {}

    @cached_property
    def _queries(self) -> list[tuple[Message, _Query]]:
        return [(message, _Query(query)) for message in self.all for query in message.find or [""]]

    @cached_property
    def _index(self) -> _QueryIndex | _QueryList:
        return (_QueryList if len(self._queries) <= _FEW_QUERIES else _QueryIndex)(self._queries)

    def _possible_for(self, text: str, message: str) -> dict[Message, list[_Query]]:
        """Those that some record of its template may be. Each has the queries that digits decide, if it needs any."""
        template = template_of(text if message is text else f"{text}\n{message}")
        if (possible := self._possible.get(template)) is not None:
            return possible
        lowered, possible = text.lower(), {}
        for known, query in self._index.within(lowered):
            if not query.blind and possible.get(known) != []:
                possible.setdefault(known, []).append(query)
            elif query.finds(lowered):
                possible[known] = []
        if possible:
            possible = {known: own for known, own in possible.items() if known.may_be_in(message)}
        return remember(self._possible, template, possible)

    def matching(self, text: str, message: str | None = None) -> list[Matched]:
        """By precedence, and then from left to right."""
        message, matched = text if message is None else message, []
        for known, queries in self._possible_for(text, message).items():
            if not queries or any(query.finds(text.lower()) for query in queries):
                if found := known.found_in(message):
                    matched.append((known, found))
        if len(matched) > 1:
            matched.sort(key=lambda each: (each[0].precedence, each[1].start(), each[0].place))
        return matched

    def may_match(self, text: str) -> bool:
        """False only if no record that differs from this one in its digits alone is any of them."""
        return bool(self._possible_for(text, text))

    def varies(self, text: str, message: str | None = None) -> bool:
        """Whether a record that differs from this one in its digits alone may match otherwise."""
        return any(
            queries or not known.blind
            for known, queries in self._possible_for(text, text if message is None else message).items()
        )

    @cached_property
    def blind(self) -> bool:
        """Whether none of them can tell one digit from another."""
        return all(known.blind and query.blind for known, query in self._queries)

    def groups_in(self, text: str) -> dict[str, str]:
        """The groups of all the matches. Of two with one name, the first match's counts."""
        found = (found.groupdict() for _, found in reversed(self.matching(text)))
        return {name: value for groups in found for name, value in groups.items() if value}

    def groups(self, name: str, text: str) -> Iterator[str]:
        """What each match gives for a group."""
        return filter(None, (found.groupdict().get(name) for _, found in self.matching(text)))


@lru_cache(512)
def _read(file: FormatFile, position: int) -> list[Message]:
    return [Message(entry, (position, entry.number)) for entry in entries([file], "message")]


@lru_cache(256)
def _possible_roles(file: FormatFile) -> set[str]:
    """At least those of its messages, without parsing it. The package's files write each `role = "…"` on one line."""
    if not file.built_in:
        return set(Role)
    return {Role.CAUSE, *b" ".join(_ROLE_LINE.findall(file.data)).decode().split('"')}


@lru_cache(128)
def messages(files: tuple[FormatFile, ...], *roles: Role) -> Messages:
    """Those that have any of the roles, or with none given, all."""
    wanted, in_order = set(roles or Role), enumerate(sorted(files, key=lambda file: file.built_in))
    read = (each for at, file in in_order if wanted & _possible_roles(file) for each in _read(file, at))
    return Messages([each for each in read if not wanted.isdisjoint(each.roles)])
