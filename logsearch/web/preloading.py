"""Loads what questions need, in the process that workers are forked from. Each would else take half a second for it."""

import gc
import importlib
import pkgutil

import pyarrow as pa
import pyarrow.acero

import logsearch.web.workers  # noqa: F401
from logsearch.formats.files import built_in
from logsearch.kernels.runtime.native import library
from logsearch.runs.cache.keys import rules_key
from logsearch.web.questions.plain import shortened

_PACKAGES = ("logsearch.runs", "logsearch.why", "logsearch.finding", "logsearch.reports")
_UNUSED = ("logsearch.reports.sql", "logsearch.reports.plot.picture", "logsearch.reports.plot.terminal")

for package in map(importlib.import_module, _PACKAGES):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name not in _UNUSED:
            importlib.import_module(module.name)

library()
shortened("")
pa.array([0])  # which imports pandas, wherever that is installed
rules_key(built_in(), True)  # of the source as it is now, and not as an upgrade may leave it
gc.freeze()
