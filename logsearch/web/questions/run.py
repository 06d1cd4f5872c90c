"""The questions about runs that a link names. Each gives `rows`, and the `total` of which they are the first."""

from collections import Counter
from typing import Any

from logsearch.api.archive import Archive
from logsearch.errors import LogsearchError
from logsearch.queries import reports
from logsearch.queries.alike import AlikeFailures
from logsearch.queries.differences import Variant, changed_settings, differing_settings
from logsearch.queries.log import add_versions, versioned_files
from logsearch.queries.overview import existing_runs, kind_of_run, main_metrics
from logsearch.queries.runs import commit_of, run_names
from logsearch.runs.settings.kept import as_text
from logsearch.search.host_lists import machine
from logsearch.search.names import closest
from logsearch.store.recent import Recent
from logsearch.tables.arrow_rows import rows_of
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import MOST_ITEMS, Ready, first_rows, shortened
from logsearch.web.questions.verdicts import in_full

MOST_COMPARED = 12
MOST_ALIKE = 20
_MOST_ROWS = 5000
_MOST_ATTEMPTS = 500
_MOST_CHANGES = 20  # of one attempt's settings
_MOST_STALLS = 100
_MOST_COMMUNICATORS = 200
_LAST_WORDS = 300  # characters

_grouped_lately: Recent[AlikeFailures] = Recent(1)


def named_runs(archive: Archive, asked: Asked) -> list[str]:
    """Those that the index still has, if any. A link names them in full, so none stands for others that contain it."""
    first = asked.needed("run")
    if len(names := asked.texts("run")) > MOST_COMPARED:
        raise LogsearchError(f"up to {MOST_COMPARED} runs can be compared")
    if not (existing := existing_runs(archive, names)):
        raise LogsearchError(
            f"no run is named {first!r}{closest([first], run_names(archive, None)[:20_000])}"
        )
    return existing


def attempts(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The last, if there are too many. Each has the first of the settings that it `changed`, and their number.

    Only a run whose `kind` is a job has any.
    """
    table = archive.why(run=(run := named_runs(archive, asked)[0]))
    kind = kind_of_run(archive, run)
    rows = in_full(archive, list(rows_of(table.slice(max(table.num_rows - _MOST_ATTEMPTS, 0)))))
    changes = changed_settings(archive, run) if rows[1:] else {}
    for row in rows:
        row["changed"] = first_rows(changes.get(row["attempt"], []), _MOST_CHANGES)
    return {"rows": rows, "total": table.num_rows, "kind": kind}


def alike(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The failures in the whole index that are like that of one attempt."""
    run, key = named_runs(archive, asked)[0], (archive.path, commit_of(archive))
    failures = _grouped_lately.get(key) or _grouped_lately.put(key, AlikeFailures(archive))
    return failures.of(run, asked.whole("attempt", 1), MOST_ALIKE)


def summary(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The rows of `show`, with the run's `kind` and only the names of the main `metrics`."""
    rows = [row for name in named_runs(archive, asked) for row in rows_of(archive.show(name))]
    for row in rows:
        row.update(metrics=Ready(main_metrics(archive, row)), stalls=first_rows(row["stalls"], _MOST_STALLS))
        row["kind"] = kind_of_run(archive, row["run"])
    return first_rows(rows, MOST_COMPARED)


def series(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The last values. A metric is given for all the runs that have it, or for none."""
    rows = list(
        rows_of(archive.metrics(run=(runs := named_runs(archive, asked))).select(["run", "name", "last"]))
    )
    names = Counter(row["name"] for row in rows)
    given = {name for name, _ in names.most_common(MOST_ITEMS // MOST_COMPARED)}
    return {"rows": [row for row in rows if row["name"] in given], "total": len(rows), "runs": Ready(runs)}


def variant_rows(differing: dict[str, dict[str, Variant]]) -> Ready:
    """For each key, its text and a list of each run that has it, the number of its variant, and its value."""
    return Ready(
        [shortened(key), [[run, number, shortened(text)] for run, (number, text) in own.items()]]
        for key, own in differing.items()
    )


def varying(archive: Archive, asked: Asked) -> dict[str, Any]:
    """The settings that differ, as `variant_rows` gives them."""
    differing = differing_settings(archive, runs := named_runs(archive, asked))
    rows = variant_rows(dict(list(differing.items())[:_MOST_ROWS]))
    return {"rows": rows, "total": len(differing), "runs": Ready(runs)}


def _of_attempt(rows: list[dict[str, Any]], asked: Asked) -> list[dict[str, Any]]:
    attempt = asked.whole("attempt", 1)
    return [row for row in rows if row["attempt"] == attempt]


def settings(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Of one attempt. `printed_by` are all the attempts that have any."""
    rows = list(reports.settings(archive, None, named_runs(archive, asked)[0], reveal=False))
    own = [{**row, "value": as_text(row["value"])[0]} for row in _of_attempt(rows, asked)]
    return {**first_rows(own, _MOST_ROWS), "printed_by": Ready(sorted({row["attempt"] for row in rows}))}


def communicators(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Of one attempt, with those that did not complete first, and then the largest."""
    table = archive.nccl(run=named_runs(archive, asked)).drop_columns(["rings", "global_ranks"])
    rows = sorted(
        _of_attempt(list(rows_of(table)), asked), key=lambda row: (not row["missing"], -(row["nranks"] or 0))
    )
    return first_rows(rows, _MOST_COMMUNICATORS)


def ranks(archive: Archive, asked: Asked) -> dict[str, Any]:
    """Of one attempt, with the suspects first. A row's `machine` is its host as `blamed_hosts` would name it."""
    rows = _of_attempt(list(rows_of(archive.ranks(run=named_runs(archive, asked)))), asked)
    answer = first_rows(sorted(rows, key=lambda row: not row["suspect"]), MOST_ITEMS)
    add_versions(archive, answer["rows"])
    for row in answer["rows"]:
        row["text"] = shortened(row["text"] or "", _LAST_WORDS)
        row["machine"] = row["host"] and machine(row["host"])
    return answer


def files(archive: Archive, asked: Asked) -> dict[str, Any]:
    rows = [
        {"file": file.path, "lines": file.lines, "bytes": file.size, "version": version, "versions": versions}
        for file, version, versions, _ in versioned_files(archive, named_runs(archive, asked)[0])
    ]
    return first_rows(rows, _MOST_ROWS)
