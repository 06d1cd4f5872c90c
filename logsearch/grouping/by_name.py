"""The rules by which names alone show that runs are one job."""

from logsearch.grouping.parts import Log, Parts
from logsearch.indexer.sources.job_names import ERR_WORDS, OUT_WORDS, job_of, without_host, words_of


def _last_part(folder: str) -> str:
    return folder.rpartition("/")[2].lower()


def _is_stderr(log: Log) -> bool:
    return words_of(log.name)[1] or _last_part(log.folder) in ERR_WORDS


def join_streams(parts: Parts) -> None:
    """A job's stdout and stderr differ only in the words for those, in their names or in their folders'."""
    of_errors = {each for each in {log.folder for log in parts.logs} if _last_part(each) in ERR_WORDS}
    parents = {folder.rpartition("/")[0] for folder in of_errors}
    folders = {log.folder for log in parts.logs if _may_be_stderr(log.name) and words_of(log.name)[1]}

    def key(log: Log) -> tuple[str, ...] | None:
        if (
            parents
            and (parent := log.folder.rpartition("/")[0]) in parents
            and _last_part(log.folder) in OUT_WORDS | ERR_WORDS
        ):
            return parent + "/", *words_of(log.name)[0]
        return (log.folder, *words_of(log.name)[0]) if log.folder in folders else None

    for _, logs in parts.alike(key) if folders or parents else ():
        if 0 < sum(map(_is_stderr, logs)) < len(logs):
            parts.join(log.run for log in logs)


def _may_be_stderr(name: str) -> bool:
    return "err" in name.lower() or name.endswith((".e", ".ER")) or name.startswith("e") or "_e" in name


def join_by_job_id(parts: Parts, sharing: list[list[Log]]) -> None:
    """Files in one folder with one job id are that job's, if they are its streams, its hosts' or its tasks'.

    Two names for stdout may be two jobs, as when one evaluates what the other has trained.
    """
    for logs in sharing:
        jobs = {log: job for log in logs if (job := job_of(log.name))}
        plain = [log for log, job in jobs.items() if not job.task and not without_host(job.name)]
        streams = {(_is_stderr(log), jobs[log].name) for log in plain}
        if len(streams) == len({stderr for stderr, _ in streams}) == 2:
            parts.join(log.run for log in plain)
        by_host = [log for log in logs if without_host(log.name) and not jobs[log].task]
        if len({without_host(log.name) for log in by_host}) == 1:
            parts.join(log.run for log in by_host)
        # Beside a file without one, a number after the id is a task's. After a `_`, the text must confirm that.
        for main in plain:
            own = [
                log.run
                for log, job in jobs.items()
                if log not in plain and "_" not in job.id and jobs[main].name in ("", job.name)
            ]
            if own and len({parts.leader(log.run) for log in plain}) == 1:
                parts.join([main.run, *own], parts.runs[main.run])
