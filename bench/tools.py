"""The peers as the sections see them: a name, whether it is installed, and commands."""

import importlib.util
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.data import Data
from bench.questions import Question
from bench.results import Row
from bench.timing import Command, Pipeline, disk_size, python

RIPGREP, RIPGREP_ZSTD = "ripgrep", "ripgrep on zstd files"

_RIPGREP = ["rg", "--no-config", "--text", "--ignore-case", "--no-unicode", "--encoding=none"]


class Indexer(NamedTuple):
    """A module of `bench.peers`."""

    name: str
    module: str
    package: str
    share: int = 1  # it gets one file in this many
    scans: bool = False  # it can also answer queries that have no whole word
    reads_json: bool = False

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    @property
    def note(self) -> str:
        if self.reads_json:
            return "JSON wrapping not timed"
        return f"on 1 file in {self.share}" if self.share > 1 else ""

    def build(self, store: Path, listing: Path) -> Command:
        return python("bench.peers", self.module, "index", store, listing)

    def search(self, store: Path, question: Question) -> Command:
        forms = question.pattern, question.literal, *question.words
        return python("bench.peers", self.module, "search", store, *forms)


CLICKHOUSE = Indexer("ClickHouse", "clickhouse", "chdb", scans=True)
TANTIVY = Indexer("tantivy, a document per line, no positions", "tantivy_lines", "tantivy")
TANTIVY_DEFAULTS = Indexer("tantivy, a document per line", "tantivy_defaults", "tantivy")  # for indexing only
SQLITE = Indexer("SQLite FTS5", "sqlite_fts", "sqlite3", share=10)
CLP = Indexer("CLP", "clp", "yscope_clp_core", reads_json=True)  # for indexing only
CLP_ONE_ARCHIVE = CLP._replace(module="clp_one_archive")
INDEXERS = [CLICKHOUSE, TANTIVY, SQLITE]
SLOW = {TANTIVY.name, TANTIVY_DEFAULTS.name, SQLITE.name, RIPGREP_ZSTD}


def has_ripgrep(zstd: bool = False) -> bool:
    return all(map(shutil.which, ["rg", "zstd"] if zstd else ["rg"]))


def ripgrep_walk() -> Command:
    """The start of a command that searches every file of a folder, on all cores."""
    return [*_RIPGREP, "-uu", "--no-heading", f"-j{len(os.sched_getaffinity(0))}"]


def ripgrep(question: Question, path: Path, *, zstd: bool = False) -> Pipeline:
    """Searches for the literal, ripgrep's fastest way, and applies the pattern to those lines alone."""
    walk = [*ripgrep_walk(), *["-z"] * zstd]
    if question.counts:  # it finds the one word in this pattern by itself, and sooner than a pipe would
        return [[*walk, "--no-filename", "--count-matches", "-e", question.pattern, str(path)]]
    scan = [*walk, "-Hn"]
    if not question.literal:
        return [[*scan, "-e", question.pattern, str(path)]]
    pipeline = [[*scan, "-F", "-e", question.literal, str(path)]]
    if question.pattern:
        # The first part passes over `file:line`, so that a word in a file's name is no hit.
        pipeline.append([*_RIPGREP, "-e", rf"^[^:]*:[0-9]+.*{question.pattern}"])
    return pipeline


def plain_zstd(case: str, data: Data, logs: Path) -> Iterator[Row]:
    size = disk_size(logs)
    for tool, stored in data.zstd_sizes(logs).items():
        yield Row(case, tool, size=size, stored=stored)


def skipped(case: str, tool: str, why: str = "not installed") -> Row:
    return Row(case, tool, note=f"skipped: {why}")
