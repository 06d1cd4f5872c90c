"""A part's filter of numbers, by the rules of `logsearch.words`: which of its blocks may hold a given one.

A number's hash picks a slot of 64 bits, and each bit stands for an equal share of the part's blocks. The slots
are compressed in chunks, after a list of uint32: the count of chunks, and where each starts and the last ends.
"""

from array import array
from collections.abc import Iterator
from itertools import accumulate

import zstandard

from logsearch.store.segment import Segment
from logsearch.words import FILTER_CHUNK, number_slot

_CHUNK_BYTES = 8 * FILTER_CHUNK


def encode_filter(slots: memoryview) -> bytes:
    data = slots.cast("B")
    # Most bytes are zero, in runs too short to be worth finding.
    compressor = zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6)
    )
    chunks = [compressor.compress(data[at : at + _CHUNK_BYTES]) for at in range(0, len(data), _CHUNK_BYTES)]
    bounds = accumulate(map(len, chunks), initial=4 * (len(chunks) + 2))
    return b"".join([array("I", [len(chunks), *bounds]), *chunks])


def blocks_with_number(segment: Segment, digits: str, part: int) -> Iterator[int]:
    data, blocks = segment.table(part, "numbers"), segment.part_blocks(part)
    chunk, slot = divmod(number_slot(digits, array("I", data[:4])[0] * FILTER_CHUNK), FILTER_CHUNK)
    start, end = array("I", data[4 * chunk + 4 : 4 * chunk + 12])
    bits = int.from_bytes(zstandard.decompress(data[start:end])[8 * slot : 8 * slot + 8], "little")
    while bits:
        bit = (bits & -bits).bit_length() - 1
        bits &= bits - 1
        yield from blocks[-(bit * len(blocks) // -64) : -((bit + 1) * len(blocks) // -64)]
