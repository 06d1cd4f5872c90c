"""The questions of the view of a search. Their parameters are the keywords of `Archive.search`, and `q`."""

import shlex
from collections import Counter
from itertools import starmap
from typing import Any

from logsearch.api.archive import Archive
from logsearch.errors import LogsearchError
from logsearch.finding.layout import Layout
from logsearch.queries.hints import Retry, hints
from logsearch.queries.log import placed_hits
from logsearch.queries.search import make_request
from logsearch.queries.times import bars, with_zone
from logsearch.tables.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.pieces import pieces_of
from logsearch.web.questions.plain import Ready

PAGE = 100  # hits
MOST_HITS = 10_000  # each page finds those before it again
_SWITCHES = {
    "fixed": "-F",
    "regex": "-E",
    "operators": "-Q",
    "match_case": "-s",
    "invert": "-v",
    "reverse": "--reverse",
}
_SINGLE = (
    "rank",
    "host",
    "level",
    "since",
    "until",
    "step",
    "device",
    "channel",
    "peer",
    "transport",
    "sort",
)
_REPEATED = {"run": "--run", "file": "--file", "where": "--where", "exclude": "--not"}
_COUNTED = ("run", "rank", "host", "level", "minute")
_MOST_VALUES = 100  # of one field
_SHOWN = 600  # bytes of a long hit


def _options(asked: Asked) -> dict[str, Any]:
    return {
        **{name: True for name in _SWITCHES if asked.flag(name)},
        **{name: value for name in _SINGLE if (value := asked.text(name))},
        **{
            name: with_zone(name, time, asked.zone)
            for name in ("since", "until")
            if (time := asked.text(name))
        },
        **{name: values for name in _REPEATED if (values := asked.texts(name))},
    }


def _unordered(asked: Asked) -> dict[str, Any]:
    return {name: value for name, value in _options(asked).items() if name not in ("sort", "reverse")}


def command(asked: Asked) -> list[str]:
    """The arguments of `logsearch` that make the same search."""
    queries, words = asked.texts("q"), ["search"]
    alone = len(queries) == 1 and not queries[0].startswith("-")
    words += queries if alone else [word for query in queries for word in ("-e", query)]
    for name, value in _options(asked).items():
        if name in _SWITCHES:
            words.append(_SWITCHES[name])
        else:
            flag = _REPEATED.get(name, f"--{name}")
            words += [word for each in (value if name in _REPEATED else [value]) for word in (flag, each)]
    return words


def _hint(text: str, retry: Retry | None) -> dict[str, Any]:
    return {"text": text, "retry": retry and Ready(retry)}


def hits(archive: Archive, asked: Asked) -> dict[str, Any]:
    """A page of hits from `start` on. If there are none at all, `hints` may say why."""
    queries, start, options = asked.texts("q"), asked.whole("start", 0, MOST_HITS), _unordered(asked)
    request = make_request(queries, **options, limit=start + PAGE + 1)
    layout = Layout(sort=asked.text("sort"), reverse=asked.flag("reverse")).checked(asked.flag("invert"))
    found, reasons = placed_hits(archive, request, layout, start), []
    if not found and not start:
        with archive.reader() as reader:
            reasons = list(starmap(_hint, hints(archive, reader, queries, options)))
    fields = "run", "file", "version", "line", "time", "level", "rank", "host"
    return {
        "rows": [
            {name: getattr(hit, name) for name in fields}
            | {"record": record, "versions": versions, **pieces_of(hit.text, _SHOWN, request.query.spans)}
            for hit, record, versions in found[:PAGE]
        ],
        "more": len(found) > PAGE,
        "most": MOST_HITS,
        "hints": reasons,
        "command": shlex.join(["logsearch", *command(asked), "--index", archive.path]),
    }


def counts(archive: Archive, asked: Asked) -> dict[str, Any]:
    """For each field of `by`, its commonest values with their counts, and how many hits have none."""
    fields = asked.needed("by").split(",")
    if not set(fields) <= set(_COUNTED):
        raise LogsearchError(f"hits are counted by {', '.join(_COUNTED)}; not by {asked.text('by')!r}")
    table = archive.count_by(fields, asked.texts("q"), **_unordered(asked))
    answer: dict[str, Any] = {}
    for field in fields:
        sums = table.group_by(field, use_threads=False).aggregate([("count", "sum")])
        counted = Counter({row[field]: row["count_sum"] for row in rows_of(sums)})
        answer["total"], unknown = counted.total(), counted.pop(None, 0)
        if field == "minute":
            length, gathered = bars(counted, asked.zone)
            answer[field] = {"minutes": length, "rows": gathered, "unknown": unknown}
        else:
            rows = (
                Ready(counted.most_common(_MOST_VALUES))
                if field == "run"
                else counted.most_common(_MOST_VALUES)
            )
            answer[field] = {"rows": rows, "total": len(counted), "unknown": unknown}
    return answer
