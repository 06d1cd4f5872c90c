"""Cuts the work into tasks of about one segment each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from logsearch.indexer.changes.comparing import last_block
from logsearch.indexer.changes.survey import Survey
from logsearch.indexer.schedule.tasks import IndexTask, Job, Resume
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.sources.streams import SEAM, FileStream, Seen
from logsearch.indexer.sources.unpacking import Unpacker
from logsearch.store.catalog import Snapshot
from logsearch.store.stored_files import StoredFile

_CUT_WINDOW = 1 << 20
_LEAST_FILES = 1500  # that are worth a task of their own, however little text they have
IsPart = Callable[[bytes], bool]
"""Whether a line's message goes on in the next."""

_WHOLE_LINE = re.compile(rb"(?<=\n)[^\n]*+\n")
_RECORD_END = re.compile(rb"\n|\r(?=[^\n])")


def _resume(snapshot: Snapshot, file: StoredFile) -> Resume:
    block = last_block(snapshot, file.id)
    if block is None:
        return Resume(file.id, 0, 0, 0, 0, None)
    if file.lines > block.newlines_before + block.newlines:
        return Resume(file.id, file.size, file.lines, block.start, block.newlines_before, block)
    return Resume(file.id, file.size, file.lines, file.size, file.lines, block)


def _job_for(snapshot: Snapshot, survey: Survey) -> Job | None:
    """The reading that a source still needs, if any."""
    resumes: dict[int, Resume | None] = {}
    for match in survey.matches:
        if match.file or match.covered:
            resumes[match.log.ordinal] = _resume(snapshot, match.file) if match.file and match.grown else None
    if len(resumes) == len(survey.matches) and not any(resumes.values()):
        return None
    first = resumes.get(0)
    return Job(survey.source, resumes, first.start if first and survey.plain else 0)


def jobs_for(snapshot: Snapshot, sources: Sequence[Source], surveys: Sequence[Survey]) -> list[Job]:
    """In the order of the sources. One without a survey is all new."""
    needed = {survey.source.path: _job_for(snapshot, survey) for survey in surveys}
    return [
        job for source in sources if (job := needed[source.path] if source.path in needed else Job(source))
    ]


def _first_end(text: bytes, ends_in_part: IsPart) -> int:
    """That of a whole line which is no part of a longer one, else of any record; 0 if there is none."""
    for line in _WHOLE_LINE.finditer(text):
        if not ends_in_part(line[0][:-1]):
            return line.end()
    return found.end() if (found := _RECORD_END.search(text)) else 0


def _cuts(
    source: Source, resumes: Mapping[int, Resume | None], stride: int, ends_in_part: IsPart
) -> dict[int, list[Seen]]:
    """Ends of records about `stride` apart, if the source is a plain file, each with what the file has there."""
    cuts, first, size = {}, resumes.get(0), source.size or 0
    start = first.size if first else 0
    stride = -((size - start) // -max(-((size - start) // -stride), 1))
    for _, stream in Unpacker(source._replace(masked=False), Excludes([])).logs(archives=False):
        if isinstance(stream, FileStream):
            window = min(_CUT_WINDOW, stride)
            for at in range(start + stride, size, stride):
                try:
                    end = _first_end(text := stream.read_at(at, min(window, size - 1 - at)), ends_in_part)
                except OSError:
                    break  # the task will meet it too, and report it
                if end:
                    cuts[at + end] = [(at, text[:SEAM])]
    return cuts


def plan_tasks(
    jobs: Sequence[Job],
    sizes: Sequence[int],
    excludes: Excludes,
    segment: int,
    lanes: int,
    ends_in_part: IsPart,
) -> Iterator[IndexTask]:
    """Aims below a full segment, so that tasks leave no slivers, and lower still so that all lanes end together.

    `sizes` are the jobs' weights.
    """
    share = sum(sizes) // lanes + 1
    # Tasks are planned at 31/32 of a segment at most, and may run over to 63/64 since files are taken whole.
    full = max(segment * 63 // 64, 1)
    rounds = -(share // -max(segment * 31 // 32, 1))
    least = min(segment // 8, sum(sizes) // max(len(jobs) // _LEAST_FILES, 1) + 1)
    target = max(-(share // -rounds), least)
    tasks = max(-(sum(sizes) // -target), 1)
    target = sum(sizes) // tasks + 1  # so that the last task is as large as the others

    def task_of(own: list[Job], weight: int) -> IndexTask:
        return IndexTask(own, excludes, sum(job.size for job in own), weight)

    group: list[Job] = []
    weight = 0
    for job, size in zip(jobs, sizes, strict=True):
        if (
            size > target
            and job.size > target
            and (cuts := _cuts(job.source, job.resumes, target, ends_in_part))
        ):
            for start, stop in zip([job.start, *cuts], [*cuts, job.source.size], strict=True):
                seams = cuts.get(start, []) + cuts.get(stop or 0, [])
                part = job._replace(start=start, stop=stop, seams=seams)
                yield task_of([part], part.weight)
        else:
            if group and weight + size > full:
                yield task_of(group, weight)
                group, weight = [], 0
            group.append(job)
            weight += size
            if weight >= target:
                yield task_of(group, weight)
                group, weight = [], 0
    if group:
        yield task_of(group, weight)
