"""Links the attempts that carried one training on. They share a job name or a checkpoint folder, and each resumes at a
step that the one before had reached."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from logsearch.reports.cluster.nodes import SKEW
from logsearch.tables.rows import Row

_TRIED = 20  # of the latest attempts that share a name or a folder


def attempt_name(run: str, attempt: int) -> str:
    return run if attempt == 1 else f"{run}#{attempt}"


class Link(NamedTuple):
    """What an attempt adds to a chain. Times are in microseconds."""

    run: str
    attempt: int
    order: int  # when it began, as far as that is known
    job: int  # the number in its job's id
    name: str | None  # of its job
    user: str | None
    loaded: str | None  # the folder of the checkpoint that it resumed from
    saved: str | None  # the folder of its last checkpoint
    resumed: int  # the step that it carried on from, or 0
    resume_told: bool  # whether its log says that it resumed
    first_step: int | None
    last_step: int | None
    stride: int  # between two steps that it printed
    step_times: list[int | None]  # of the first and the last
    start: int | None
    end: int | None
    gpus: int | None
    failed: bool
    file: str
    line: int

    @classmethod
    def of(cls, row: Row, modified: int) -> "Link | None":
        """From a kept row of WHY. None if it has neither steps nor a resume."""
        if "resumed" not in row:
            return None
        return cls(
            row["run"],
            row["attempt"],
            row["start_time"] or modified,
            int((row["job_id"] or "0").partition("_")[0]),
            row["job_name"],
            row.get("user"),
            row.get("loaded"),
            row.get("saved"),
            row["resumed"],
            row["resume_told"],
            row.get("first_step"),
            row.get("last_step"),
            row.get("stride", 0),
            row.get("step_times", [None, None]),
            row["start_time"],
            row["end_time"],
            row["gpus"],
            row["outcome"] == "failed",
            row["first_file"],
            row["first_line"],
        )

    @property
    def reached(self) -> int:
        return self.resumed if self.last_step is None else self.last_step

    def _shares_checkpoints(self, before: "Link") -> bool | None:
        """Whether it resumed from that attempt's checkpoints, or uses the same folder. None if that is unknown."""
        if not self.loaded:
            return True if self.saved and self.saved in (before.saved, before.loaded) else None
        if self.loaded == before.saved:
            return True
        if self.loaded == before.loaded:  # but two trainings may branch off from one checkpoint
            return not (self.saved and before.saved) or self.saved == before.saved
        return False if before.saved else None

    def _shares_job(self, before: "Link") -> bool:
        """Whether they are of one run, or have one job name. Two users' jobs of one name have nothing in common."""
        of_two_users = self.user and before.user and self.user != before.user
        return self.run == before.run or (bool(self.name) and self.name == before.name and not of_two_users)

    def carries_on(self, before: "Link") -> bool:
        """A checkpoint may be of a step that was not printed. A log that starts late resumes only if it moved on."""
        if self.resumed >= before.reached + max(before.stride, 1):
            return False
        first, last = self.step_times[0], before.step_times[1]
        if first and last and first < last - SKEW:  # they ran side by side, as the tasks of a sweep do
            return False
        shared = self._shares_checkpoints(before)
        if not (self._shares_job(before) if shared is None else shared):
            return False
        return (
            self.resume_told
            or (self.first_step or 0) > (before.first_step or 0)
            or before.resumed > self.resumed
        )


class Chain(NamedTuple):
    links: list[Link]

    @property
    def name(self) -> str:
        """That of its first run."""
        return attempt_name(self.links[0].run, self.links[0].attempt)

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(link.run for link in self.links))

    def kept_steps(self) -> Iterator[tuple[Link, int | None]]:
        """Each link, the last first, with its last step that no later one did again. None if all of them stand."""
        cut = None
        for link in reversed(self.links):
            yield link, cut
            cut = link.resumed if cut is None else min(cut, link.resumed)


def _near_a_resume(links: Sequence[Link]) -> list[Link]:
    """Those that resume, or share something with one that does. In most clusters they are few."""
    resuming = [link for link in links if link.resumed]
    runs = {link.run for link in resuming}
    names = {link.name for link in resuming} - {None}
    folders = ({link.loaded for link in resuming} | {link.saved for link in resuming}) - {None}
    return [
        link
        for link in links
        if link.name in names or link.saved in folders or link.loaded in folders or link.run in runs
    ]


def chains_of(links: Sequence[Link]) -> list[Chain]:
    """Those of two attempts or more, in the order in which they began."""
    ordered = sorted(_near_a_resume(links), key=attrgetter("order", "job", "run", "attempt"))
    # Links are known by their places in that order.
    of_run, of_name, of_folder = (defaultdict[str, list[int]](list) for _ in range(3))
    chain_of: dict[int, list[Link]] = {}
    chains: dict[int, list[Link]] = {}  # by their first links
    for place, link in enumerate(ordered):
        groups = [of_run[link.run]]
        if link.name:
            groups.append(of_name[link.name])
        if link.loaded:
            groups.append(of_folder[link.loaded])
        if link.saved and link.saved != link.loaded:
            groups.append(of_folder[link.saved])
        if link.resumed:
            for earlier in sorted({each for group in groups for each in group[-_TRIED:]}, reverse=True):
                before, chain = ordered[earlier], chain_of.get(earlier)
                if (chain is None or chain[-1] is before) and link.carries_on(before):
                    if chain is None:
                        chain = chains[earlier] = chain_of[earlier] = [before]
                    chain.append(link)
                    chain_of[place] = chain
                    break
        for group in groups:
            group.append(place)
    return [Chain(chains[first]) for first in sorted(chains)]
