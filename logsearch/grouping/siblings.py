"""Finds the logs whose paths differ only by a host or a task's number. Their text then decides if they are one job."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from logsearch.grouping.parts import Log, Parts, torchrun_folder
from logsearch.indexer.sources.job_names import (
    may_name_a_host_or_task,
    surely_names_a_host,
    task_of,
    without_host,
)
from logsearch.indexer.sources.naming import NAMES_KEPT, name_template, pod_of


class Difference(IntEnum):
    """What the names of sibling files differ by."""

    NUMBERS = 0
    PERHAPS_HOSTS = 1
    HOSTS = 2
    HOSTS_OR_EXPERIMENTS = 3
    """Folders that only may be hosts', with numbered logs, which may as well be the tasks of each folder's own job."""


SiblingKey = tuple[str, str, Difference]
"""The folder and the name that siblings share once their difference is taken out."""


@lru_cache(64)
def _key_of_node(above: str, rendezvous: str) -> SiblingKey:
    above, _, last = above.rpartition("/")
    return f"{above}/{without_host(last) or last}/{rendezvous}", "", Difference.HOSTS


@lru_cache(NAMES_KEPT)
def _key_of_launch(folder: str) -> SiblingKey | None:
    """For a folder of torchrun or of a pod, in which names do not matter."""
    if found := torchrun_folder(folder):
        return _key_of_node(found["above"], found["id"])
    if pod := pod_of(folder):
        return folder.rsplit("/", 2)[0], re.sub(r"(?:-\d{1,4}){1,2}$", "", pod), Difference.PERHAPS_HOSTS
    return None


@lru_cache(NAMES_KEPT)
def _less_host(name: str) -> tuple[str, Difference] | None:
    if bare := without_host(name):
        return bare, Difference.HOSTS if surely_names_a_host(name) else Difference.PERHAPS_HOSTS
    return None


def _less_role_or_task(name: str) -> tuple[str, Difference] | None:
    if "master" in name or "worker" in name:
        return re.sub(r"(?:master|worker)(?:[-_]?\d+)?", "#", name), Difference.HOSTS
    return (task := task_of(name)) and (task[0], Difference.NUMBERS)


@lru_cache(1024)
def _folder_less_host(folder: str) -> tuple[str, Difference] | None:
    above, _, last = folder.rpartition("/")
    return (host := _less_host(last)) and (f"{above}/{host[0]}", host[1])


@lru_cache(NAMES_KEPT)
def _may_name_a_process(template: str) -> bool:
    """A quick test of whether a name with this `name_template` may hold a host, a role or a task's number."""
    return may_name_a_host_or_task(template) or "master" in template or "worker" in template


@lru_cache(1024)
def _folder_less_sure_host(folder: str) -> str | None:
    """The folder's path less its host's numbers, if its name surely is a host's, as `gpu-01` is and `bs128` is not."""
    host = _folder_less_host(folder)
    return host[0] if host and host[1] is Difference.HOSTS else None


def key_by_folder(log: Log) -> SiblingKey | None:
    """What the logs of one job have in common, if each node has a folder."""
    if key := _key_of_launch(log.folder):
        return key
    if not (host := _folder_less_host(log.folder)) or (
        _may_name_a_process(name_template(log.name)) and _less_host(log.name)
    ):
        return None
    if host[1] is Difference.PERHAPS_HOSTS and task_of(log.name):
        return host[0], log.name, Difference.HOSTS_OR_EXPERIMENTS
    return host[0], log.name, host[1]


@lru_cache(NAMES_KEPT)
def _less_process(name: str) -> tuple[str, Difference] | None:
    """The name less the host, the role or the task's number in it."""
    return (
        (_less_host(name) or _less_role_or_task(name)) if _may_name_a_process(name_template(name)) else None
    )


def key_by_name(log: Log) -> SiblingKey | None:
    """What the logs of one job have in common, if their names tell its nodes or tasks apart.

    Numbered tasks may be in the folders of several hosts.
    """
    if _key_of_launch(log.folder) or not (less := _less_process(log.name)):
        return None
    name, difference = less
    return (
        (difference is Difference.NUMBERS and _folder_less_sure_host(log.folder)) or log.folder,
        name,
        difference,
    )


def candidates_by_folder(parts: Parts) -> Iterator[Log]:
    """A quick selection that includes every log with a `key_by_folder`."""
    for folder, logs in parts.folders.items():
        if _key_of_launch(folder) or _folder_less_host(folder):
            yield from logs


def candidates_by_name(parts: Parts) -> Iterator[Log]:
    """A quick selection that includes every log whose `key_by_name` is another's.

    In a plain folder, such names differ only in their digits.
    """
    for folder, logs in parts.folders.items():
        names = parts.names_in.get(folder, "")
        if not names.isascii() or "master" in names or "worker" in names or _folder_less_sure_host(folder):
            yield from logs
        elif names:
            counts = Counter(bare := names.encode().translate(None, b"0123456789#").split(b"/")[1:-1])
            yield from (log for log, own in zip(logs, bare, strict=True) if counts[own] > 1)
