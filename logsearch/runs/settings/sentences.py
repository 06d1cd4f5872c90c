"""Settings that are stated in a sentence, which a format's message describes."""

from collections.abc import Iterator

from logsearch.formats.messages import Messages
from logsearch.runs.settings.found import Found
from logsearch.runs.settings.literals import literal


def stated(sentences: Messages, line: int, text: str, message: str) -> Iterator[Found]:
    for known, found in sentences.matching(text, message):
        if (key := known.key or found["key"]) and (value := (found["value"] or "").strip()):
            yield line, key, literal(value), True
