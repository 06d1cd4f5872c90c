"""Links the attempts that carried one training on. They share a job name or a checkpoint folder, and each resumes at a
step that the one before had reached."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from logsearch.tables.rows import Row

_TRIED = 20  # of the latest attempts that share a name or a folder


class Link(NamedTuple):
    """What an attempt adds to a chain. Times are in microseconds."""

    run: str
    attempt: int
    order: int  # when it began, as far as that is known
    job: int
    name: str | None  # of its job, with its user
    loaded: str | None  # the folder of the checkpoint that it resumed from
    saved: str | None
    resumed: int  # the step that it carried on from, or 0
    resume_told: bool
    first_step: int | None
    last_step: int | None
    stride: int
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
            row["job_name"] and f"{row['job_name']} {row.get('user') or ''}",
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

    def carries_on(self, before: "Link") -> bool:
        """A checkpoint may be of a step that was not printed. A log that starts late resumes only if it moved on."""
        if (
            self.loaded
            and (before.saved or before.loaded)
            and self.loaded not in (before.saved, before.loaded)
        ):
            if before.saved or not self.name or self.name != before.name:
                return False
        moved_on = (
            self.resume_told
            or (self.first_step or 0) > (before.first_step or 0)
            or before.resumed > self.resumed
        )
        return moved_on and self.resumed < before.reached + max(before.stride, 1)


class Chain(NamedTuple):
    links: list[Link]

    @property
    def name(self) -> str:
        """That of its first run."""
        first = self.links[0]
        return first.run if first.attempt == 1 else f"{first.run}#{first.attempt}"

    def kept_steps(self) -> Iterator[tuple[Link, int | None]]:
        """Each link, the last first, with its last step that no later one did again. None if all of them stand."""
        cut = None
        for link in reversed(self.links):
            yield link, cut
            cut = link.resumed if cut is None else min(cut, link.resumed)


def chains_of(links: Iterable[Link]) -> list[Chain]:
    """Those of two attempts or more, in the order in which they began."""
    sharing: dict[tuple[str, str], list[Link]] = defaultdict(list)
    chains: dict[int, list[Link]] = {}  # by the id of the last link
    carried: set[int] = set()
    for link in sorted(links, key=lambda link: (link.order, link.job, link.run, link.attempt)):
        keys = [("run", link.run), ("name", link.name), ("folder", link.loaded), ("folder", link.saved)]
        own = [sharing[kind, key] for kind, key in dict.fromkeys(keys) if key]
        if link.resumed:
            earlier = (each for alike in own for each in alike[-_TRIED:] if id(each) not in carried)
            if before := max(
                (each for each in earlier if link.carries_on(each)),
                key=lambda each: (each.order, each.job, each.attempt),
                default=None,
            ):
                carried.add(id(before))
                chains[id(link)] = chain = chains.pop(id(before), [before])
                chain.append(link)
        for alike in own:
            alike.append(link)
    return sorted(map(Chain, chains.values()), key=lambda chain: (chain.links[0].order, chain.name))
