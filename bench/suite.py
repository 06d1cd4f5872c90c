"""What the sections share: the data, the indexes built so far, and ways to time indexing and queries."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from bench import answers
from bench.checkouts import THIS, Checkout
from bench.data import Data, files_in, warm
from bench.generate import generate
from bench.questions import Question, questions, rare_terms
from bench.results import BASELINE, OURS, BenchError, Row
from bench.timing import CHECKOUT, Command, Pipeline, Timer, disk_size, python, run_once
from bench.tools import RIPGREP, SLOW, Indexer, has_ripgrep, ripgrep, skipped

INDEX_PATIENCE, QUERY_PATIENCE = 10.0, 3.0
"""Seconds for each tool after which a measurement is not repeated."""
ROUNDS = 3
"""The most timings of one indexing."""


def logsearch(index: Path, *arguments: object) -> Command:
    return python("logsearch", "--index", index, *arguments)


def indexing(index: Path, *arguments: object) -> Command:
    return logsearch(index, "index", "--engine", "cpu", *arguments)


class Search(NamedTuple):
    """One tool's way to answer a question."""

    tool: str
    pipeline: Pipeline
    root: Path  # below which it names files
    suffix: str = ""  # that it adds to their names
    files: frozenset[str] | None = None  # those it has, if not all
    note: str = ""


