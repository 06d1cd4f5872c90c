"""The kernel that writes out the words which `distinct.py` has found, for tantivy and for the Bloom filter.

A stretch has room for twice its words' bytes. Its plain words fill that from the end, and the others from the start.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import MIX, at, equal, first_one, plus, shift_down
from logsearch.kernels.runtime.source import Bytes, Int, Longs, fetch_add, fetch_or, kernel, shared
from logsearch.kernels.text.chars import SPACE
from logsearch.kernels.text.layout import WORD_SLOTS
from logsearch.kernels.text.records import LOW
from logsearch.kernels.text.templates import stretch_of
from logsearch.words import SHORTEST_RUN, SUMMARY_SLOTS

_A, _F, _Z = b"afz"


@shared
def _byte(text: Bytes, key: Int, i: int) -> int:
    """Of the word with this key, in lower case."""
    return at(text, (key & LOW) + i) | 0x20 if key < 0 else key >> 8 * i & 255


@shared
def summarise(mixed: Int, summary: Longs) -> None:
    """As `words.summary_bits` says, given the hash of the word's bytes."""
    mixed, one = (mixed ^ shift_down(mixed, 32)) * MIX, np.int64(1)
    bits = one << (mixed >> 58 & 63) | one << (mixed >> 52 & 63) | one << (mixed >> 46 & 63)
    slot = np.uint64(mixed >> 31 & SUMMARY_SLOTS - 1)
    if summary[slot] & bits != bits:
        fetch_or(summary, slot, bits)


@shared
def _spell_runs(word: int, size: int, spelled: Bytes, cursors: Longs, cursor: int) -> None:
    """Those of `words.SHORTEST_RUN`, of a word that is spelled already. Its space ends the last."""
    run = highest = 0
    for i in range(word, word + size + 1):
        byte = at(spelled, i)
        if _A <= byte <= _Z:
            run, highest = run + 1, max(highest, byte)
            continue
        if run >= SHORTEST_RUN and highest > _F:
            to = fetch_add(cursors, cursor, run + 1)
            for j in range(run):
                spelled[to + j] = at(spelled, i - run + j) - 0x20
            spelled[to + run] = SPACE
        run = highest = 0


@kernel
def spell_words(
    group: int,
    text: Bytes,
    table: Longs,
    bounds: Longs,
    stretches: int,
    cursors: Longs,
    spelled: Bytes,
    summary: Longs,
) -> None:
    """Writes the words of 64 slots, each with a space. A stretch has two cursors, one for each end of its room."""
    used = np.int64(0)
    for slot in range(64):
        used |= np.int64(1 if table[64 * group + slot] else 0) << slot
    cursor = 2 * stretch_of(64 * group, bounds, stretches, WORD_SLOTS)
    while used:
        key = table[64 * group + first_one(used)]
        used &= plus(used, -1)
        size = key >> 32 & 255 if key < 0 else first_one(equal(key, 0)) >> 3
        mixed, letters, highest = np.int64(0), 0, 0
        for i in range(size):
            byte = _byte(text, key, i)
            mixed, letters, highest = (
                (mixed ^ byte) * MIX,
                letters + (1 if _A <= byte <= _Z else 0),
                max(highest, byte),
            )
        summarise(mixed, summary)
        if letters == size:
            start = fetch_add(cursors, cursor + 1, -size - 1) - size - 1
        else:
            start = fetch_add(cursors, cursor, size + 1)
        for i in range(size):
            spelled[start + i] = _byte(text, key, i)
        spelled[start + size] = SPACE
        if letters < size and highest > _F:
            _spell_runs(start, size, spelled, cursors, cursor)
