"""Tells from a name and the first bytes whether a file is a log, a wrapper around others, or neither."""

import re

from logsearch.indexer.sources.naming import USUAL_SUFFIXES, unrotated
from logsearch.lazy_regex import lazy_regex

HEAD = 4096
HOLE = bytes(HEAD)
_STRAY = 3

_BINARY_SUFFIX = lazy_regex(
    r"\.(?:pt|pth|ckpt|safetensors|distcp|nemo|gguf|onnx|h5|hdf5|pb|bin|npy|npz|pkl|pickle|msgpack"
    r"|parquet|arrow|tfrecords?|wandb|nsys-rep|ncu-rep|qdrep|sqlite|sqsh|sif|so|pyc|whl|jar|docx|xlsx|pptx"
    r"|png|jpe?g|gif|webp|pdf|mp4|wav|flac|data-\d+-of-\d+)$",
    re.I,
)
_EVENTS = lazy_regex(r"events\.out\.tfevents\.", re.I)
_LOG_NAME = lazy_regex(r"(?:\.(?:log|out|err|txt|[oe]\d{3,})|/std(?:out|err))$", re.I)
_MAGIC = lazy_regex(
    rb"(?P<gzip>\x1f\x8b\x08)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
    rb"|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<binary>\x7fELF|\x89PNG\r\n|\x00\x05\x16\x07|PK\x03\x04.{26}[^\x00]{0,200}?(?:/data\.pkl|\.npy))"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)"
    rb"|(?P<tar>.{257}ustar(?:\x0000|  \x00)|.{99}\x00[ 0-7][ 0-7\x00]{47}[ 0-7]{6}\x00 )"  # or the older V7
    rb"|(?P<utf_32_le>\xff\xfe\x00\x00[^\x00].\x00\x00)|(?P<utf_32_be>\x00\x00\xfe\xff)"
    # Lines of bytes can start with the same mark by chance, but then hold no ASCII character in UTF-16.
    rb"|(?P<utf_16_le>\xff\xfe(?:(?:..)*?[\n -~]\x00|[^\n]*\Z))"
    rb"|(?P<utf_16_be>\xfe\xff(?:(?:..)*?\x00[\n -~]|[^\n]*\Z))",
    re.S,
)
_PACKED_NAME = lazy_regex(r"\.(?:gz|zst|bz2|xz|tgz|tar|zip)$", re.I)
_NOT_CONTROLS = bytes([*range(7, 14), 27, *range(32, 256)])


def has_binary_name(path: str) -> bool:
    by_suffix = not path.endswith(USUAL_SUFFIXES) and _BINARY_SUFFIX.match(path, path.rfind("."))
    return bool(by_suffix or _EVENTS.match(path, path.rfind("/") + 1))


def has_packed_name(path: str) -> bool:
    return not path.endswith(USUAL_SUFFIXES) and bool(_PACKED_NAME.match(path, path.rfind(".")))


def has_log_name(path: str) -> bool:
    return path.endswith(USUAL_SUFFIXES) or bool(_LOG_NAME.search(unrotated(path)[0][-24:]))


def magic(head: bytes) -> str | None:
    """A compression, "tar", "zip", an encoding or "binary", if the first bytes say so."""
    found = _MAGIC.match(head)
    return found.lastgroup.replace("_", "-") if found and found.lastgroup else None


def reads_as_text(sample: bytes) -> bool:
    """Random bytes are 9% control characters. A run of NULs, as a crash leaves in a log, is not counted."""
    if 0 in sample:
        sample = re.sub(rb"\x00{16,}", b"", sample)
    return bool(sample) and len(sample.translate(None, _NOT_CONTROLS)) <= len(sample) // 32 + 1


def has_other_encoding(sample: bytes, is_log: bool) -> bool:
    """Whether it seems to be text that a search in UTF-8 would not find. A log may have a few stray bytes."""
    if 0 in sample:
        nuls = sorted(sample[start::2].count(0) for start in range(2))
        if 4 * nuls[1] > len(sample) and not nuls[0]:  # UTF-16 with no byte-order mark
            return True
    if not is_log or sample.isascii():
        return False
    return sample.decode(errors="replace").count("\ufffd") > _STRAY and reads_as_text(sample)


def is_pickled_dump(head: bytes) -> bool:
    """Whether it is what PyTorch's flight recorder writes by default. Loading a pickle can run any code."""
    return head.startswith(b"\x80") and any(
        key in head for key in (b"pg_config", b"pg_status", b"collective_seq_id")
    )
