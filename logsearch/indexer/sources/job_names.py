"""What a log's name says of its job: the scheduler's id and name for it, and the stream, task or host that wrote it."""

from functools import lru_cache
from typing import NamedTuple

from logsearch.indexer.sources.naming import NAMES_KEPT, name_template, unrotated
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
_BEFORE_AN_ID = ("slurm-", "slurm_", "slurm.", ".o", ".e")
_BEFORE_NO_ID = lazy_regex(
    r"(?i)(?:(?:rank|pid|node|nid|seed|steps?|iter|port|ckpt|checkpoint|epoch|len|size|bs|\d\d-\d\d|time)[-_.]|(?<![a-z\d])\d\.)$"
)
_DATE_BEFORE = lazy_regex(r"\d{8}[-_.]$")
_LONGEST_BEFORE = 16  # characters that those two can match
_USUAL_WORD = lazy_regex(
    r"(?i)(?:^|[-_.])(?:slurm|job|std(?:out|err)|out(?:put)?|err(?:or)?|[oej])(?![^-_.])"
)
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


class _Number(NamedTuple):
    """A number that may be a job's id, and what its surroundings say of that."""

    digits: slice
    end: int  # after any small number that follows it
    is_sure: bool
    in_usual_name: bool  # of a scheduler's output
    follows_a_point: bool  # and a digit, as a fraction does
    may_be_array: bool


@lru_cache(1024)
def _numbers_in(template: str) -> list[_Number]:
    """For the names with this `name_template`, the last first. It leaves out times, sizes and steps."""
    numbers = []
    for found in _ID.finditer(template):
        before, stop = template[: found.start()], found.start("separator") if found["index"] else found.end()
        is_sure, near = before.lower().endswith(_BEFORE_AN_ID), len(before) - _LONGEST_BEFORE
        is_time = stop - found.start() in (4, 6) and _DATE_BEFORE.search(before, near)
        if is_sure or not (is_time or _BEFORE_NO_ID.search(before, near)):
            has_tasks = template.endswith(("_log.out", "_log.err")) and not _SUBMITIT_ARRAY.match(template)
            numbers.append(
                _Number(
                    digits=slice(found.start(), stop),
                    end=found.end(),
                    is_sure=is_sure,
                    in_usual_name=bool(_OF_A_SCHEDULER.search(template)),
                    follows_a_point=before.endswith(".") and before[-2:-1].isdecimal(),
                    may_be_array=found["separator"] == "_" and not has_tasks,
                )
            )
    return numbers[::-1]


def _is_id(digits: str, after: str, number: _Number) -> bool:
    """A date, a round size or a fraction is none. A doubtful number needs a scheduler's usual name.

    `after` is any small number that follows the digits, with its separator.
    """
    if number.is_sure:
        return True
    if _NO_ID.fullmatch(digits):
        return False
    return (number.in_usual_name and after != ".0") or not (
        len(digits) < 5 or digits.endswith("000") or _SHORT_DATE.fullmatch(digits) or number.follows_a_point
    )


@lru_cache(1024)
def _less_usual_words(text: str) -> str:
    """A part of a name, less words such as `slurm` and `out` that tell no job from another."""
    return _USUAL_WORD.sub("", text).strip("-_. ")


@lru_cache(NAMES_KEPT)
def job_of(name: str) -> JobName | None:
    """By the name of a file."""
    for number in _numbers_in(name_template(name)):
        digits, after = name[number.digits], name[number.digits.stop : number.end]
        if _is_id(digits, after, number):
            rest = _less_usual_words(name[: number.digits.start]) or "-".join(words_of(name[number.end :])[0])
            return JobName(digits + after if number.may_be_array else digits, rest, after[1:] or None)
    return None


@lru_cache(NAMES_KEPT)
def task_of(name: str) -> tuple[str, int] | None:
    """The name less the small number that ends it, and that number."""
    found = _TASK.search(name)
    return found and (f"{name[: found.start()]}#{name[found.end(1) :]}", int(found[1]))


@lru_cache(1024)
def _hosts_in(template: str) -> list[tuple[int, int]]:
    """Where the names with this `name_template` have something of the shape of a host's name."""
    return [found.span() for found in _HOST.finditer(template)]


@lru_cache(1024)
def _less_numbers(host: str) -> str | None:
    """A host's name with `#` for each of its numbers, or None if it does not seem to be a host's."""
    return _DIGITS.sub("#", host) if _HOSTLIKE.search(host) else None


@lru_cache(1024)
def without_host(name: str) -> str | None:
    """The name less the numbers of the host's name in it, if it seems to have one."""
    for start, end in _hosts_in(name_template(name)):
        if bare := _less_numbers(name[start:end]):
            return f"{name[:start]}{bare}{name[end:]}"
    return None


def may_name_a_host_or_task(template: str) -> bool:
    """False only if `without_host` and `task_of` find nothing in any name with this `name_template`."""
    return bool(_hosts_in(template) or _TASK.search(template))


@lru_cache(1024)
def _has_a_sure_host(text: str) -> bool:
    return bool(_SURELY_A_HOST.search(text))


def surely_names_a_host(name: str) -> bool:
    """`without_host` also takes such names as `bs128` and `exp01` for a host's."""
    return _has_a_sure_host(name_template(name)) or _has_a_sure_host(name)  # `a100` shows in no template
