"""Importing this loads the rules of joining and compiles their patterns, which they would otherwise do as they go."""

from logsearch.grouping import joining  # noqa: F401
from logsearch.indexer.sources import job_names
from logsearch.lazy_regex import compile_all

compile_all(job_names)
