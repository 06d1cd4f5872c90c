"""What the page may ask. Each question takes an `Archive` and its parameters, and gives a bounded answer."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from logsearch.api.archive import Archive
from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.store.losses import Loss, refuse
from logsearch.web.questions import cluster, curves, log, run, runs, search
from logsearch.web.questions.asked import Asked
from logsearch.web.questions.plain import as_json

_MOST_NOTES = 5

QUESTIONS: dict[str, Callable[[Archive, Asked], dict[str, Any]]] = {
    "runs": runs.runs,
    "columns": runs.columns,
    "failures": runs.failures,
    "varying": run.varying,
    "attempts": run.attempts,
    "alike": run.alike,
    "summary": run.summary,
    "series": run.series,
    "settings": run.settings,
    "communicators": run.communicators,
    "ranks": run.ranks,
    "files": run.files,
    "hosts": cluster.hosts,
    "host": cluster.host,
    "visits": cluster.visits,
    "chains": cluster.chains,
    "chain": cluster.chain,
    "chain_metrics": cluster.chain_metrics,
    "curve": curves.curve,
    "hits": search.hits,
    "counts": search.counts,
    "log": log.log,
}


class Reply(NamedTuple):
    status: int  # of HTTP
    body: bytes  # JSON

    @classmethod
    def error(cls, status: int, message: str) -> Self:
        return cls(status, as_json({"error": message}))


def is_slow(question: str, asked: Asked) -> bool:
    """Whether it reads all that matches, however much that is."""
    return question in ("counts", "failures", "alike", "hosts", "chains") and asked.text("by") != "run"


def warn_of_losses(losses: Sequence[Loss]) -> None:
    """As an archive's `on_loss`, lets an answer have all the text that is whole, and a note of the rest."""
    try:
        refuse(losses)
    except DamagedIndexError as error:
        warnings.warn(str(error), stacklevel=1)


def reply(archive: Archive, question: str, asked: Asked) -> Reply:
    """What the command line would say on stderr is in the answer's `notes`."""
    try:
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            answer = QUESTIONS[question](archive, asked)
        said = list(
            dict.fromkeys(str(note.message) for note in notes if issubclass(note.category, UserWarning))
        )
        rest = [f"{len(said) - _MOST_NOTES:,} more notes are left out."] * (len(said) > _MOST_NOTES)
        return Reply(200, as_json({**answer, "notes": said[:_MOST_NOTES] + rest}))
    except (DamagedIndexError, OSError) as error:
        return Reply.error(500, str(error))
    except LogsearchError as error:
        return Reply.error(400, str(error))
    except Exception as error:  # one question's fault must not end the worker
        return Reply.error(500, f"logsearch failed ({type(error).__name__}: {error}); please report it")
