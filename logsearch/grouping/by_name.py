"""The rules by which names alone show that runs are one job."""

from logsearch.grouping.parts import Log, Parts
from logsearch.indexer.sources.job_names import ERR_WORDS, OUT_WORDS, job_of, without_host, words_of


def _last_part(folder: str) -> str:
    return folder.rpartition("/")[2].lower()


def _is_stderr(log: Log) -> bool:
    return words_of(log.name)[1] or _last_part(log.folder) in ERR_WORDS


def join_streams(parts: Parts) -> None:
    """A job's stdout and stderr differ only in the words for those, in their names or in their folders'."""
    parents = {folder.rpartition("/")[0] for folder in parts.folders if _last_part(folder) in ERR_WORDS}
    of_a_stream = {
        folder
        for folder in (parts.folders if parents else ())
        if folder.rpartition("/")[0] in parents and _last_part(folder) in OUT_WORDS | ERR_WORDS
    }

    def has_stderr(folder: str) -> bool:
        return _may_name_stderr(parts.names_in[folder]) and any(
            _may_name_stderr(f"/{log.name}/") and words_of(log.name)[1] for log in parts.folders[folder]
        )

    def key(log: Log) -> tuple[str, ...]:
        shared = log.folder.rpartition("/")[0] + "/" if log.folder in of_a_stream else log.folder
        return shared, *words_of(log.name)[0]

    wanted = of_a_stream.union(filter(has_stderr, parts.names_in))
    folders = filter(wanted.__contains__, parts.folders)
    for _, logs in parts.alike(key, parts.logs_in(folders)):
        if 0 < sum(map(_is_stderr, logs)) < len(logs):
            parts.join(log.run for log in logs)


def _may_name_stderr(names: str) -> bool:
    """A quick test of whether `words_of` is worth asking. It takes one name or more, with `/` around each."""
    return "err" in names.lower() or ".e/" in names or ".ER/" in names or "/e" in names or "_e" in names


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
                parts.join([main.run, *own], parts.own_names([main.run])[0])
