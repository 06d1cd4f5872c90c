"""A batch of blocks in one buffer, and the work that turns it into stretches of a segment."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from logsearch.errors import DamagedIndexError, LogsearchError
from logsearch.indexer.build.extractors.file import Extractor
from logsearch.indexer.build.rules import Rules
from logsearch.kernels.runtime.engine import Buffer, Engine, Lane
from logsearch.kernels.text.layout import MISBUILT_MESSAGE, PADDING
from logsearch.kernels.text.packed import Unpacked, rebuilt_blocks
from logsearch.store.checksum import digest
from logsearch.store.segment_writer import BlockRow, Part, pack_stretch
from logsearch.store.set_listing import SetTable

if TYPE_CHECKING:
    from logsearch.kernels.pipeline import Scanned

_SAMPLE = 16  # of the stretches that a GPU has checked, the host checks one in this many again


Block = tuple[int, int, bool]
"""Its start, its end, and whether it is closed by an LF after that, which is not part of the text."""


class Batch:
    """Blocks lie end to end in `buffer[:size]`. The kernels need each to end in a CR or LF."""

    SPARE = 1 + PADDING  # bytes of a buffer beyond its capacity

    def __init__(self, buffer: Buffer) -> None:
        self.buffer, self.capacity = buffer, len(buffer) - self.SPARE
        self.size = self.text_size = 0
        self.blocks: list[Block] = []

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            larger = bytearray(capacity + self.SPARE)
            larger[: len(self.buffer)] = memoryview(self.buffer)
            self.buffer, self.capacity = larger, capacity

    def add_block(self, end: int) -> None:
        closed = self.buffer[end - 1] not in b"\r\n"
        if closed:
            self.buffer[end] = 10
        self.blocks.append((self.size, end, closed))
        self.text_size += end - self.size
        self.size = end + closed

    def add_text(self, text: bytes) -> None:
        self.reserve(end := self.size + len(text))
        self.buffer[self.size : end] = text
        self.add_block(end)


def _first_blocks(ends: list[int], wanted: int) -> list[int]:
    """Cuts the blocks into stretches of about the wanted size, and of about equal size."""
    count = max(round(ends[-1] / wanted), 1)
    return sorted({0, *(bisect_left(ends, ends[-1] * n // count) + 1 for n in range(1, count + 1))})


def _checksums(buffer: memoryview, blocks: list[Block]) -> list[int]:
    return [digest(buffer[start:end]) for start, end, _ in blocks]


def _check(unpacked: Unpacked, rows: Sequence[BlockRow]) -> None:
    """The streams become the only copy of the text, so they must give back the bytes that were read."""
    texts = rebuilt_blocks(unpacked, list(accumulate((row[0] for row in rows), initial=0)))
    if any(digest(text[: row[1]]) != row[3] for text, row in zip(texts, rows, strict=True)):
        raise unpacked.source.damaged()


def _extracted(lane: Lane, scanned: "Scanned", firsts: list[int], own: list[Extractor]) -> list[bytes]:
    """What the user's extractors find in each stretch."""
    if not own:
        return [b""] * len(scanned.stretches)
    from logsearch.indexer.build.extractors.running import run_extractors, within
    from logsearch.store.parses import encode_extracted

    found = run_extractors(own, lane, scanned.visible(), scanned.offsets)
    before = [0, *accumulate(scanned.records)]
    return [encode_extracted(within(found, before[first], before[end])) for first, end in pairwise(firsts)]


class Recipe(NamedTuple):
    """How the batches of one segment are encoded."""

    stretch: int  # the size to aim for
    rules: Rules
    sets: SetTable
    is_read_back: bool  # whether all its text will be rebuilt from the disk before it counts


def _part(lane: Lane, buffer: memoryview, blocks: list[Block], recipe: Recipe, with_plain: bool) -> Part:
    from logsearch.indexer.build.unwrapping import with_statements
    from logsearch.kernels.parse.parsing import UNREAD
    from logsearch.kernels.pipeline import scan  # here, so that an update that finds nothing loads no NumPy
    from logsearch.store.parses import encode_statements

    origin, grammar, checksums = blocks[0][0], recipe.rules.grammar, _checksums(buffer, blocks)
    sizes = [end - start for start, end, _ in blocks]
    ends = [end + closed - origin for _, end, closed in blocks]
    firsts = _first_blocks(ends, recipe.stretch)
    totals = [sum(sizes[first:end]) for first, end in pairwise(firsts)]
    scanned = scan(
        lane,
        lane.upload(buffer[origin : origin + ends[-1] + PADDING]),
        ends,
        firsts,
        totals,
        grammar,
        with_plain,
    )
    newlines = [count - closed for count, (_, _, closed) in zip(scanned.newlines, blocks, strict=True)]
    rows, packed = list(zip(scanned.records, sizes, newlines, checksums, strict=True)), []
    extracted = _extracted(lane, scanned, firsts, recipe.rules.extractors)
    for number, (encoded, (first, end)) in enumerate(zip(scanned.stretches, pairwise(firsts), strict=True)):
        counts, statements = scanned.records[first:end], encode_statements(grammar.strings)
        unpacked = Unpacked(encoded.streams, len(encoded.levels), lane.memory)
        if recipe.is_read_back:
            unpacked.read_numbers()  # which checks what the word sets are counted by
        elif not lane.checks_itself or number % _SAMPLE == checksums[0] % min(_SAMPLE, len(extracted)):
            _check(unpacked, rows[first:end])
        if encoded.worst == UNREAD:
            before = sum(scanned.records[:first])
            (offsets,) = lane.download(scanned.offsets[before : before + len(encoded.levels) + 1])
            encoded, statements = with_statements(
                encoded, buffer[origin:], offsets, counts, grammar, scanned.summary
            )
        entries = recipe.sets.entries(unpacked, encoded.set_hashes, encoded.levels, counts, totals[number])
        if entries is None and not scanned.has_plain:  # an unlisted stretch needs its plain words after all
            return _part(lane, buffer, blocks, recipe, with_plain=True)
        packed.append(pack_stretch(encoded, rows[first:end], statements, extracted[number], entries))
    return Part(packed, scanned.summary.copy())


def _parts(lane: Lane, buffer: memoryview, blocks: list[Block], recipe: Recipe) -> list[Part]:
    # A record longer than a stretch seldom has a word set that is listed, and would be scanned twice.
    with_plain = recipe.sets.has_refused or any(end - start > recipe.stretch for start, end, _ in blocks)
    try:
        return [_part(lane, buffer, blocks, recipe, with_plain)]
    except DamagedIndexError:
        raise LogsearchError(MISBUILT_MESSAGE) from None
    except MemoryError as error:  # CuPy's OutOfMemoryError is one
        if len(blocks) == 1:
            start, end, _ = blocks[0]
            raise LogsearchError(f"out of memory on a block of {end - start:,} bytes: {error}") from None
    lane.release()
    halves = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]
    return [part for half in halves for part in _parts(lane, buffer, half, recipe)]


def encode(batch: Batch, engine: Engine, owner: Hashable, recipe: Recipe) -> list[Part]:
    """One part, or more when the whole batch does not fit the engine's memory. `owner` names the lane to use."""
    longest = max(end - start for start, end, _ in batch.blocks)
    with engine.suited_to(longest).lane(owner) as lane:
        return _parts(lane, memoryview(batch.buffer), batch.blocks, recipe)
