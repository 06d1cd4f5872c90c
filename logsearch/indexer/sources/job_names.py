"""What a log's name says of its job: the scheduler's id and name for it, and the stream, task or host that wrote it."""

import re
from functools import lru_cache
from typing import NamedTuple

from logsearch.indexer.sources.naming import NAMES_KEPT, unrotated
from logsearch.lazy_regex import lazy_regex

OUT_WORDS = frozenset("out output outputs stdout log logs txt ou".split())
ERR_WORDS = frozenset("err errs error errors stderr er".split())

_SEPARATOR = lazy_regex(r"[-_. ]+")
_LETTER = lazy_regex(r"(?<![^-_.])([oe])(?=[-_.]?\d{4})|(?<=\.)([oe])$")  # as in e1234.log, or job.1234.o
_OF_A_SCHEDULER = lazy_regex(r"(?i)\.(?:out|err|std(?:out|err)|[oe]|ou|er)$|slurm|job")
_ID = lazy_regex(
    r"(?i)(?:(?<=slurm[-_.])\d+|(?<=\.[oe])\d{3,}|(?:(?<![^-_. ])|(?<=job)|(?<=\b[jeo]))\d{4,9})"
    r"(?:(?P<separator>[-_.])(?P<index>\d{1,4}))?(?![^-_. ])"
)
_NO_ID = lazy_regex(
    r"(?:19|20)\d\d(?:[01]\d[0-3]\d)?|0\d*|\d000|\d*0000|1024|2048|4096|8192|16384|32768|65536|131072"
)
_SHORT_DATE = lazy_regex(r"[12]\d(?:0[1-9]|1[0-2])[0-3]\d")
_BEFORE_NO_ID = lazy_regex(
    r"(?i)(?:(?:rank|pid|node|nid|seed|steps?|iter|port|ckpt|checkpoint|epoch|len|size|bs|\d\d-\d\d|time)[-_.]|(?<![a-z\d])\d\.)$"
)
_DATE_BEFORE = lazy_regex(r"\d{8}[-_.]$")
_LONGEST_BEFORE = 16  # characters that those two can match
_SUBMITIT_ARRAY = lazy_regex(r"\d+_\d+_\d+_log\.")
_HOST = lazy_regex(
    r"(?i)(?<![^-_.])[a-z]+(?:-[a-z]+){0,2}(?:-\d{1,4}|\d+)(?:-?[a-z]{1,4}\d+|-\d{1,4}){0,3}(?![^-_.])"
)
HOST_WORD = r"(?:gpu|node|nid|host|dgx|hgx|compute|worker|server|\bip|\bcn|\b[ahb][12]00)"
_HOSTLIKE = lazy_regex(rf"(?i){HOST_WORD}[-a-z]*\d|[a-z]-?(?:0\d|\d{{3}}\b)|\d-?[a-z]+\d")
_SURELY_A_HOST = lazy_regex(rf"(?i)(?!gpu-?\d(?!\d)){HOST_WORD}[-a-z]*\d")  # `gpu1` may be a device
_TASK = lazy_regex(r"(?:^|(?<=[-_.])|(?<=task)|(?<=proc))(\d{1,4})(?:[-_.]log)?(?:\.[a-z]+)*$")
_DIGITS = lazy_regex(r"\d+")


class JobName(NamedTuple):
    id: str  # as `sacct` gives it, so with an array's index
    name: str  # what is left of the file's name; empty if that tells nothing
    task: str | None  # a small number that follows the id: an array's index, or srun's task


def file_name(path: str) -> str:
    return unrotated(path)[0].rpartition("/")[2]


@lru_cache(NAMES_KEPT)
def words_of(name: str) -> tuple[tuple[str, ...], bool]:
    """A name's words less those that tell a stream, and whether it is that of a job's stderr."""
    spelled = _LETTER.sub(lambda found: "err." if found[0] == "e" else "out.", name)
    words = [word for word in _SEPARATOR.split(spelled) if word]
    lowered = [word.lower() for word in words]
    rest = [
        word
        for word, low in zip(words, lowered, strict=True)
        if low not in OUT_WORDS and low not in ERR_WORDS
    ]
    return tuple(rest), not ERR_WORDS.isdisjoint(lowered)


def _is_id(number: str, before: str, name: str, is_float: bool) -> bool:
    """A date, a time, a size, a step or a fraction is none. A doubtful number needs a scheduler's usual `name`.

    `before` is the name up to the number, which `is_float` if `.0` follows it.
    """
    if before.lower().endswith(("slurm-", "slurm_", "slurm.", ".o", ".e")):
        return True
    if _NO_ID.fullmatch(number) or _BEFORE_NO_ID.search(before, len(before) - _LONGEST_BEFORE):
        return False
    if len(number) in (4, 6) and _DATE_BEFORE.search(before, len(before) - _LONGEST_BEFORE):
        return False
    return bool(not is_float and _OF_A_SCHEDULER.search(name)) or not (
        len(number) < 5
        or number.endswith("000")
        or _SHORT_DATE.fullmatch(number)
        or re.search(r"\d\.$", before)
    )


@lru_cache(NAMES_KEPT)
def job_of(name: str) -> JobName | None:
    """By the name of a file."""
    for found in reversed(list(_ID.finditer(name))):
        number, before = found[0].removesuffix(f"{found['separator']}{found['index']}"), name[: found.start()]
        if _is_id(number, before, name, found[0].endswith(".0")):
            has_tasks = name.endswith(("_log.out", "_log.err")) and not _SUBMITIT_ARRAY.match(name)
            is_array = found["separator"] == "_" and not has_tasks
            stem = re.sub(
                r"(?i)(?:^|[-_.])(?:slurm|job|std(?:out|err)|out(?:put)?|err(?:or)?|[oej])(?![^-_.])",
                "",
                before,
            )
            rest = stem.strip("-_. ") or "-".join(words_of(name[found.end() :])[0])
            return JobName(found[0] if is_array else number, rest, found["index"])
    return None


@lru_cache(NAMES_KEPT)
def task_of(name: str) -> tuple[str, int] | None:
    """The name less the small number that ends it, and that number."""
    found = _TASK.search(name)
    return found and (f"{name[: found.start()]}#{name[found.end(1) :]}", int(found[1]))


@lru_cache(1024)
def without_host(name: str) -> str | None:
    """The name less the numbers of the host's name in it, if it seems to have one."""
    for found in _HOST.finditer(name):
        if _HOSTLIKE.search(found[0]):
            return f"{name[: found.start()]}{_DIGITS.sub('#', found[0])}{name[found.end() :]}"
    return None


def may_name_a_host_or_task(template: str) -> bool:
    """False only if `without_host` and `task_of` find nothing in any name with this `name_template`."""
    return bool(_HOST.search(template) or _TASK.search(template))


def surely_names_a_host(name: str) -> bool:
    """`without_host` also takes such names as `bs128` and `exp01` for a host's."""
    return bool(_SURELY_A_HOST.search(name))
