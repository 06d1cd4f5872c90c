"""zstd frames, and lists of them from which one chunk can be read alone.

Such a list starts with uint32s: the count of chunks, where each starts, and where the last ends.
"""

import struct
import threading
from itertools import accumulate
from typing import Any

import zstandard

from logsearch.errors import LogsearchError
from logsearch.kernels.runtime import native
from logsearch.kernels.text.layout import DIGIT_CHUNK, MISBUILT_MESSAGE

_SETTINGS: dict[str, dict[str, Any]] = {
    "text": {"min_match": 7, "hash_log": 15},
    "digits": {"min_match": 5, "hash_log": 11},  # short matches in random digits cost more than they save
    "noise": {"min_match": 7, "hash_log": 6},  # has no matches to find
}
_thread = threading.local()


def pack(data: bytes | memoryview, kind: str = "text") -> bytes:
    if (compressor := getattr(_thread, kind, None)) is None:
        parameters = zstandard.ZstdCompressionParameters.from_level(1, **_SETTINGS[kind])
        compressor = vars(_thread)[kind] = zstandard.ZstdCompressor(compression_params=parameters)
    return compressor.compress(data)


def _decompressor() -> zstandard.ZstdDecompressor:
    if (decompressor := getattr(_thread, "decompressor", None)) is None:
        decompressor = _thread.decompressor = zstandard.ZstdDecompressor()
    return decompressor


def unpack(frame: bytes | memoryview) -> bytes:
    return _decompressor().decompress(frame)


def unpack_start(frame: bytes, size: int) -> bytes:
    """The first `size` bytes of what a frame holds."""
    return _decompressor().stream_reader(frame).read(size)


def unpacked_size(frame: bytes) -> int:
    return zstandard.frame_content_size(frame)


def _listed(chunks: list[bytes]) -> bytes:
    bounds = accumulate(map(len, chunks), initial=4 * (len(chunks) + 2))
    return b"".join([struct.pack(f"<{len(chunks) + 2}I", len(chunks), *bounds), *chunks])


def pack_digits(digits: memoryview) -> bytes:
    """In chunks of DIGIT_CHUNK, with two in each byte. zstd then takes half as long, both ways."""
    pairs, step = memoryview(bytearray(-(len(digits) // -2))), DIGIT_CHUNK // 2
    if pairs and native.library().pair_digits(*map(native.address, (digits, pairs)), len(digits)):
        raise LogsearchError(MISBUILT_MESSAGE)
    return _listed([pack(pairs[at : at + step], "digits") for at in range(0, len(pairs), step)])


def pack_sparse(data: memoryview) -> bytes:
    """Two chunks: a bit for each byte that is not zero, and those bytes. zstd is slow on short runs of zeros."""
    size = data.nbytes
    used, values = memoryview(bytearray(size // 8)), memoryview(bytearray(size))
    count = native.library().drop_zeros(*map(native.address, (data, used, values)), size)
    return _listed([pack(used, "noise"), pack(values[:count], "noise")])


def count_chunks(packed: bytes) -> int:
    return int.from_bytes(packed[:4], "little")


def unpack_chunk(packed: bytes, chunk: int) -> bytes:
    """Empty if there is no such chunk."""
    if chunk >= count_chunks(packed):
        return b""
    start, end = struct.unpack_from("<2I", packed, 4 * chunk + 4)
    return unpack(memoryview(packed)[start:end])


def sparse_byte(packed: bytes, place: int) -> int:
    """One byte of what `pack_sparse` took."""
    used = unpack_chunk(packed, 0)
    if not used[place >> 3] >> (place & 7) & 1:
        return 0
    before = int.from_bytes(used[: (place >> 3) + 1], "little") & (1 << place) - 1
    return unpack_chunk(packed, 1)[before.bit_count()]
