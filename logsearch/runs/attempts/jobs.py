"""Tells apart the scheduler's jobs within one run, by the ids in their files' names."""

from collections import defaultdict
from collections.abc import Sequence

from logsearch.indexer.sources.job_names import file_name, job_of
from logsearch.indexer.sources.naming import is_in_job_folder, read_path
from logsearch.runs.roster import Roster
from logsearch.runs.run import RunData
from logsearch.runs.start_messages import START
from logsearch.store.catalog import JOB, File


def job_id_of(file: File) -> str | None:
    """By its name, or by that of torchrun's folder."""
    name = file_name(file.path)
    if file.attempt is not None:
        name = "job-" + read_path(file.path).node.rpartition("/")[2].partition("_")[0]
    job = None if is_in_job_folder(file.path) else job_of(name)
    return job and job.id


def _are_processes(data: RunData, groups: Sequence[list[File]]) -> bool:
    """Whether the numbers are pids or tasks of one job: then no rank is in two of these groups."""
    seen: set[int] = set()
    for files in groups:
        ranks = Roster(data, {file.id: range(1, file.lines + 1)[:START] for file in files}).hosts.keys()
        if not seen.isdisjoint(own := ranks | {file.rank for file in files if file.rank is not None}):
            return False
        seen |= own
    return len(seen) >= len(groups)


def jobs_in(data: RunData) -> list[tuple[str | None, list[File]]]:
    """Each job's id and files, in the order in which they ran. Files with no id go with the last."""
    groups: dict[str | None, list[File]] = defaultdict(list)
    for file in data.files:
        groups[job_id_of(file) if data.reader.kind_of(file.id) == JOB else None].append(file)
    ids = [id for id in groups if id]
    if len(whole := {id.partition("_")[0] for id in ids}) == 1 and (len(ids) == 1 or whole <= set(ids)):
        return [(min(ids), data.files)]
    if not ids or _are_processes(data, [groups[id] for id in ids]):
        return [(whole.pop() if len(whole) == 1 else None, data.files)]
    starts = {
        id: min(filter(None, (data.lines(file).first_time(START) for file in groups[id])), default=0)
        for id in ids
    }
    ids.sort(key=lambda id: (all(starts.values()) and starts[id], *map(int, id.split("_"))))
    groups[ids[-1]] = sorted(groups[ids[-1]] + groups[None], key=lambda file: data.file_places[file.id])
    return [(id, groups[id]) for id in ids]
