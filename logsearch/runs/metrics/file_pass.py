"""One pass over a run's files, for all that their points and steps need.

Each stretch is read once, and leaves only what the whole file must settle. The spans of a large file are read side by
side, so a span has to guess what the lines above it leave open, such as the header of a table. Each guess is checked
against the span before, and a span that guessed wrong is read again.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from logsearch.runs.cache.facts import PROCESSES, Fact
from logsearch.runs.cache.packing import pack, restored, unpack
from logsearch.runs.metrics.candidates import Candidates, candidates_in, chosen_pairs, wanted_by
from logsearch.runs.metrics.measuring import IF_VARYING, IN_STANZA, KEPT, PRECISE, Context, Measuring
from logsearch.runs.metrics.stanzas import NO_STANZAS, Stanzas, Tally, first_row
from logsearch.runs.metrics.step_evidence import Evidence, StretchEvidence, evidence_in
from logsearch.runs.metrics.steps import Steps
from logsearch.runs.run import RunData
from logsearch.runs.spans import Span, over_spans, span_fact
from logsearch.runs.stretch import FileStretch
from logsearch.store.catalog import File

_METRICS = Fact("runs.metrics.file_pass:metrics_in")


class Request(NamedTuple):
    """What a pass is for."""

    names: tuple[str, ...] | None  # of the points, as `Wanted` takes them; None for no points
    fields: tuple[str, ...]  # of their statements, as `candidates.py` reads them
    steps: bool


class StretchMetrics(NamedTuple):
    evidence: StretchEvidence | None
    tally: Tally | None
    phases: list[tuple[str, int]]  # the wanted names, each with each phase in which it is printed
    conditions: int  # all the bits of its candidates' conditions
    found: Candidates | bytes | None  # in a large run they stay packed until their turn

    @property
    def candidates(self) -> Candidates | None:
        return restored(Candidates, unpack(self.found)) if isinstance(self.found, bytes) else self.found


class SpanMetrics(NamedTuple):
    stretches: list[StretchMetrics]
    above: Context  # as it was guessed
    below: Context
    has_tables: bool  # if not, only the `head` of those contexts matters


def _measuring(stretch: FileStretch, context: Context) -> Measuring:
    return Measuring(stretch, context, first_row(stretch.extent.number))


def _guessed_context(data: RunData, stretch: FileStretch) -> Context:
    """What the file's first stretch and the one before this one leave open."""
    own, context = data.stretches_of(stretch.file), Context()
    for number in sorted({0, stretch.extent.number - 1}) if stretch.extent.number else ():
        context = _measuring(own[number], context).below()
    return context


def _stretch_metrics(
    stretch: FileStretch, read: Measuring, request: Request, alone: bool, packed: bool
) -> StretchMetrics:
    """It is `alone` if its file has no other."""
    candidates, phases, conditions, steps = None, [], 0, request.steps
    if request.names is not None:
        wanted = wanted_by(request.names)
        picks = chosen_pairs(read, wanted)
        candidates = candidates_in(stretch, read, picks, wanted.bars, request.fields)
        phases = read.names_by_phase(picks)
        steps |= wanted.bars  # which are named by whether they count steps
    if candidates:
        bits = set(candidates.conditions.tobytes().translate(None, bytes([KEPT])))
        conditions = reduce(or_, (each & (PRECISE if each & KEPT else ~0) for each in bits), 0)
    tally = read.tally() if steps or not alone or conditions & IN_STANZA else None
    found = pack(candidates) if candidates and packed else candidates
    return StretchMetrics(evidence_in(read) if steps else None, tally, phases, conditions, found)


def metrics_in(data: RunData, span: Span, request: Request, above: Context | None = None) -> SpanMetrics:
    context = above = above or _guessed_context(data, span.parts[0])
    stretches, has_tables = [], False
    for stretch in span.parts:
        number, count = stretch.extent.number, len(data.stretches_of(stretch.file))
        read = _measuring(stretch, context if number else Context())
        stretches.append(_stretch_metrics(stretch, read, request, count == 1, span.is_kept))
        context, has_tables = read.below() if number + 1 < count else Context(), has_tables or read.has_tables
    return SpanMetrics(stretches, above, context, has_tables)


class FileMetricsPass:
    """The results of all the stretches of one file, and what they settle together."""

    def __init__(self, file: File, stretches: list[StretchMetrics]) -> None:
        self.file, self.stretches = file, stretches

    @cached_property
    def stanzas(self) -> Stanzas:
        tallies = [each.tally for each in self.stretches if each.tally]
        return Stanzas(tallies) if tallies else NO_STANZAS

    @cached_property
    def steps(self) -> Steps:
        return Steps(Evidence([each.evidence for each in self.stretches if each.evidence]), self.stanzas)

    @property
    def has_doubts(self) -> bool:
        """Whether some candidate is a point only if its values vary."""
        return any(each.conditions & IF_VARYING for each in self.stretches)


def read_files(data: RunData, files: Sequence[File], request: Request) -> list[FileMetricsPass]:
    """A pass over each of these files that has any text."""
    needs, context = [PROCESSES] * ("rank" in request.fields), Context()
    passes = {file.id: FileMetricsPass(file, []) for file in files if data.stretches_of(file)}
    for span, found in over_spans(data, _METRICS.given(request), SpanMetrics, needs, files):
        context = context if span.parts[0].extent.number else Context()
        if found.above != context and (found.has_tables or found.above.head != context.head):
            found = span_fact(data, _METRICS.given(request, context), SpanMetrics, span, needs)
        context = found.below if found.has_tables else context._replace(head=found.below.head)
        for stretch, own in zip(span.parts, found.stretches, strict=True):
            if stretch.file.id in passes:
                passes[stretch.file.id].stretches.append(own)
    return list(passes.values())


def _packed_steps(done: FileMetricsPass) -> list[bytes]:
    steps = map(done.steps.of, range(len(done.stretches)))
    return [pack(each) if each.max(initial=-1) >= 0 else b"" for each in steps]


def steps_of_file(data: RunData, file: File) -> list[bytes]:
    """The packed steps of the rows of each of a file's stretches; empty for one that has none."""
    return [
        each for done in read_files(data, [file], Request(None, (), True)) for each in _packed_steps(done)
    ]


def derive_all_steps(data: RunData) -> None:
    for file in data.files:
        data.fields.packed_steps(file)
