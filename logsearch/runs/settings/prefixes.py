"""Takes off what launchers and loggers put before a record, and keeps the indentation of the rest."""

import re
from typing import NamedTuple

_COLLECTED = re.compile(rb"[\d-]{10}T[\d:]{8}\.\d{7,9}Z(?: std(?:out|err) [FP])?(?: |$)")
_WRITER = re.compile(
    r"(?:[a-z][\w.-]{0,60}[-_]\d{1,4} {1,40}\|(?: |$)|\[pod/[\w./-]{1,200}\](?: |$))?"  # Compose, kubectl
    r"(?:(?:P\d+ )? {0,6}\d{1,6}:(?: |$))?"  # srun --label
    r"(?:\[\d+,\d+\]<std(?:out|err)>:"  # Open MPI
    r"|\[rank\d+\]: ?(?![ \"])|\[(?:rank|default|[a-z]{1,12})\d+\]:"  # PyTorch, and torchrun --tee
    r"|\([\w.]{0,80} ?pid=\d*[^)]{0,40}\)(?: |$)"  # Ray, vLLM
    r"|(?:(?:node|worker|host|gpu|ip|nid)[\w.-]{0,40}\d|\d+\.\d+\.\d+\.\d+): (?!\d+$)"  # pdsh
    r"){0,6}"
)
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL)"
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?"
_STAMP = rf"(?:\d{{2,4}}[-/]\d\d(?:[-/]\d{{2,4}})?[ T,])?{_TIME}"
_NAME = r"[\w.:<>/-]{1,100}"
_LOGGER = re.compile(
    rf"[VIWEF]\d{{4}} {_TIME} +(?:\d+ )?\S+:\d+\] ?"  # glog
    rf"|{_LEVEL}:[\w.]+:"  # logging's default
    rf"|(?=.{{0,60}}?(?:\d\d:\d\d:\d\d|\b{_LEVEL}\b))"
    rf"(?:(?:\[[^\]]{{1,120}}\](?: ?\({_NAME} \d+\))?|{_STAMP}|{_LEVEL}\b|\S+\.py:\d+\]"
    rf"|{_NAME}(?= +(?:[-|] )?{_LEVEL}\b)|(?<=[-|] ){_NAME}(?= [-|] ))"
    r"(?: *(?:-|\||>>|:)(?: |$)| )?){1,8}"
)


class Record(NamedTuple):
    line: int
    writer: str  # the prefixes that tell ranks apart
    logged: bool  # whether a logger's prefix was there
    body: str


def uncollected(data: bytes) -> bytes:
    """A record less the stamp that Docker or Kubernetes puts on every line, even within a dump."""
    found = _COLLECTED.match(data) if data[10:11] == b"T" else None
    return data[found.end() :] if found else data


def writer_length(text: str) -> int:
    return found.end() if (found := _WRITER.match(text)) else 0


def _as_yaml(body: str) -> str:
    """A line of the tree that Rich draws of a Hydra config: a branch for each section, with YAML below it."""
    if found := re.fullmatch(r"[├└]── (\w+)", body):
        return f"{found[1]}:"
    found = re.match(r"[│ ]   (?:└── |    )", body)
    return " " * 8 + body[found.end() :] if found and not body.endswith("│") else body


def undress(line: int, text: str) -> Record:
    writer = text[: writer_length(text)]
    logger = _LOGGER.match(text, len(writer))
    body = text[logger.end() if logger else len(writer) :].rstrip()
    if body.startswith("| ") and body.endswith(" |"):  # a file viewer's Markdown table
        body = body[2:].removesuffix(" |").removesuffix(" |")
    elif "│" in body[:5] or "── " in body[:9]:
        body = _as_yaml(body)
    return Record(line, writer.replace(" ", ""), bool(logger), body)
