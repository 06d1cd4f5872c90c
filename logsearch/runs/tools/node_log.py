"""The faults in a node's own log: Xids, machine checks, kills for lack of memory, and links that went down."""

from collections.abc import Iterator
from functools import lru_cache

from logsearch.formats.messages import Messages, Role, messages
from logsearch.indexer.sources.job_names import file_name
from logsearch.lazy_regex import lazy_regex
from logsearch.runs.run import RunData
from logsearch.runs.statements import ByTemplate, Statement, ends_of
from logsearch.search.host_lists import machine
from logsearch.store.catalog import NODE, File
from logsearch.tables.rows import spelled

_SAME = 60_000_000  # microseconds from a fault's first line, within which it only repeats
_SAME_LINES = 2  # or the lines, where they have no time
_OF_ANY_NODE = lazy_regex(
    r"(?i)(?:^|[-_.]+)(?:syslog|messages|dmesg|kern(?:el)?|journal(?:ctl)?|mcelog|logs?|var|txt|json|out|T"
    r"|\d{8}|\d{4}-\d\d-\d\d)(?![^-_.])"
)
_JOURNALED = lazy_regex(r'"_HOSTNAME" ?: ?"([\w.-]+)"')


def _host_in_path(file: File) -> str:
    """What is left of the name of the file, its nearest folder or its run, less the words that any node's log has."""
    parts = (file_name(file.path), *reversed(file.path.split("/")[:-1]), file.run.name)
    names = (_OF_ANY_NODE.sub("", part.rstrip("!").removesuffix(".tar")).strip("-_.") for part in parts)
    return next((name for name in names if name and not name.startswith("<")), file.run.name)


@lru_cache(4)
def _may_be(known: Messages) -> ByTemplate[bool]:
    return ByTemplate(lambda said: known.may_match(ends_of(said.text)))


def _host_of(said: Statement) -> str:
    """That of its line, or else that of its file or folder. Any machine may call itself `localhost`."""
    journaled = _JOURNALED.search(said.text)
    host = said.host or (journaled[1] if journaled else None)
    if not host or machine(host) == "localhost":
        host = _host_in_path(said.file)
    return machine(host)


def _fault_lines(data: RunData) -> Iterator[tuple[Statement, str]]:
    """Each with its cause."""
    known = messages(data.reader.formats, Role.NODE_FAULT)
    for batch in data.mentions_in_kind(known.queries, NODE):
        for said in filter(_may_be(known), batch):
            for message, _ in known.matching(ends_of(said.text))[:1]:
                yield said, message.cause


def faults_of(data: RunData) -> list[tuple[str, int | None, str, str, int, str]]:
    """Each one's host, time, cause, file, line and text.

    A fault that the kernel keeps repeating is listed once a minute, so that it bears on each job that meets it.
    """
    faults = []
    last: dict[tuple[int, str, str], tuple[int | None, int]] = {}
    for said, cause in _fault_lines(data):
        host, time = _host_of(said), said.microseconds
        before, line = last.get(key := (said.file.id, host, cause), (None, -_SAME_LINES))
        is_new = abs(time - before) > _SAME if time and before else said.line > line + _SAME_LINES
        last[key] = time if is_new else before, said.line
        if is_new:
            faults.append((host, time, cause, spelled(said.file.path), said.line, ends_of(said.text)))
    return faults