class Suite:
    """Indexes are kept beside the data, and reused until the code that built them changes."""

    def __init__(
        self, data: Data, scratch: Path, repeats: int, baseline: Path | None = None, slow_peers: bool = True
    ) -> None:
        self.data, self.scratch, self.timer = data, scratch, Timer(repeats)
        self.output = scratch / "output"
        self.checkouts = [THIS, Checkout(BASELINE, baseline)] if baseline else [THIS]
        self._left_out = set() if slow_peers else SLOW
        self._roots = dict(self.checkouts)
        self._versions = {checkout.name: checkout.digest() for checkout in self.checkouts}
        for checkout in self.checkouts:
            checkout.check_import()

    def wants(self, tool: str) -> bool:
        return tool not in self._left_out

    def empty(self, name: str) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def run(self, tool: str, pipeline: Pipeline, output: str | Path = os.devnull, **options: Any) -> Row:
        """One run, in the tool's own checkout if it is one."""
        row = run_once(pipeline, output, checkout=self._roots.get(tool, CHECKOUT), **options)
        return replace(row, tool=tool)

    @cached_property
    def small_logs(self) -> Path:
        """A few logs, which each checkout has indexed and searched, so that its kernels are compiled."""
        folder = self.data.kept("small", lambda folder: generate(folder, 200_000))
        for tool, _ in self.checkouts:
            index = self.empty("small")
            self.run(tool, [indexing(index, folder)])
            for arguments in ["-F", "info"], ["--where", "loss>0"]:
                self.run(tool, [logsearch(index, "search", *arguments)], searching=True)
        return folder

    @cached_property
    def questions(self) -> dict[str, Question]:
        def choose(folder: Path) -> None:
            (folder / "terms.json").write_text(json.dumps(rare_terms(self.data.original())))

        rare = json.loads((self.data.kept("terms", choose) / "terms.json").read_text())
        return {question.case: question for question in questions(rare)}

    def rows_of(self, index: Path, *arguments: object, tool: str = OURS) -> list[dict[str, Any]]:
        """What a logsearch command prints with --json."""
        self.run(tool, [logsearch(index, *arguments, "--json")], self.output, searching=True)
        return [json.loads(line) for line in self.output.read_bytes().splitlines()]

    def _place(self, logs: Path, tool: str) -> tuple[Path, Path]:
        """An index's folder, and the file that says which code finished building it."""
        name = re.sub(r"\W+", "-", f"{tool} {logs.relative_to(self.data.folder)}")
        index = self.data.folder / "indexes" / name
        return index, index.with_suffix(".version")

    def _version(self, logs: Path, tool: str) -> str:
        """An index knows its logs by path. A peer's goes with this checkout's, for want of a better sign."""
        return f"{self._versions.get(tool, self._versions[OURS])} {logs}"

    def _is_built(self, logs: Path, tool: str) -> bool:
        index, version = self._place(logs, tool)
        return index.exists() and version.exists() and version.read_text() == self._version(logs, tool)

    def index_once(
        self,
        case: str,
        logs: Path,
        command: Callable[[Path], Command] | None = None,
        *,
        tool: str = OURS,
        servers: Sequence[int] = (),
    ) -> Row:
        """Builds a new index, and keeps it for `index_of`. `command` takes its folder."""
        _ = self.small_logs
        index, version = self._place(logs, tool)
        version.unlink(missing_ok=True)
        shutil.rmtree(index, ignore_errors=True)
        index.mkdir(parents=True)
        warm(logs)
        os.sync()  # so that no run waits for the writes of the one before
        row = self.run(tool, [command(index) if command else indexing(index, logs)], servers=servers)
        version.write_text(self._version(logs, tool))
        return replace(row, case=case, size=disk_size(logs), stored=disk_size(index))

    def peer_index_once(self, case: str, logs: Path, peer: Indexer) -> Row:
        """Its speed and size are by the bytes of `logs`, whatever form it reads them in."""
        source, listing = self.data.as_json(logs) if peer.reads_json else logs, self.scratch / "files.txt"
        listing.write_text("".join(f"{path}\n" for path in files_in(source)[:: peer.share]))
        row = self.index_once(case, source, lambda store: peer.build(store, listing), tool=peer.name)
        size = sum(path.stat().st_size for path in files_in(logs)[:: peer.share])
        return replace(row, size=size, note=peer.note)

    def in_turns(self, *measurements: Callable[[], Row], patience: float = INDEX_PATIENCE) -> list[Row]:
        """The best of each over two rounds or more. One warming does not always keep a large folder cached."""
        return Timer(min(self.timer.repeats, ROUNDS)).in_turns(measurements, patience=patience)

    def time_indexing(
        self, case: str, logs: Path, *others: Callable[[], Row], patience: float = INDEX_PATIENCE
    ) -> list[Row]:
        """Each checkout's indexing of plain files, in turns with `others`."""
        ours = (partial(self.index_once, case, logs, tool=tool) for tool, _ in self.checkouts)
        rows = self.in_turns(*ours, *others, patience=patience)
        for (tool, _), row in zip(self.checkouts, rows, strict=False):
            self.check_bytes(self.index_of(logs, tool), row.size or 0, tool)
        return rows

    def index_of(self, logs: Path, tool: str = OURS) -> Path:
        if tool in self._roots and not self._is_built(logs, tool):
            self.index_once("", logs, tool=tool)
        return self._place(logs, tool)[0]

    def peer_index(self, peer: Indexer) -> Path:
        if not self._is_built(self.data.logs(), peer.name):
            self.peer_index_once("", self.data.logs(), peer)
        return self.index_of(self.data.logs(), peer.name)

    def time_command(self, case: str, pipeline: Pipeline, tool: str = OURS) -> Row:
        """Times a command that changes nothing. What it printed is in `self.output`."""
        run = partial(self.run, tool, pipeline, self.output, searching=True)
        return self.timer.best(case, run, patience=QUERY_PATIENCE, tool=tool)

    def compare(
        self, question: Question, logs: Path, peers: Sequence[Search] = (), *, baseline: bool = True
    ) -> Iterator[Row]:
        """Times the checkouts and the peers in turns. The baseline must print the very bytes that we do."""
        _ = self.small_logs
        searches = [
            Search(tool, [logsearch(self.index_of(logs, tool), "search", *question.arguments)], logs)
            for tool, _ in self.checkouts[: 1 + baseline]
        ] + list(peers)
        folder = self.empty("answers")
        outputs = [folder / str(number) for number in range(len(searches))]

        def run(search: Search, output: Path) -> Row:
            output.unlink(missing_ok=True)  # ext4 writes out at once a file that was truncated
            return self.run(search.tool, search.pipeline, output, searching=True)

        runs = [partial(run, *pair) for pair in zip(searches, outputs, strict=True)]
        rows = self.timer.in_turns(runs, patience=QUERY_PATIENCE)
        ours = {} if question.counts else answers.read_answer(outputs[0], logs)
        total = answers.read_count(outputs[0]) if question.counts else answers.count(ours)
        yield replace(rows[0], case=question.case, hits=total, note=f"`{' '.join(question.arguments)}`")
        for search, output, row in list(zip(searches, outputs, rows, strict=True))[1:]:
            hits = total
            if search.tool == BASELINE:
                answers.check_same_bytes(question.case, outputs[0], search.tool, output)
            elif question.counts:
                answers.check_count(question.case, total, search.tool, answers.read_count(output))
            else:
                theirs = answers.read_answer(output, search.root, search.suffix)
                expected = ours if search.files is None else answers.within(ours, search.files)
                answers.check(question.case, expected, search.tool, theirs)
                hits = answers.count(theirs)
            yield replace(row, case=question.case, hits=hits, note=search.note)
        shutil.rmtree(folder)

    def beside_ripgrep(
        self, question: Question, logs: Path, path: Path | None = None, *, baseline: bool = True
    ) -> Iterator[Row]:
        """`compare` with ripgrep as the only peer. It reads `path`, if given."""
        peers = [Search(RIPGREP, ripgrep(question, path or logs), logs)] if has_ripgrep() else []
        yield from self.compare(question, logs, peers, baseline=baseline)
        if not peers:
            yield skipped(question.case, RIPGREP)

    def check_bytes(self, index: Path, size: int, tool: str = OURS) -> None:
        """Fails unless the index holds this much text, so that skipping files cannot pass for speed."""
        held = sum(run["bytes"] for run in self.rows_of(index, "runs", tool=tool))
        if held != size:
            raise BenchError(f"the logs have {size:,} bytes, but {tool}'s index holds {held:,}")
