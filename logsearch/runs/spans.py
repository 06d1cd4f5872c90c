"""Derives a fact of a large run in pieces, so that it takes all cores, and only what is new after growth."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from logsearch.runs.cache.facts import Fact
from logsearch.runs.cache.packing import pack, restored, unpack
from logsearch.runs.run import RunData
from logsearch.runs.stretch import FileStretch, Stretch
from logsearch.store.catalog import File

Value = TypeVar("Value")

SPAN = 16 << 20  # bytes of text; a run of more than two is large


class Span(NamedTuple):
    """Consecutive stretches of a run: whole files, or a part of one.

    A large file is cut into spans from its start, so all but its last stay the same when it grows.
    """

    parts: list[FileStretch]
    number: int | None = None  # None if it is all that is read of a small run

    @property
    def is_kept(self) -> bool:
        return self.number is not None

    def stretches(self) -> Iterator[tuple[Stretch, range]]:
        """Each of its stretches, with the indices of that stretch's `parts` that are in the span."""
        for stretch, own in groupby(self.parts, attrgetter("whole")):
            indices = [part.index for part in own]
            yield stretch, range(indices[0], indices[-1] + 1)

    def rows(self) -> Iterator[tuple[Stretch, slice]]:
        """Likewise, with the rows of those parts."""
        for stretch, parts in self.stretches():
            yield stretch, slice(stretch.part_rows[parts.start], stretch.part_rows[parts.stop])


def _size(part: FileStretch) -> int:
    sizes, blocks = part.whole.segment.blocks.size, part.extent.blocks
    return sizes[blocks.stop] - sizes[blocks.start]


def spans_of(data: RunData) -> list[Span]:
    spans, size = list[Span](), SPAN
    for part in data.parts:
        beside_large_file = spans and max(part.file.size, spans[-1].parts[-1].file.size) > SPAN
        if (not part.extent.number and (size >= SPAN or beside_large_file)) or (
            size >= SPAN and part.file.size > SPAN
        ):
            spans.append(Span([], len(spans)))
            size = 0
        spans[-1].parts.append(part)
        size += _size(part)
    return spans


def _kept(data: RunData, fact: Fact, span: Span, needs: Sequence[Fact]) -> bytes | None:
    return data.reader.cache.find_part(
        fact.label, data.run, span.number or 0, data.content_key(span.parts, needs)
    )


def packed_span_fact(data: RunData, fact: Fact, span: Span, needs: Sequence[Fact]) -> bytes:
    """From the cache, or else derived here and added to it."""
    if (packed := _kept(data, fact, span, needs)) is None:
        packed = pack(fact.derive(data, span))
        data.reader.cache.add(
            fact.label, data.run, packed, span.number or 0, data.content_key(span.parts, needs)
        )
    return packed


def span_fact(data: RunData, fact: Fact, kind: type[Value], span: Span, needs: Sequence[Fact]) -> Value:
    return restored(kind, unpack(packed_span_fact(data, fact, span, needs)))  # type: ignore[no-any-return]


def over_spans(
    data: RunData,
    fact: Fact,
    kind: type[Value],
    needs: Sequence[Fact] = (),
    files: Sequence[File] | None = None,
) -> list[tuple[Span, Value]]:
    """The spans that have any of these files, or all, each with a fact of it.

    The fact's function takes `(run_data, span, *arguments)`, returns a `kind`, and may use those facts of the whole
    run that it `needs`. A small run is one span, whose fact is not kept.
    """
    wanted = data.files if files is None else files
    if sum(file.size for file in data.files) <= 2 * SPAN or any(file.edited for file in wanted):
        span = Span([part for file in wanted for part in data.stretches_of(file)])
        return [(span, fact.derive(data, span))] if span.parts else []
    ids = {file.id for file in wanted}
    spans = {
        n: span
        for n, span in enumerate(data.derived(spans_of))
        if any(part.file.id in ids for part in span.parts)
    }
    packed = {number: kept for number, span in spans.items() if (kept := _kept(data, fact, span, needs))}
    sizes = {number: sum(map(_size, span.parts)) for number, span in spans.items() if number not in packed}
    for number in data.reader.derive_spans(data, fact, sizes, needs):
        packed[number] = packed_span_fact(data, fact, spans[number], needs)
    return [(span, restored(kind, unpack(packed.pop(number)))) for number, span in spans.items()]
