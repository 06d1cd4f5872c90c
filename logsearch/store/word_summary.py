"""A segment's Bloom filter of words. One small read rules most segments out, where opening tantivy takes a dozen.

It is a power of two of 64-bit slots, in chunks of 64 that each end in their own checksum.
"""

import os

from logsearch.store.checksum import digest
from logsearch.store.needs import Need
from logsearch.store.segment import segment_path
from logsearch.words import SUMMARY_SLOTS, summary_bits

_CHUNK_SLOTS = 64
_CHUNK = 8 * _CHUNK_SLOTS


def _sealed(chunk: bytes, number: int, count: int) -> bytes:
    return chunk + digest(chunk, count << 32 | number).to_bytes(8, "little")


def encode_summary(bits: int) -> bytes:
    """Takes all the slots as one integer. Folds them in half while under an eighth of the bits are set."""
    size = 8 * SUMMARY_SLOTS
    while size > _CHUNK and bits.bit_count() < size:
        size //= 2
        bits = bits >> 8 * size | bits & ((1 << 8 * size) - 1)
    data, count = bits.to_bytes(size, "little"), size // _CHUNK
    return b"".join(_sealed(data[n * _CHUNK : (n + 1) * _CHUNK], n, count) for n in range(count))


def _may_hold(descriptor: int, count: int, word: str) -> bool:
    """Takes the open summary, which has so many chunks."""
    slot, bits = summary_bits(word)
    number, slot = divmod(slot % (count * _CHUNK_SLOTS), _CHUNK_SLOTS)
    chunk = os.pread(descriptor, _CHUNK + 8, number * (_CHUNK + 8))
    damaged = chunk != _sealed(chunk[:_CHUNK], number, count)
    return damaged or int.from_bytes(chunk[8 * slot : 8 * slot + 8], "little") & bits == bits


def _may_satisfy(descriptor: int, count: int, need: Need) -> bool:
    if need.kind in ("all", "any"):
        return (all if need.kind == "all" else any)(
            _may_satisfy(descriptor, count, part) for part in need.parts
        )
    return need.kind != "word" or _may_hold(descriptor, count, need.text)


def may_satisfy(root: str, segment: str, need: Need) -> bool:
    """False only if no stretch of the segment does. A damaged summary rules nothing out."""
    try:
        with open(f"{segment_path(root, segment)}/summary", "rb", buffering=0) as file:
            count = max(os.fstat(file.fileno()).st_size // (_CHUNK + 8), 1)
            return _may_satisfy(file.fileno(), count, need)
    except OSError:
        return True
