"""Search as the manual words it, written to be obviously right. It shares no code with the product."""

import re
import string
from typing import NamedTuple

WORD = frozenset(string.ascii_letters + string.digits)
SPACE = " \t\n\r\v\f"
ESCAPES = re.compile(
    rb"""\x1b \[ [\x30-\x3f]* [\x20-\x2f]* [\x40-\x7e]     # a control sequence, such as a colour
       | \x1b \] [^\x07\x1b]* (?: \x07 | \x1b\\ )          # a window title or a link
       | \x1b (?! [\[\]] ) [\x20-\x2f]* [\x30-\x7e]        # any other""",
    re.VERBOSE,
)
SPELLED_ESCAPE = re.compile(
    r"((\\u[0-9]{3}b|\#[0-9]{3})\[[0-9;]{0,32}m | \\[nrtbf] | \\u[0-9a-f]{4}) \Z",
    re.IGNORECASE | re.ASCII | re.VERBOSE,
)


class Record(NamedTuple):
    line: int
    data: bytes

    @property
    def text(self):
        return self.data.decode(errors="replace")


def records(content):
    """The records that are not blank."""
    return [
        Record(number, visible)
        for number, line in enumerate(content.split(b"\n"), 1)
        for record in line.split(b"\r")
        if (visible := ESCAPES.sub(b"", record)).strip()
    ]


def _folded_character(character):
    lower = character.upper().lower()
    return lower if len(lower) == 1 and lower.isascii() == character.isascii() else character


def folded(text):
    return text.lower() if text.isascii() else "".join(map(_folded_character, text))


def _ends(parts, text, position):
    """Every place at which the parts can end, if the first starts here and no space lies between them."""
    if not text.startswith(parts[0], position):
        return
    position += len(parts[0])
    if len(parts) == 1:
        yield position
        return
    while True:
        yield from _ends(parts[1:], text, position)
        if position == len(text) or text[position] in SPACE:
            return
        position += 1


def holds_term(term, text):
    parts = re.split(r"\*+", term)
    if not all(part in text for part in parts):
        return False
    start = text.find(parts[0])
    while start >= 0:
        if not (term[0] in WORD and start > 0 and text[start - 1] in WORD) or SPELLED_ESCAPE.search(
            text[:start]
        ):
            for end in _ends(parts, text, start):
                if not (term[-1] in WORD and end < len(text) and text[end] in WORD):
                    return True
        start = text.find(parts[0], start + 1)
    return False


def holds_phrase(terms, text):
    """Some neighbouring runs of non-space: the first ends in its term, the last starts with its, and the others are."""

    def spans(term, run):
        parts = re.split(r"\*+", term)
        return {(start, end) for start in range(len(run)) for end in _ends(parts, run, start)}

    def opens(term, run):
        starts = (start for start, end in spans(term, run) if end == len(run))
        inside = lambda at: at > 0 and run[at - 1] in WORD and not SPELLED_ESCAPE.search(run[:at])  # noqa: E731
        return any(term[0] not in WORD or not inside(start) for start in starts)

    def closes(term, run):
        ends = (end for start, end in spans(term, run) if start == 0)
        return any(term[-1] not in WORD or run[end : end + 1] not in WORD for end in ends)

    runs = [run for run in re.split(f"[{SPACE}]", text) if run]
    return any(
        opens(terms[0], own[0])
        and closes(terms[-1], own[-1])
        and all((0, len(run)) in spans(term, run) for term, run in zip(terms[1:-1], own[1:-1], strict=True))
        for own in (runs[at : at + len(terms)] for at in range(len(runs) - len(terms) + 1))
    )


def satisfies(tree, record, match_case=False):
    """A query with operators, given as a term or a phrase, or as an operator and its operands."""
    if not isinstance(tree, str):
        found = [satisfies(each, record, match_case) for each in tree[1:]]
        return {"AND": all(found), "OR": any(found), "NOT": not found[0]}[tree[0]]
    text = record.data.decode(errors="replace" if "\ufffd" in tree else "surrogateescape")
    terms = [term for term in re.split(f"[{SPACE}]", tree if match_case else folded(tree)) if term]
    if len(terms) == 1:
        return matches(tree, record, match_case=match_case)
    return holds_phrase(terms, text if match_case else folded(text))


def matches(query, record, *, fixed=False, regex=False, match_case=False):
    """U+FFFD in a query stands for what is printed as U+FFFD."""
    errors = "replace" if "\ufffd" in query else "surrogateescape"
    text = record.data.decode(errors=errors)
    if regex:
        return bool(re.search(query, text, 0 if match_case else re.IGNORECASE))
    query = ESCAPES.sub(b"", query.encode(errors="surrogateescape")).decode(errors=errors)
    if not match_case:
        query, text = folded(query), folded(text)
    if fixed:
        return query in text
    return all(holds_term(term, text) for term in re.split(f"[{SPACE}]", query) if term)


def search(files, queries, *, exclude=(), limit=None, before=0, after=0, **mode):
    """(name, line, text, is context) for {name: records}."""
    rows = []
    for name, all_records in sorted(files.items()):
        hits = [
            n
            for n, record in enumerate(all_records)
            if any(matches(query, record, **mode) for query in queries)
            and not any(matches(query, record, **mode) for query in exclude)
        ]
        hits = set(hits[:limit])
        limit = None if limit is None else limit - len(hits)
        shown = {
            n for hit in hits for n in range(max(hit - before, 0), min(hit + after + 1, len(all_records)))
        }
        rows += [(name, all_records[n].line, all_records[n].text, n not in hits) for n in sorted(shown)]
    return rows


def with_other_digits(record, draw):
    """Another record of the same template. Few and extreme digits make for zeros, overflows and impossible dates."""
    digits, share = draw.choice([b"0123456789", b"0", b"01", b"09", b"0129"]), draw.choice([0.05, 0.3, 1])
    return re.sub(
        rb"[0-9]", lambda old: bytes([draw.choice(digits)]) if draw.random() < share else old[0], record
    )
