"""Loads what questions need. `Archive` imports lazily, which would cost each new worker half a second."""

import importlib
import pkgutil

import logsearch.web.workers  # noqa: F401

_PACKAGES = ("logsearch.runs", "logsearch.reports")
_UNUSED = ("logsearch.reports.sql", "logsearch.reports.plot.picture", "logsearch.reports.plot.terminal")

for package in map(importlib.import_module, _PACKAGES):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name not in _UNUSED:
            importlib.import_module(module.name)
