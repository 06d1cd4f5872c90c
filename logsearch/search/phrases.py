"""A phrase of a query with operators: its terms in order, parted only by white space."""

import re
from collections.abc import Iterator

from logsearch.search.matchers import (
    REPLACEMENT,
    Matcher,
    Terms,
    as_printed,
    as_text,
    in_word,
    spellings,
    visible,
    widened,
)


def _pattern(term: bytes, folds: bool, last: bool) -> bytes:
    """Each middle part is taken at its earliest place and for good, so that stars never multiply the work."""
    *parts, final = (
        b"".join(b"(?:%s)" % b"|".join(map(re.escape, spellings(each, folds))) for each in as_text(part))
        for part in re.split(rb"\*+", term)
    )
    if not parts:
        return final
    middle = b"".join(rb"(?>\S*?%s)" % part for part in parts[1:])
    return rb"(?=\S)" + parts[0] + middle + (rb"\S*?" if last else rb"\S*") + final


class Phrase(Matcher):
    """The kernels find the records that have all of its terms, and Python checks their order."""

    exact = False

    def __init__(self, text: str, folds: bool) -> None:
        self._folds, self._printed, terms = folds, REPLACEMENT in text, Terms(text, folds, fixed=False)
        self.need, self.condition, self.blind = terms.need, terms.condition, terms.blind
        data = as_printed(visible(text)) if self._printed else visible(text)
        *others, last = (data.lower() if folds else data).split()
        self._text, others[0] = b" ".join([*others, last]), others[0].lstrip(b"*")
        patterns = [_pattern(term, folds, False) or rb"\S" for term in others]
        source = rb"\s++".join([*patterns, _pattern(last, folds, True)])
        self._pattern = re.compile(source + b"(?![0-9A-Za-z])" * last[-1:].isalnum())

    def _find(self, record: bytes, position: int = 0) -> tuple[int, int] | None:
        while found := self._pattern.search(record, position):
            if not (self._text[:1].isalnum() and in_word(record, found.start())):
                return found.span()
            position = found.start() + 1
        return None

    def keep(self, records: list[bytes], slots: list[int]) -> list[int]:
        texts = (as_printed(records[slot]) if self._printed else records[slot] for slot in slots)
        return [
            slot
            for slot, text in zip(slots, texts, strict=True)
            if self._find(text.lower() if self._folds else text)
        ]

    def spans(self, record: bytes) -> Iterator[tuple[int, int]]:
        record, end = record.lower() if self._folds else record, 0
        while span := self._find(record, end):
            yield (span := widened(record, span, end, self._text))
            end = span[1]
