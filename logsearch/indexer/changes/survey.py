"""Decides which stored file each new or changed log continues, so that every line is kept exactly once."""

from collections.abc import Sequence
from typing import NamedTuple

from logsearch.indexer.changes.candidates import CLOCK, Candidates, Evidence, removal_mark
from logsearch.indexer.changes.comparing import Care, Relation, compare, samples_agree
from logsearch.indexer.sources.listing import read_ahead
from logsearch.indexer.sources.naming import unrotated
from logsearch.indexer.sources.objects import Objects
from logsearch.indexer.sources.source import Excludes, Source
from logsearch.indexer.sources.streams import FileStream, Stream
from logsearch.indexer.sources.unpacking import HEAD, Findings, Log, Unpacker
from logsearch.store.catalog import Snapshot
from logsearch.store.stored_files import StoredFile, StoredFiles


class Match:
    """A log, and what the index has of it. With neither `file` nor `covered`, all of it is new."""

    def __init__(self, log: Log, options: list[tuple[StoredFile, Evidence, Relation]]) -> None:
        self.log, self.options = log, options
        self.file: StoredFile | None = None  # the stored file that it is
        self.grown = False
        self.covered = False  # all its text is in a stored file that it is not
        self.removed = False  # `rm` has removed it, so it counts as covered
        self.sampled = False  # only some of the stored text was compared with it
        self.rewound: list[StoredFile] = []  # those at its path, if it is now only their beginning


class Survey(NamedTuple):
    """One source, and what the index has of each log in it."""

    source: Source
    former: Sequence[StoredFile]  # what it held when last indexed
    matches: list[Match]
    findings: Findings
    plain: bool  # its bytes are a log's text, as they are


def _match(snapshot: Snapshot, candidates: Candidates, log: Log, stream: Stream, care: Care) -> Match:
    found = candidates.for_log(log, head := stream.peek(HEAD))
    relations = {}
    if isinstance(stream, FileStream) and care is not Care.ALL:
        # A running job's log would otherwise be read whole each time that it grows.
        for file, evidence in found:
            grown = evidence == Evidence.PATH_AND_INODE and file.size < (stream.end or 0)
            if grown and samples_agree(snapshot, file.id, stream, care):
                relations[file.id] = Relation.LONGER
    sampled = bool(relations)
    relations.update(compare(snapshot, [file.id for file, _ in found if file.id not in relations], stream))
    options = [(file, evidence, relations[file.id]) for file, evidence in found if file.id in relations]
    match = Match(log, options)
    # A relaunch can print the very same text only if that has no stamps. Seen from its start, it is no copy.
    if care is Care.END and not CLOCK.search(head):
        own = [option for option in options if option[0].path == log.path and option[0].mtime != log.mtime]
        match.rewound = [file for file, _, relation in own if relation == Relation.SHORTER]
        for option in own:
            if option[2] == Relation.EQUAL and option[0].id in candidates.rewound:
                options.remove(option)
    match.sampled = sampled
    return match


def _survey(
    snapshot: Snapshot, candidates: Candidates, source: Source, excludes: Excludes, care: Care
) -> Survey | None:
    former, unpacker = candidates.of_source(source.path), Unpacker(source, excludes)
    matches = [_match(snapshot, candidates, *log, care) for log in unpacker.logs(archives=bool(former))]
    if unpacker.is_archive and not former:
        if not candidates.any_loose and not candidates.had_removed(source.path):
            return None
        matches = [_match(snapshot, candidates, *log, care) for log in unpacker.logs()]
    return Survey(source, former, matches, unpacker.findings, unpacker.is_plain)


def _assign(surveys: Sequence[Survey], candidates: Candidates) -> None:
    """Gives each stored file to one log at most.

    The longest go first: a log that starts with a long file also starts with that file's beginnings,
    so the other order could leave a long one without a log, and its text stored twice.
    """
    matches = [match for survey in surveys for match in survey.matches]
    # What a source held stays with it, unless we could see that it holds that no longer.
    taken = {
        file.id
        for survey in surveys
        if survey.findings.passing or survey.findings.moved
        for file in survey.former
    }
    taken -= {file.id for match in matches for file, _, _ in match.options if file.path == match.log.path}
    claims = [
        (-file.size, evidence, relation != Relation.EQUAL, order, file)
        for order, match in enumerate(matches)
        for file, evidence, relation in match.options
        if (relation == Relation.LONGER and evidence < Evidence.TIME)
        or (relation == Relation.EQUAL and candidates.is_loose(file))
    ]
    for _, _, grown, order, file in sorted(claims, key=lambda claim: claim[:4]):
        if file.id not in taken and matches[order].file is None:
            matches[order].file, matches[order].grown = file, grown
            taken.add(file.id)
    for match in matches:
        match.covered = match.file is None and any(
            _covers(match.log, *option, option[0].id in taken) for option in match.options
        )


def _covers(log: Log, file: StoredFile, evidence: Evidence, relation: Relation, taken: bool) -> bool:
    """Whether the log is a mere copy or beginning of the file, rather than a new launch that starts alike."""
    if relation == Relation.LONGER or not file.current:
        return False
    if evidence == Evidence.TWIN:
        return True
    # logrotate's copytruncate may copy less than we had read by the time that it truncates.
    copied = evidence == Evidence.ROTATION and unrotated(log.path)[0] == file.path
    return not taken and (file.path == log.path or copied)


def survey_sources(
    snapshot: Snapshot, sources: Sequence[Source], excludes: Excludes, objects: Objects, care: Care
) -> list[Survey]:
    """Surveys the sources that could hold some stored text. The others are not opened, or not unpacked."""
    candidates = Candidates(snapshot, {source.path for source in sources}, objects)
    if not any(StoredFiles(snapshot.db).all()) and not candidates.removed:
        return []
    surveys = [
        survey
        for source in read_ahead(sources)
        if (survey := _survey(snapshot, candidates, source, excludes, care))
    ]
    _assign(surveys, candidates)
    for survey in surveys if candidates.removed else ():
        for match in () if survey.source.revives else survey.matches:
            log = match.log
            if (
                not (match.file or match.covered)
                and removal_mark(log.path, log.head, log.mtime) in candidates.removed
            ):
                match.removed = match.covered = True
    return surveys
