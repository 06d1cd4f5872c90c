"""The faults in a node's own log: Xids, machine checks, kills for lack of memory, and links that went down."""

import re
from functools import lru_cache

from logsearch.formats.messages import Messages, Role, messages
from logsearch.indexer.sources.job_names import file_name
from logsearch.runs.run import RunData
from logsearch.runs.statements import ByTemplate, ends_of
from logsearch.search.host_lists import machine
from logsearch.store.catalog import NODE, File
from logsearch.tables.rows import spelled

_SAME = 60_000_000  # microseconds, within which further lines with one cause tell of the same fault
_OF_ANY_NODE = re.compile(
    r"(?i)(?:^|[-_.]+)(?:syslog|messages|dmesg|kern(?:el)?|journal(?:ctl)?|mcelog|logs?|var|txt|json|out|T|\d{8}|\d{4}-\d\d-\d\d)(?![^-_.])"
)
_JOURNALED = re.compile(r'"_HOSTNAME" ?: ?"([\w.-]+)"')


def _host_in_path(file: File) -> str | None:
    """What is left of the file's name, or of the nearest folder's, less the words that any node's log has."""
    parts = (file_name(file.path), *reversed(file.path.split("/")[:-1]))
    names = (_OF_ANY_NODE.sub("", part.rstrip("!").removesuffix(".tar")).strip("-_.") for part in parts)
    return next((name for name in names if name and not name.startswith("<")), None)


@lru_cache(4)
def _may_be(known: Messages) -> ByTemplate[bool]:
    return ByTemplate(lambda said: known.may_match(ends_of(said.text)))


def faults_of(data: RunData) -> list[tuple[str | None, int | None, str, str, int, str]]:
    """Each one's host, time, cause, file, line and text. The host is None if only the run's name could tell it."""
    known, faults = messages(data.reader.formats, Role.NODE_FAULT), []
    last: dict[tuple[str | None, str], tuple[int | None, int]] = {}
    own = {file.id: range(1, file.lines + 1) for file in data.files_of_kind(NODE)}
    for said in (
        said for batch in data.mentions(known.queries, own) for said in batch if _may_be(known)(said)
    ):
        for message, _ in known.matching(text := ends_of(said.text))[:1]:
            journaled = _JOURNALED.search(said.text)
            host = said.host or (journaled and journaled[1]) or _host_in_path(said.file)
            host, time = host and machine(host), said.microseconds
            before, line = last.get((host, message.cause), (None, -2))
            last[host, message.cause] = time, said.line
            if abs(time - before) > _SAME if time and before else said.line > line + 2:
                faults.append((host, time, message.cause, spelled(said.file.path), said.line, text))
    return faults
