"""What a log's path says: its run, its rank and attempt, and which log it is a rotated part of.

Everything here depends on the one path alone, so a run's name never changes as other files arrive.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from logsearch.lazy_regex import lazy_regex

MEMBER = "!/"
"""Stands between an archive's path and a member's name."""

USUAL_SUFFIXES = (".log", ".out", ".err")

NAMES_KEPT = 16_384
"""What so many names say is remembered, since those such as rank7.log recur in every job."""

_COMPRESSED = lazy_regex(r"(?<=[^/])(?:\.(?:gz|gzip|zst|zstd|bz2|xz))+$", re.I)
_ARCHIVE = lazy_regex(r"(?<=[^/])\.(?:tar|tgz|tbz2?|txz|tzst|zip)$", re.I)
# Only after a log's suffix, since `seed.1` and `seed.2` are two runs. Longer numbers are job ids.
_ROTATED = lazy_regex(
    r"((?:log|\.out|\.err|\.txt|\.jsonl?|stdout|stderr|messages|dmesg))"
    r"(?:\.(\d{1,3})|[-._](?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[-_T.]?[-:\d]{2,10})?|\.(?:old|prev|bak))$",
    re.I | re.A,
)
_ROTATED_ENDS = "0123456789-:dvkDVK"  # its last character, which spares most names the search
_SUFFIX = lazy_regex(r"(?<=.)\.([a-z]{1,6}|ipynb)$", re.I | re.A)
_LOG_SUFFIXES = ("log", "out", "err", "stdout", "stderr", "output", "error")
_TOKEN = lazy_regex(
    r"[-_.](?=[eghlnorsw])(?:"
    r"(?<!lora[-_.])(?<!low[-_.])(?:global[-_]?)?rank[-_.=]?(?P<rank>\d{1,7})(?:[-_]?of[-_]?\d+)?"
    r"|(?:local[-_]?rank|workerlog)[-_.=]?(?P<local>\d{1,4})"
    r"|(?:node(?:[-_]?rank)?|host|nid|worker)[-_.=]?(?P<node>\d{1,9})"
    r"|std(?:out|err)|(?<![-_])(?:out|err)(?![-_])"
    r")(?=$|[-_.])",
    re.I | re.A,
)
_PBS = lazy_regex(r"(.+)\.[oe](\d{3,}(?:[-.]\d+)?)")  # and Grid Engine: job.o123, job.e123
_SUBMITIT = lazy_regex(r"(\d+(?:_\d+)?)_\d+_log(\.(?:out|err))")  # JOB_TASK_log.out
_JOB_FOLDER = lazy_regex(
    r"(?:offline-)?run-\d{8}_\d{6}-\w+"  # wandb
    r"|session_\d{4}-\d\d-\d\d_[-_\d]+"  # Ray
)
_TORCHRUN_ATTEMPT = "attempt_"
_TORCHRUN_WORKER = lazy_regex(rf"/{_TORCHRUN_ATTEMPT}([0-9]{{1,6}})/([0-9]{{1,4}})\Z")
TORCHRUN_SUFFIX = r"[a-z0-9_]{8}"
"""The random characters that torchrun adds to the rendezvous id on each node."""
# Only a job id makes those folders one run.
_TORCHRUN_NODE = lazy_regex(r"(?!20\d{6}_)(\d{5,})_(?!\d{8})" + TORCHRUN_SUFFIX)
# kubelet's folder of a pod, and the end of a pod's name that tells it from the others of its job
_POD = lazy_regex(
    r"([a-z0-9-]+_[a-z0-9.-]+?)(?:-[b-df-hj-np-tv-xz24-9]{5})?_[0-9a-f]{8}(?:-?[0-9a-f]{4}){4}[0-9a-f]{8}"
)
_REPLICA = lazy_regex(r"-(?:master|worker|chief|ps|launcher|head|node)s?(?:-\d{1,4}){0,2}$")
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_RANK_FOLDER_DEPTH = 3
_PLAIN_FOLDERS = ("", "log", "logs", "out", "output", "outputs", "results", "slurm")


class Naming(NamedTuple):
    prefixes: Sequence[str]
    """What a run's name may start with, longest first. For `a/b/fit.log`, they are "a/b/", "b/" and ""."""
    stem: str  # what the name ends in, such as "fit"
    suffix: str  # one that is not a log's, and so sets the file apart from `name.log`
    family: str  # equal for the files of one run
    rank: int | None = None
    local_rank: int | None = None
    node: str = ""  # tells a job's nodes or pods apart
    attempt: int | None = None


