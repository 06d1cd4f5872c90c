"""The options that the index remembers for each path that it was given."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from logsearch.errors import LogsearchError
from logsearch.indexer.placing import Choice
from logsearch.indexer.sources.source import Excludes
from logsearch.indexer.sources.urls import is_url
from logsearch.store.catalog import KINDS
from logsearch.store.writer import Writer
from logsearch.zones import zone_named


def _codec(name: str) -> str:
    try:
        b"\0".decode(name, "backslashreplace")
    except (LookupError, ValueError):
        raise LogsearchError(
            f"--encoding takes Python's name of a text encoding, such as gbk; not {name!r}"
        ) from None
    return codecs.lookup(name).name


class Options(NamedTuple):
    """None stands for one that was not given. An empty one undoes what was given earlier."""

    run: str | None = None
    run_pattern: str | None = None
    exclude: tuple[str, ...] | None = None
    include: tuple[str, ...] | None = None
    encoding: str | None = None
    timezone: str | None = None
    share: bool | None = None
    kind: str | None = None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Options":
        own: Any = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
        }
        return cls(**own)

    def checked(self) -> "Options":
        """Raises at a mistake, and gives the encoding its usual name."""
        Choice(self.run, self.run_pattern)
        if self.kind and self.kind not in KINDS:
            raise LogsearchError(f"--kind takes {', '.join(KINDS)}; not {self.kind!r}")
        if self.timezone:
            zone_named(self.timezone)
        return self._replace(encoding=self.encoding and _codec(self.encoding))

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def over(self, earlier: "Options") -> "Options":
        if self.run is not None or self.run_pattern is not None:
            earlier = earlier._replace(run=None, run_pattern=None)
        return earlier._replace(**self.given)

    @property
    def of_logs(self) -> "Options":
        """Those that hold for a log by whichever path it is found. The others say what is listed."""
        return self._replace(exclude=None, include=None)

    def excludes(self, more: Iterable[str] = ()) -> Excludes:
        return Excludes([*filter(None, self.exclude or ()), *more], list(filter(None, self.include or ())))


def full_path(path: str) -> str:
    """As it is remembered, and as the paths of the sources in it begin."""
    if is_url(path):
        return path
    folder, name = os.path.split(path)
    return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)


class Remembered:
    """The index's paths with their options, once those of this call have been given to its paths."""

    def __init__(self, writer: Writer, paths: Sequence[str] | None, given: Options) -> None:
        self._stored = {path: Options.of(own) for path, own in writer.paths().items()}
        self.paths = dict(self._stored)
        named = self._stored if paths is None else dict.fromkeys(map(full_path, paths))
        for path in named:
            self.paths[path] = given.over(self.paths.get(path, Options()))
        if given.of_logs.given:  # they also hold for what was given by itself within those
            folders = tuple(path.rstrip("/") + "/" for path in named)
            for path in filter(lambda path: path.startswith(folders), self._stored):
                self.paths[path] = given.of_logs.over(self.paths[path])
        self._of_logs = {
            path.rstrip("/"): own.of_logs for path, own in self.paths.items() if own.of_logs.given
        }
        self.has_options_of_logs = bool(self._of_logs)
        self._of_folders: dict[str, Options] = {}

    def keep(self, writer: Writer) -> None:
        changed = {path: own for path, own in self.paths.items() if own != self._stored.get(path)}
        writer.put_paths(
            {path: own.given for path, own in changed.items() if is_url(path) or os.path.lexists(path)}
        )

    def of_log(self, path: str) -> Options:
        """Those of a nearer path go before those of the folders above it."""
        if not self._of_logs:
            return _NONE
        folder = path.rpartition("/")[0]
        if folder not in self._of_folders:
            self._of_folders[folder] = self.of_log(folder) if path else _NONE
        own, above = self._of_logs.get(path), self._of_folders[folder]
        return own.over(above) if own else above


_NONE = Options()
