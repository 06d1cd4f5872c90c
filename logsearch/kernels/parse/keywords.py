"""One table of the words that the parsers know, looked up without regard to case."""

from __future__ import annotations

import numpy as np

from logsearch import columns
from logsearch.kernels.runtime.bits import LOWER, MIX, first_bytes, load, look, shift_down, signed
from logsearch.kernels.runtime.source import Bytes, large
from logsearch.vocabulary import EVALUATION_WORDS, WORDS

# A meaning is a kind in the high bits and, for levels, months and zones, a number in the low eight.
(
    LEVEL_WORD, MONTH, WEEKDAY, TIME_UNIT, UNIT, STEP_KEY, EPOCH_KEY, RANK_KEY, TIME_KEY, LEVEL_KEY, CONSTANT,
    TOOK, GLOBAL_STEP_KEY, COUNTER_KEY, NOT_STEP, QUALIFIER, EVALUATION, RESULT, LINK, WRAPPER, TRAINING,
    GLOBAL, FILLER, PREPOSITION, AFTER, ZONE,
) = (256 << bit for bit in range(26))  # fmt: skip

WESTMOST = 12  # hours behind UTC, from which a ZONE's number counts half hours
# CST and IST are not here, since each names several zones. They are read as stamps with no zone are.
_ZONES = {
    -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "mdt", -5: "est cdt", -4: "edt", -3: "brt",
    0: "utc gmt wet", 1: "cet bst west", 2: "cest eet sast", 3: "eest msk", 8: "hkt sgt awst", 9: "jst kst",
    9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip

_WORDS = {
    **{ZONE + int(2 * (hours + WESTMOST)): names for hours, names in _ZONES.items()},
    LEVEL_WORD + columns.TRACE: "trace",
    LEVEL_WORD + columns.DEBUG: "debug",
    LEVEL_WORD + columns.INFO: "info notice",
    LEVEL_WORD + columns.WARNING: "warn warning",
    LEVEL_WORD + columns.ERROR: "error err",
    LEVEL_WORD + columns.CRITICAL: "critical fatal",
    **{
        MONTH + n: name for n, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)
    },
    WEEKDAY: "mon tue wed thu fri sat sun",
    TIME_UNIT: "ns us ms msec s sec secs second seconds milliseconds min mins minutes h hr hrs hours day days",
    UNIT: "b kb mb gb tb kib mib gib tib bytes k m g t x w kw hz mhz ghz db fps qps reqs req "
    "gflops tflops pflops gbps mbps",
    STEP_KEY: " ".join(WORDS["step"]["keys"]),
    STEP_KEY + GLOBAL_STEP_KEY: " ".join(WORDS["step"]["global_keys"]),
    COUNTER_KEY: " ".join(WORDS["step"]["counters"]),
    NOT_STEP: "per warmup max total every each lr decay log logging save accumulation time avg",
    EPOCH_KEY: " ".join(WORDS["epoch"]["keys"]),
    RANK_KEY: "rank global_rank",
    TIME_KEY: "time timestamp ts asctime datetime time_ms _timestamp @timestamp",
    LEVEL_KEY: "level levelname severity",
    CONSTANT: "true false none null n/a",
    TOOK: "in took takes",
    QUALIFIER: "train training val valid validation test eval dev avg average mean total best max min peak lm "
    "grad learning time",
    EVALUATION: " ".join(EVALUATION_WORDS),
    RESULT: " ".join(WORDS["loss"]["words"] + WORDS["loss"]["objectives"])
    + " acc accuracy ppl perplexity score wer cer bleu auc mse rmse mae psnr ssim dice iou miou",
    LINK: "is was of",
    TRAINING: " ".join(WORDS["training"]["words"]),
    GLOBAL: "global",
    FILLER: "num number",
    PREPOSITION: "of on for after at over in",
    AFTER: "after at",
    WRAPPER: "tensor array np.float64 np.float32 np.float16 np.int64 np.int32",
}
MEANINGS: dict[str, int] = {}
for _meaning, _words in _WORDS.items():
    MEANINGS |= {word: MEANINGS.get(word, 0) | _meaning for word in _words.split()}
_BITS = 10


def _table() -> np.ndarray:
    """Open addressing; slot n is a signature at 2n and its meaning at 2n + 1."""
    table = np.zeros(2 << _BITS, np.int64)
    for word, meaning in MEANINGS.items():
        folded = bytes(byte | 0x20 for byte in word.encode())
        signature = int.from_bytes(folded[:8], "little")
        if len(word) > 8:
            signature ^= int.from_bytes(folded[-8:], "little") * int(MIX) ^ len(word)
        slot = signature * int(MIX) % (1 << 64) >> (64 - _BITS)
        while table[2 * slot]:
            slot = (slot + 1) % (1 << _BITS)
        table[2 * slot], table[2 * slot + 1] = signed(signature), meaning
    return table


_TABLE = _table()


@large
def keyword(text: Bytes, start: int, stop: int) -> int:
    """The meaning of `text[start:stop]`, or 0."""
    size = stop - start
    if size <= 0 or size > 16:
        return 0
    signature = first_bytes(look(text, start, stop) | LOWER, size)
    if size > 8:
        signature ^= (load(text, stop - 8) | LOWER) * MIX ^ size
    slot = shift_down(signature * MIX, 64 - _BITS)
    while _TABLE[np.uint64(2 * slot)] != 0 and _TABLE[np.uint64(2 * slot)] != signature:
        slot = (slot + 1) & ((1 << _BITS) - 1)
    return _TABLE[np.uint64(2 * slot + 1)]  # type: ignore[no-any-return]