def uncompressed(path: str) -> str:
    if path.endswith(USUAL_SUFFIXES) or not _COMPRESSED.match(path, path.rfind(".")):
        return path
    return _COMPRESSED.sub("", path)


def has_archive_name(path: str) -> bool:
    return bool(_ARCHIVE.search(uncompressed(path)))


def unrotated(path: str) -> tuple[str, int]:
    """The path that a rotated or compressed log had at first, and its age in rotations."""
    if path.endswith(USUAL_SUFFIXES):
        return path, 0
    path = uncompressed(path)
    found = path[-1:] in _ROTATED_ENDS and _ROTATED.search(path, path.rfind("/") + 1)
    return (path[: found.end(1)], int(found[2] or 0) + 1) if found else (path, 0)


def unpacked(path: str) -> list[str]:
    """Where a member would be once unpacked: in a folder of the archive's name, or beside the archive."""
    archive, _, member = path.rpartition(MEMBER)
    folder, _, name = _ARCHIVE.sub("", uncompressed(archive)).rpartition("/")
    inside = member if member.startswith(f"{name}/") else f"{name}/{member}"
    return [f"{folder}/{inside}", f"{folder}/{member}"]


def torchrun_worker(folder: str) -> re.Match[str] | None:
    """Matches the end of a worker's folder, such as `/attempt_0/3`. The groups are its attempt and its local rank."""
    return _TORCHRUN_WORKER.search(folder) if _TORCHRUN_ATTEMPT in folder else None


def _without_tokens(name: str, facts: dict[str, str]) -> str:
    dotted, rest, end = f".{name}", "", 0  # so that a token at the start has a separator too
    while token := _TOKEN.search(dotted, end):
        rest, end = rest + dotted[end or 1 : token.start()], token.end()
        if token.lastgroup:
            facts[token.lastgroup] = token[token.lastgroup]
    if not end:
        return name
    rest += dotted[end:]
    return rest if _SUFFIX.fullmatch(f"x{rest}", 1) else rest.lstrip("-_.")


@lru_cache(1024)
def _facts_of_part(name: str) -> dict[str, str] | None:
    """What a folder's name says, if that is all there is to it, as with `rank3`."""
    facts: dict[str, str] = {}
    return None if name in ("out", "err") or _without_tokens(name, facts) else facts


@lru_cache(1024)
def _folder_parts(folder: str) -> tuple[tuple[str, ...], dict[str, str], bool]:
    """A folder's parts with "" for those that name no run, its facts, and whether all in it is one run."""
    parts = folder.split("/")
    for at, part in enumerate(parts) if is_in_job_folder(f"{folder}/") else ():
        if _JOB_FOLDER.fullmatch(part):
            return (*parts[: at + 1], *[""] * (len(parts) - at - 1)), {}, True
    facts: dict[str, str] = {}
    end = len(parts)
    if end > 1 and (pod := _POD.fullmatch(parts[-2])):
        return (*parts[:-2], _REPLICA.sub("", pod[1]), ""), {"node": pod[1], "pod": ""}, True
    if torchrun := torchrun_worker(folder):
        facts.update(attempt=torchrun[1], local=torchrun[2])
        parts[-2:], end = ["", ""], end - 2
        facts["node"] = "/".join(parts[max(end - 2, 0) : end])
        if end and (node := _TORCHRUN_NODE.fullmatch(parts[end - 1])):
            parts[end - 1] = node[1]
    for at in range(max(end - _RANK_FOLDER_DEPTH, 0), end):
        if (found := _facts_of_part(parts[at])) is not None:
            parts[at] = ""
            facts = found | facts if torchrun else facts | found
    return tuple(parts), facts, bool(torchrun)


@lru_cache(NAMES_KEPT)
def _read_folder(folder: str) -> tuple[list[str], dict[str, str], bool]:
    """As `_folder_parts`, with `Naming.prefixes` in place of the parts."""
    if (worker := torchrun_worker(folder)) and worker[2] != "0":
        # A node's workers differ only in their local rank, so the answer for the first serves all.
        prefixes, facts, whole = _read_folder(f"{folder[: worker.start(2)]}0")
        return prefixes, facts and facts | {"local": worker[2]}, whole
    parts, facts, whole = _folder_parts(folder)
    prefixes = [""]
    for part in reversed(parts):
        prefixes.append(f"{part}/{prefixes[-1]}" if part else prefixes[-1])
    return prefixes[::-1], facts, whole


