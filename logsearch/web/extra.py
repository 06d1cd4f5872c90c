"""The packages of the extra `web`."""

import importlib.util
from pathlib import Path

from logsearch.errors import LogsearchError


def package_folder(name: str) -> Path:
    """Where a package of the extra is installed. It is not imported."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise LogsearchError(
            f'the web page needs {name}, of the extra `web`; in the checkout, run `pip install ".[web]"`'
        )
    return Path(spec.origin).parent
