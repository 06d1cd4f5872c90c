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
COLOUR = re.compile(r"(\\u[0-9]{3}b|#[0-9]{3})\[[0-9;]{0,32}m\Z", re.IGNORECASE | re.ASCII)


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
        if not (term[0] in WORD and start > 0 and text[start - 1] in WORD) or COLOUR.search(text[:start]):
            for end in _ends(parts, text, start):
                if not (term[-1] in WORD and end < len(text) and text[end] in WORD):
                    return True
        start = text.find(parts[0], start + 1)
    return False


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