def name_template(name: str) -> str:
    """With every digit set to 0. The names of a scheduler's logs are all different, but have few templates."""
    return name.encode("utf-8", "surrogatepass").translate(_ZEROED).decode("utf-8", "surrogatepass")


@lru_cache(NAMES_KEPT)
def _read_name(name: str) -> tuple[str, str, dict[str, str]]:
    """What is left of a file's name for its run, the suffix if it is not a log's, and what else the name says."""
    if name.endswith(USUAL_SUFFIXES) and (template := name_template(name)) != name:
        if _read_name(template) == (template[:-4], "", {}):
            return name[:-4], "", {}
    facts: dict[str, str] = {}
    if name[-1:].isdigit() and (found := _PBS.fullmatch(name)):
        name = f"{found[1]}.{found[2]}"
    elif name[:1].isdigit() and (found := _SUBMITIT.fullmatch(name)):
        name = found[1] + found[2]
    stem = _without_tokens(name, facts)
    marked = stem != name
    stem = f"/{stem}" if marked else stem  # so that a bare suffix is seen as one
    suffix = ""
    if "." in stem and (found := _SUFFIX.search(stem)):
        stem = stem[: found.start()]
        if found[1].lower() not in _LOG_SUFFIXES and not (marked and found[1].lower() == "txt"):
            suffix = found[0]
    while "." in stem and (found := _SUFFIX.search(stem)) and found[1].lower() in _LOG_SUFFIXES:
        stem, suffix = stem[: found.start()], ""
    return stem.lstrip("/"), suffix, facts


def may_name_a_local_rank(path: str) -> bool:
    """A quick test, which is false only if `read_path` would find no local rank in the path."""
    lowered = path.lower()
    return _TORCHRUN_ATTEMPT in lowered or "local" in lowered or "workerlog" in lowered


def pod_of(folder: str) -> str | None:
    """The name of the pod that a container's folder of kubelet is in, less its random end."""
    found = _POD.fullmatch(folder.rpartition("/")[0].rpartition("/")[2])
    return found and found[1]


def is_in_job_folder(path: str) -> bool:
    """Whether it is in a folder of Ray or wandb, all of whose files are one job's."""
    return ("session_" in path or "run-" in path) and any(map(_JOB_FOLDER.fullmatch, path.split("/")[:-1]))


def read_path(path: str) -> Naming:
    """What a log's path says of its run, its rank and its attempt. An archive counts as a folder."""
    archives = ""
    while MEMBER in path:
        archives += path.rpartition(MEMBER)[0]
        path = unpacked(path)[0]
    folder, _, name = unrotated(path)[0].rpartition("/")
    prefixes, facts, whole = _read_folder(folder)
    stem, suffix, own = ("", "", {}) if whole else _read_name(name)
    # The archive is part of the family, or it would merge with a folder of the same name.
    family = f"{prefixes[0] if stem else prefixes[0][:-1]}{stem}\0{suffix}\0{archives}"
    if not (facts := facts | own if facts else own):
        return tuple.__new__(Naming, (prefixes, stem, suffix, family, None, None, "", None))
    rank = int(facts["rank"]) if "rank" in facts else None
    local = int(facts["local"]) if "local" in facts else None
    number = name.partition(".")[0] if "pod" in facts else facts.get("attempt", "")
    attempt = int(number[:6]) + 1 if number.isdecimal() else None
    return tuple.__new__(
        Naming, (prefixes, stem, suffix, family, rank, local, facts.get("node", ""), attempt)
    )


def run_names(naming: Naming, depth: int) -> Iterator[str]:
    """The names to try for a new run, best first. The indexed folder has `depth` parts in its path."""
    for prefix in naming.prefixes[depth::-1]:
        if name := prefix + naming.stem if naming.stem else prefix[:-1]:
            yield name
            yield name + naming.suffix
    yield "log"


def place(path: str) -> str:
    """The end of a path, from the nearest folder that says whose log it is. A move of that keeps it."""
    while MEMBER in path:
        path = unpacked(path)[0]
    folder, _, name = unrotated(path)[0].rpartition("/")
    telling = [at for at, part in enumerate(_folder_parts(folder)[0]) if part not in _PLAIN_FOLDERS]
    return "/".join([*folder.split("/")[max(telling, default=0) :], name])
