"""What a key that the kernels found is called, and whether it names a measurement."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from logsearch.columns import FIXED_STRINGS, OWN, Mark
from logsearch.kernels.parse.keywords import EPOCH_KEY, GLOBAL_STEP_KEY, MEANINGS, STEP_KEY
from logsearch.lazy_regex import lazy_regex
from logsearch.vocabulary import LOSS, PHASES, WORDS

BAR_RATE = "bar_rate"
MARKS = {FIXED_STRINGS[mark]: mark for mark in range(Mark.PIPES, len(FIXED_STRINGS))}


class Kind(IntEnum):
    NEVER = 0  # an identifier, an address, a position in a source file, a piece of prose
    SETTING = 1  # a measurement only in a record that reports progress
    UNKNOWN = 2  # a measurement if those beside it are
    DECIMAL = 3  # a measurement if its value is a fraction, as with `precision`
    MEASURE = 4
    ALONE = 5  # a measurement that says nothing about those beside it


class Counts(IntEnum):
    """The greater goes before the lesser as a step."""

    NOTHING = 0
    EPOCH = 1
    ROUND = 2  # a step in a table or a box
    STEP = 3
    GLOBAL = 4


class Series(NamedTuple):
    name: str
    unit: str | None
    kind: Kind
    counts: Counts = Counts.NOTHING
    plausible: bool = False  # whether a value of many digits would make it a measurement
    phased: bool = False  # whether its name tells training from evaluation
    mark: int = 0  # the `Mark` of a point that is no pair. Its name is then its text.
    alias: str = ""  # another name that finds it


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME_UNITS = "[nuµm]?s|m?secs?|(?:milli)?seconds?|mins?|minutes|h|hrs?|hours|days?"
_DURATION = lazy_regex(_TIME_UNITS, re.IGNORECASE)
_UNIT = lazy_regex(
    rf"{_TIME_UNITS}|[kmgt]?i?b|bytes|%|w|[kmg]?hz|[gtp]flops|[a-z ]+(?:/[a-z ]+)+", re.IGNORECASE
)
_BYTE_RATE = lazy_regex(r"[kmgt]?i?b/s(?:ec)?", re.IGNORECASE)
_BRACKETED = lazy_regex(r" ?[(\[]([^()\[\]]*)[)\]]$")
_PLURAL = lazy_regex(r"(?<=[A-Za-z])(?<![Tt]ime)(?<!ency)(?<!tion)(?<!psed)\(s\)$")  # `GPU(s)`, not `time(s)`
_DECORATION = lazy_regex(
    r"^.*\w{5}\. (?=[A-Z])|^[^\w]+|^(?:INFO|DEBUG|WARN|WARNING|(?:and|with)(?: the)?|the) "
)
_LINK = lazy_regex(r"(?<=\w) (?:is|was)$|\uff1a$")
_TUNED = lazy_regex(r"(?:^|_)(?:lr|wd|momentum)(?:_|$)|learning_rate|warm(?:up|down)", re.IGNORECASE)
_NO_SHARE = lazy_regex(r"mem|usage|used|time|allocated", re.IGNORECASE)
_ELAPSED = lazy_regex(r"(?<=\S) (?:in|took|takes|after)$")
_NO_NAME = lazy_regex(
    r"\.(?:py|cc|cpp|cu|c|h|go|rs|sh)$|^0x|_used_(?:to|for)_|^(?:v_num|STEP|JOB|gpu|GPUs?|DP|PP|micro_step|vs\.?)$|"
    r"(?i:(?:^|_)(?:eta|remaining|progress)$|^(?:process|thread)$)"
)
_MOMENT = lazy_regex(r"(?<![a-z])(?:start|end|finish|begin|current|unix|creation)[_ ]?time$", re.IGNORECASE)
_RESULTS = frozenset((*WORDS["loss"]["words"], *WORDS["loss"]["objectives"], "acc", "accuracy"))
_WORD = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")

# The last word of a key decides these.
_IDENTIFIERS = _words(
    "task pid ppid tid uid gid id uuid port version lineno line errno exitcode code rank device node host seed "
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
    "timeout limit threshold target capacity dropout smoothing patience every period config goal requested"
)
_SETTINGS_WITHOUT_UNIT = _words(
    "size weight num n number count max min warmup clip scale steps type mode dim layers len length start stop "
    "init initial base opt"
)
_MEMORY = _words("memory mem ma ca used allocated vram rss")
_MEASURES = (
    _MEMORY
    | _RESULTS
    | _words(
        "losses ppl perplexity throughput latency percentile runtime time elapsed duration percent "
        "tflops mfu tps wps qps ttft itl tpot rewards gnorm bleu rouge wer cer auc auroc recall "
        "iou miou psnr ssim fid mse mae rmse nll bpc bpb entropy kl score speed utilization usage busbw algbw "
        "bandwidth"
    )
)
_MEASURES |= _words(
    "dice dsc cider meteor spearman spearmanr pearson pearsonr correlation mcc kappa ndcg mrr auprc aupr "
    "sensitivity specificity lpips mape rew xent logloss fscore jaccard chrf eer stoi pesq elbo ips "
    "prec correct success nmi ari iu"
)
_MEASURE_PHRASE = lazy_regex(
    r"grad(?:ient)?[_ ]norm|per[_ ]sec|(?:hit|win|pass|error)[_ ]rate|(?:absolute|squared|eval|val|test)[_ ]error|"
    rf"(?i:exact[_ ]match|iou$|{LOSS}$|^r\^?2$|@\d+$|^hd_?95$|(?<![a-z])(?:f1|top-?[15])(?!\d)|^map(?:@|_?\d))|"
    r"损失|准确率|精度|召回率|"
    r"(?<![a-z])(?:m?AP|mAR)(?:[@_]?[\d.:-]*|[sml])$"
)
_DECIMALS = _words(
    "precision error err cost fps return returns successes em sdr train training val valid validation test dev"
)
_PER_SECOND = lazy_regex(
    r"(?:/|per_?|(?:imgs?|images|toks?|tokens|samples)_)(?:s|sec|second)(?![a-z])|flops|^bar_rate",
    re.IGNORECASE,
)
_RATES = _words("throughput speed tps wps qps ips fps sps ups mfu bandwidth busbw algbw")
_DURATIONS = _words(
    "time timing runtime walltime duration elapsed latency dt ms sec secs seconds ttft itl tpot"
)
_SETTING_PHRASE = lazy_regex(r"gpu_memory_utilization|mem_fraction|^(?:cfg|config|args)\.")
_PHASE_OF_WORD = dict.fromkeys(WORDS["training"]["words"], 0) | {
    word: PHASES.index(phase) for phase, words in WORDS["evaluation"].items() for word in words
}
_GLOBAL_STEP = lazy_regex(
    r"(?:\w*[_/])?(?:(?:total|num)_(?:time|num|env_)steps|timesteps_total|env(?:ironment)?_steps|global_step|totalenvinteracts)"
)


def phase_of(word: str) -> int | None:
    """An index into PHASES, which is 0 for training; None for a word of another kind."""
    return _PHASE_OF_WORD.get(word.lower())


def is_rate(name: str, unit: str | None) -> bool:
    """Whether it measures work per time, so that more is faster."""
    above, slash, below = (unit or "").partition("/")
    if _DURATION.fullmatch(above) or (slash and _DURATION.fullmatch(below.partition("/")[0])):
        return not _DURATION.fullmatch(above)
    return bool(
        _PER_SECOND.search(f"{name} {unit}") or _RATES.intersection(map(str.lower, _WORD.findall(name)))
    )


def is_duration(name: str, unit: str | None) -> bool:
    timed = unit and _DURATION.fullmatch(unit.partition("/")[0])
    words = set(map(str.lower, _WORD.findall(name)))
    return not is_rate(name, unit) and bool(timed or words & _DURATIONS)


def _counts(name: str) -> Counts:
    last = name.lower().rpartition("/")[2].lstrip("#_")
    meaning = MEANINGS.get(last, 0)
    if meaning & GLOBAL_STEP_KEY or _GLOBAL_STEP.fullmatch(name.lower()):
        return Counts.GLOBAL
    if "/" in name and name.partition("/")[0] not in ("train", "trainer", "time"):
        return Counts.NOTHING  # `ms/step`
    if meaning & (STEP_KEY | EPOCH_KEY):
        return Counts.STEP if meaning & STEP_KEY else Counts.EPOCH
    return Counts.ROUND if last in WORDS["step"]["columns"] else Counts.NOTHING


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
    if _SETTING_PHRASE.search(name):
        return Kind.SETTING
    if present & _WAITING and unit or present & _SETTINGS or (name.isupper() and "_" in name and not unit):
        return Kind.SETTING
    if _DURATION.fullmatch(unit) or ("/" in unit and not _BYTE_RATE.fullmatch(unit)):
        return Kind.MEASURE
    if "size" in present or (present & _SETTINGS_WITHOUT_UNIT and not unit and not present & _MEMORY):
        return Kind.SETTING
    if present & _MEASURES or _MEASURE_PHRASE.search(name):
        return Kind.MEASURE
    return Kind.DECIMAL if words[-1] in _DECIMALS else Kind.UNKNOWN


def _fraction(whole: Series, mark: int) -> Series:
    """`3/8` is mostly a position, and so counts only under the name of a result."""
    result = whole.kind in (Kind.MEASURE, Kind.DECIMAL) and not _NO_SHARE.search(whole.name)
    if mark == Mark.FRACTION:
        return whole._replace(kind=Kind.MEASURE if result else Kind.NEVER, counts=Counts.NOTHING)
    kind = Kind.MEASURE if result else min(whole.kind, Kind.UNKNOWN)
    return Series(
        f"{whole.name}_percent",
        "%",
        Kind.NEVER if whole.counts else kind,
        plausible=True,
        phased=whole.phased,
    )


@lru_cache(maxsize=1 << 16)
def series_of(key: str, unit: str) -> Series:
    """The name and unit that users see, from a key and a unit as printed."""
    if key.startswith(OWN):
        return Series(key.removeprefix(OWN), unit or None, Kind.ALONE)
    if key in MARKS:
        return Series("", unit or None, Kind.NEVER, mark=MARKS[key])
    if mark := MARKS.get(unit):
        if mark in (Mark.FRACTION, Mark.SHARE):
            return _fraction(series_of(key, ""), mark)
        return Series(
            key, None, Kind.NEVER, _counts(key) if mark == Mark.LEADING else Counts.NOTHING, mark=mark
        )
    key, unit = _PLURAL.sub("s", _LINK.sub("", key)), unit.replace(" / ", "/")
    if key == unit and key.startswith("/"):  # `310/s/gpu`
        key = "rate" + key[2:] if key.startswith("/s/") else "rate"
    bracketed = _BRACKETED.search(key)
    if bracketed and _UNIT.fullmatch(bracketed[1]):
        key, unit = key[: bracketed.start()], unit or bracketed[1]
    if _DURATION.fullmatch(unit):
        key = _ELAPSED.sub("", key)
    name = "_".join(_DECORATION.sub("", key).replace(" / ", "/").split())
    if key in ("it/s", "s/it"):  # the end of a bar that another process has torn
        return Series(name, unit or None, Kind.SETTING)
    if name == BAR_RATE:
        return Series(name, unit or None, Kind.ALONE)
    phased = any(phase_of(word) is not None for word in _WORD.findall(name))
    kind = _kind(name, key.rpartition(" ")[2], unit)
    first, _, rest = name.partition("/")
    alias = rest if phase_of(first) is not None else ""
    return Series(name, unit or None, kind, _counts(name), not _TUNED.search(name), phased, alias=alias)
