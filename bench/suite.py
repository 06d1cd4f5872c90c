"""What the sections share: the data, the indexes built so far, and ways to time indexing and queries."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bench import answers
from bench.answers import Answer
from bench.data import Data, files_in, warm
from bench.generate import generate
from bench.questions import Question, questions, rare_terms
from bench.results import OURS, BenchError, Row
from bench.timing import Command, Pipeline, Timer, best_of, disk_size, python, run_once
from bench.tools import RIPGREP, Indexer, has_ripgrep, ripgrep, skipped

INDEX_PATIENCE, QUERY_PATIENCE = 10.0, 4.0
"""Seconds after which a measurement is not repeated."""
ROUNDS = 3


def logsearch(index: Path, *arguments: object) -> Command:
    return python("logsearch", "--index", index, *arguments)


def indexing(index: Path, *arguments: object) -> Command:
    return logsearch(index, "index", "--engine", "cpu", *arguments)


class Suite:
    """`scratch` holds the indexes, which never outlive a run of the suite since the code may change."""

    def __init__(self, data: Data, scratch: Path, repeats: int) -> None:
        self.data, self.scratch, self.timer = data, scratch, Timer(repeats)
        self.output = scratch / "output"
        self._indexes: dict[tuple[Path, str], Path] = {}

    def empty(self, name: str) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def _index_name(self, logs: Path, tool: str) -> str:
        return re.sub(r"\W+", "-", f"{tool} {logs.relative_to(self.data.folder)}")

    @cached_property
    def small_logs(self) -> Path:
        """A few logs, which have been indexed once, so that the kernels are compiled."""
        folder = self.data.kept("small", lambda folder: generate(folder, 200_000))
        run_once([indexing(self.empty("small"), folder)])
        return folder

    @cached_property
    def questions(self) -> dict[str, Question]:
        def choose(folder: Path) -> None:
            (folder / "terms.json").write_text(json.dumps(rare_terms(self.data.original())))

        rare = json.loads((self.data.kept("terms", choose) / "terms.json").read_text())
        return {question.case: question for question in questions(rare)}

    def rows_of(self, index: Path, *arguments: object) -> list[dict[str, Any]]:
        """What a logsearch command prints with --json."""
        run_once([logsearch(index, *arguments, "--json")], self.output, searching=True)
        return [json.loads(line) for line in self.output.read_bytes().splitlines()]

    def time_indexing(
        self,
        case: str,
        logs: Path,
        command: Callable[[Path], Command] | None = None,
        *,
        tool: str = OURS,
        servers: Sequence[int] = (),
    ) -> Row:
        """Builds a new index in each run, and keeps the last for `index_of`. `command` takes its folder."""
        _ = self.small_logs
        warm(logs)
        name = self._index_name(logs, tool)

        def run() -> Row:
            index = self.empty(name)
            os.sync()  # so that no run waits for the writes of the one before
            return run_once([command(index) if command else indexing(index, logs)], servers=servers)

        row = self.timer.best(case, run, patience=INDEX_PATIENCE, tool=tool)
        self._indexes[logs, tool] = self.scratch / name
        return replace(row, size=disk_size(logs), stored=disk_size(self.scratch / name))

    def in_turns(self, *measurements: Callable[[], Row]) -> list[Row]:
        """The best of each over some rounds. Taking turns spreads a shared machine's slow spells over all."""
        timer, self.timer = self.timer, Timer(1)
        try:
            rounds = [[measure() for measure in measurements] for _ in range(min(timer.repeats, ROUNDS))]
        finally:
            self.timer = timer
        return list(map(best_of, zip(*rounds, strict=True)))

    def time_peer_indexing(self, case: str, peer: Indexer) -> Row:
        logs, listing = self.data.logs(), self.scratch / "files.txt"
        files = files_in(logs)[:: peer.share]
        listing.write_text("".join(f"{path}\n" for path in files))
        row = self.time_indexing(case, logs, lambda store: peer.build(store, listing), tool=peer.name)
        return replace(row, size=sum(path.stat().st_size for path in files), note=peer.note)

    def index_of(self, logs: Path, tool: str = OURS) -> Path:
        if tool == OURS and (logs, tool) not in self._indexes:
            self._indexes[logs, tool] = self.empty(self._index_name(logs, tool))
            run_once([indexing(self._indexes[logs, tool], logs)])
        return self._indexes[logs, tool]

    def peer_index(self, peer: Indexer) -> Path:
        if (self.data.logs(), peer.name) not in self._indexes:
            self.time_peer_indexing("", peer)
        return self.index_of(self.data.logs(), peer.name)

    def time_command(self, case: str, pipeline: Pipeline, tool: str = OURS, *, keep: bool = True) -> Row:
        """Times a command that changes nothing. With `keep`, what it printed is in `self.output`."""
        output = self.output if keep else os.devnull
        return self.timer.best(
            case, lambda: run_once(pipeline, output, searching=True), patience=QUERY_PATIENCE, tool=tool
        )

    def time_search(
        self, case: str, pipeline: Pipeline, root: Path, tool: str = OURS, suffix: str = ""
    ) -> tuple[Row, Answer]:
        row = self.time_command(case, pipeline, tool)
        answer = answers.read_answer(self.output, root, suffix)
        return replace(row, hits=answers.count(answer)), answer

    def beside_ripgrep(self, question: Question, logs: Path, path: Path | None = None) -> Iterator[Row]:
        """Our time and ripgrep's for one query, with the answers compared. ripgrep reads `path`, if given."""
        ours = logsearch(self.index_of(logs), "search", *question.arguments)
        row, answer = self.time_search(question.case, [ours], logs)
        yield row
        if not has_ripgrep():
            yield skipped(question.case, RIPGREP)
            return
        row, theirs = self.time_search(question.case, ripgrep(question, path or logs), logs, RIPGREP)
        answers.check(question.case, answer, RIPGREP, theirs)
        yield row

    def check_bytes(self, index: Path, size: int) -> None:
        """Fails unless the index holds this much text, so that skipping files cannot pass for speed."""
        held = sum(run["bytes"] for run in self.rows_of(index, "runs"))
        if held != size:
            raise BenchError(f"the logs have {size:,} bytes, but the index holds {held:,}")
