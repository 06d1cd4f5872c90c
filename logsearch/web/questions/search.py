"""The questions of the view of a search. Their parameters are the keywords of `Archive.search`, and `q`."""

import shlex
from collections import Counter
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from logsearch.api import Archive
from logsearch.errors import LogsearchError
from logsearch.queries.search import make_request
from logsearch.search.query import Query
from logsearch.tables.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import LONGEST_TEXT, Ready, masked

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
_MOST_BARS = 120
_BAR_MINUTES = (1, 2, 5, 10, 30, 60, 120, 360, 720, 1440, 2 * 1440, 7 * 1440, 30 * 1440, 365 * 1440)
_SHOWN, _LEAD = 600, 120  # bytes of a long hit, and how many of them come before its first match


def _options(asked: Asked) -> dict[str, Any]:
    return {
        **{name: True for name in _SWITCHES if asked.flag(name)},
        **{name: value for name in _SINGLE if (value := asked.text(name))},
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


def _pieces(text: str, query: Query) -> Ready:
    """A record as plain and matching pieces by turns. A long one is cut to the part around its first match."""
    record = text.encode()
    start = query.spans(record)[:1] if len(record) > 4 * LONGEST_TEXT else None
    skipped = max(start[0][0] - LONGEST_TEXT, 0) if start else 0
    record = masked(record[skipped : skipped + 4 * LONGEST_TEXT].decode(errors="ignore")).encode()
    spans = query.spans(record)
    first = max(spans[0][0] - _LEAD, 0) if spans and len(record) > _SHOWN else 0
    last, edges = min(first + _SHOWN, len(record)), [first]
    for low, high in spans:
        if max(low, edges[-1]) < min(high, last):
            edges += [max(low, edges[-1]), min(high, last)]
    pieces = [record[a:b].decode(errors="ignore") for a, b in zip(edges, [*edges[1:], last], strict=True)]
    pieces[0] = "…" * bool(first or skipped) + pieces[0]
    pieces[-1] += "…" * (last < len(record))
    return Ready(pieces)


def hits(archive: Archive, asked: Asked) -> dict[str, Any]:
    """A page of hits from `start` on."""
    queries, start = asked.texts("q"), asked.whole("start", 0, MOST_HITS)
    found = list(islice(archive.search(queries, limit=start + PAGE + 1, **_options(asked)), start, None))
    query = make_request(queries, **_unordered(asked)).query
    fields = "run", "file", "line", "time", "level", "rank", "host"
    return {
        "rows": [
            {**{name: getattr(hit, name) for name in fields}, "pieces": _pieces(hit.text, query)}
            for hit in found[:PAGE]
        ],
        "more": len(found) > PAGE,
        "most": MOST_HITS,
        "command": shlex.join(["logsearch", *command(asked), "--index", archive.path]),
    }


def _bars(counts: Counter[datetime]) -> dict[str, Any]:
    """Counts by minute, gathered into bars of a round length."""
    minutes = {int(time.replace(tzinfo=UTC).timestamp()) // 60: count for time, count in counts.items()}
    span = max(minutes, default=0) - min(minutes, default=0)
    length = next((each for each in _BAR_MINUTES if span < each * _MOST_BARS), span // _MOST_BARS + 1)
    bars: Counter[int] = Counter()
    for minute, count in minutes.items():
        bars[minute // length * length] += count
    return {"minutes": length, "rows": sorted(bars.items())}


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
            answer[field] = {**_bars(counted), "unknown": unknown}
        else:
            rows = (
                Ready(counted.most_common(_MOST_VALUES))
                if field == "run"
                else counted.most_common(_MOST_VALUES)
            )
            answer[field] = {"rows": rows, "total": len(counted), "unknown": unknown}
    return answer
