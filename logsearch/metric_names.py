"""What a key that the kernels found is called, and whether it names a measurement."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from logsearch.columns import PROGRESS

BAR_RATE = "bar_rate"
OWN = "="
"""Goes before the key of a point that a user's extractor found. The kernels find no such key."""


class Kind(IntEnum):
    NEVER = 0  # an identifier, an address, a position in a source file, a piece of prose
    SETTING = 1  # a measurement only in a record that reports progress
    UNKNOWN = 2  # a measurement if those beside it are
    MEASURE = 3
    ALONE = 4  # a measurement that says nothing about those beside it


class Series(NamedTuple):
    name: str
    unit: str | None
    kind: Kind


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME_UNITS = "[nuµm]?s|m?secs?|(?:milli)?seconds?|mins?|minutes|h|hrs?|hours|days?"
_DURATION = re.compile(_TIME_UNITS, re.IGNORECASE)
_UNIT = re.compile(
    rf"{_TIME_UNITS}|[kmgt]?i?b|bytes|%|w|[kmg]?hz|[gtp]flops|[a-z ]+(?:/[a-z ]+)+", re.IGNORECASE
)
_BYTE_RATE = re.compile(r"[kmgt]?i?b/s(?:ec)?", re.IGNORECASE)
_BRACKETED = re.compile(r" ?[(\[]([^()\[\]]*)[)\]]$")
_PLURAL = re.compile(r"(?<=[A-Za-z])(?<![Tt]ime)(?<!ency)(?<!tion)(?<!psed)\(s\)$")  # `GPU(s)`, not `time(s)`
_DECORATION = re.compile(
    r"^.*\w{5}\. (?=[A-Z])|^[^\w]+|^(?:INFO|DEBUG|WARN|WARNING|(?:and|with)(?: the)?|the) "
)
_ELAPSED = re.compile(r"(?<=\S) (?:in|took|takes|after)$")
_NO_NAME = re.compile(
    r"\.(?:py|cc|cpp|cu|c|h|go|rs|sh)$|^0x|_used_(?:to|for)_|^(?:v_num|STEP|JOB|gpu|GPUs?|DP|PP|micro_step)$"
)
_MOMENT = re.compile(r"(?<![a-z])(?:start|end|finish|begin|current|unix|creation)[_ ]?time$", re.IGNORECASE)
_RESULTS = frozenset(("loss", "acc", "accuracy", "reward"))
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")

# The last word of a key decides these.
_IDENTIFIERS = _words(
    "pid ppid tid uid gid id uuid port version lineno line errno exitcode code rank device node host seed "
    "timestamp addr address index idx signal proc cuda python driver date ranks capability capabilities"
)
_PROSE = _words(
    "a an the to at of on in for from by with and or than is are was be been has have as after before about "
    "since until over under reached"
)
_WAITING = _words("retry retrying sleep sleeping wait waiting will again")

# Any word of a key decides these.
_SETTINGS = _words(
    "decay coef coeff coefficient multiplier factor alpha beta gamma eps epsilon window interval freq frequency "
    "timeout limit threshold target capacity dropout smoothing patience every period config goal"
)
_SETTINGS_WITHOUT_UNIT = _words(
    "size weight num n number count max min warmup clip scale steps type mode dim layers len length start stop "
    "init initial base opt"
)
_MEMORY = _words("memory mem ma ca used allocated vram rss")
_MEASURES = _MEMORY | _words(
    "loss losses acc accuracy ppl perplexity throughput latency percentile runtime time elapsed duration percent "
    "tflops mfu tps wps qps ttft itl tpot reward rewards gnorm bleu rouge wer cer auc auroc recall "
    "iou miou psnr ssim fid mse mae rmse nll bpc bpb entropy kl score speed utilization usage busbw algbw "
    "bandwidth"
)
_MEASURE_PHRASE = re.compile(
    r"grad(?:ient)?[_ ]norm|per[_ ]sec|hit[_ ]rate|(?:absolute|squared|eval|val|test)[_ ]error|"
    r"(?<![a-z])(?:f1|top-?[15]|m?AP(?:@?\d*)?)$"
)


def _kind(name: str, last: str, unit: str) -> Kind:
    """`last` is what follows the key's last space: `loss_A` and `tokens_in` are no prose."""
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or _NO_NAME.search(name) or _MOMENT.search(name):
        return Kind.NEVER
    if last.lower() in _PROSE or words[-1] in ("start", "stop") and len(words) == 2 and not unit:
        return Kind.NEVER
    of_a_result = words[0] in _RESULTS and last == name  # `loss_node`
    if words[-1] in _IDENTIFIERS and words[-2:-1] != ["per"] and not (unit or "/" in name or of_a_result):
        return Kind.NEVER
    present = set(words)
    if present & _WAITING and unit or present & _SETTINGS or (name.isupper() and "_" in name and not unit):
        return Kind.SETTING
    if _DURATION.fullmatch(unit) or ("/" in unit and not _BYTE_RATE.fullmatch(unit)):
        return Kind.MEASURE
    if "size" in present or (present & _SETTINGS_WITHOUT_UNIT and not unit and not present & _MEMORY):
        return Kind.SETTING
    return Kind.MEASURE if present & _MEASURES or _MEASURE_PHRASE.search(name) else Kind.UNKNOWN


@lru_cache(maxsize=1 << 16)
def series_of(key: str, unit: str) -> Series:
    """The name and unit that users see, from a key and a unit as printed."""
    if key.startswith(OWN):
        return Series(key.removeprefix(OWN), unit or None, Kind.ALONE)
    key = _PLURAL.sub("s", key)
    bracketed = _BRACKETED.search(key)
    if bracketed and _UNIT.fullmatch(bracketed[1]):
        key, unit = key[: bracketed.start()], unit or bracketed[1]
    if _DURATION.fullmatch(unit):
        key = _ELAPSED.sub("", key)
    name = "_".join(_DECORATION.sub("", key).replace(" / ", "/").split())
    last = key.rpartition(" ")[2]
    return Series(name, unit or None, Kind.ALONE if name == BAR_RATE else _kind(name, last, unit))


def is_measured(kinds: Any, records: Any, flags: Any, steps: Any) -> Any:
    """A mask of the points that are measurements, judged by what each one's own record says.

    A record measures if it states a step or other progress, or if it names a measurement and no more settings
    than measurements.

    Args:
        kinds: For each point, `series_of(key, unit).kind`.
        records: For each point, its record's index into `flags` and `steps`.
        flags: The `flags` column of the records.
        steps: Their `step` column.
    """
    if not len(kinds):
        return kinds != 0
    measures = np.bincount(records, kinds == Kind.MEASURE, len(flags))
    settings = np.bincount(records, kinds == Kind.SETTING, len(flags))
    measuring = (steps >= 0) | (flags & PROGRESS != 0) | ((measures > 0) & (measures >= settings))
    return (measuring[records] & (kinds != Kind.NEVER)) | (kinds == Kind.ALONE)
