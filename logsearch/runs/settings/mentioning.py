"""Finds the runs that mention a key, so that a first question about it reads no others."""

import re
from collections.abc import Sequence

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import Messages, Role, messages
from logsearch.runs.reader import IndexReader
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.store.catalog import Run


def _terms(pattern: str) -> str:
    """The words of the longest part of a dotted key, as a query. Its other parts may be on other lines."""
    if "[" in pattern or not pattern.isascii():
        return ""
    part = max(re.finditer(r"[^.*?]*", pattern), key=lambda found: len(found[0]))
    before, after = pattern[: part.start()].endswith(("*", "?")), pattern[part.end() :].startswith(("*", "?"))
    words = " ".join(re.findall("[0-9A-Za-z]+", part[0]))
    return words and "*" * before + words + "*" * after


def own_sentences(files: tuple[FormatFile, ...]) -> Messages:
    """The user's messages of settings. The kernels flag only the built-in ones, so these are searched for."""
    return messages(tuple(file for file in files if not file.built_in), Role.SETTING)


def runs_that_mention(reader: IndexReader, runs: list[Run], keys: Sequence[str]) -> list[Run]:
    """Leaves out the runs that can have none of these keys."""
    queries = list(map(_terms, keys))
    if not queries or not all(queries):
        return runs
    queries += [query for known in own_sentences(reader.formats).all if known.key for query in known.find]
    mentioning: dict[Run, None] = {}
    for found in Scan(reader, Query(queries).as_spoken(), None).found(runs, mentioning, False):
        mentioning[found.place.file.run] = None
    return list(mentioning)
