"""What an index's new segments are read by: the kernels, the formats and the user's extractors."""

from typing import NamedTuple

from xxhash import xxh3_64

from logsearch.formats.files import format_files, measured_names
from logsearch.indexer.build.extractors.file import Extractor, kept_extractors, kept_version
from logsearch.kernels.parse.grammar import Grammar
from logsearch.kernels.runtime.cache import source_digest


class Rules(NamedTuple):
    version: str
    grammar: Grammar
    extractors: list[Extractor]


def extractors_version(root: str) -> str:
    """Changes with anything that could make a reindex give other words or fields. A `+` shows a user's own metrics."""
    version, files = xxh3_64(source_digest()), format_files(root)
    for file in files:
        version.update(file.data)
    measures = measured_names([file for file in files if not file.built_in])
    return version.hexdigest() + (kept_version(root) or "+" * bool(measures))


def rules_of(root: str) -> Rules:
    from logsearch.formats.compiling import compile_formats

    return Rules(extractors_version(root), compile_formats(format_files(root)), kept_extractors(root))
