"""Lists the objects under URLs as sources. An unchanged object costs only its line in a listing."""

import errno
import functools
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from logsearch.indexer.sources.sniffing import has_binary_name
from logsearch.indexer.sources.source import Excludes, Source, mark
from logsearch.indexer.sources.urls import origin, store
from logsearch.store.folder import LOCK, POINTER

Details = dict[str, Any]  # fsspec's, whose keys differ by driver


def _source(url: str, depth: int, details: Details) -> Source:
    if details["size"] is None:
        raise OSError(errno.ESPIPE, "the server does not tell the size")
    times = ("LastModified", "last_modified", "mtime", "created")
    time = next((details[key] for key in times if details.get(key)), 0)
    # Whole seconds, since S3 gives no more for a single object than that.
    mtime = float(int(time.timestamp() if isinstance(time, datetime) else time))
    version = (details.get("ETag") or details.get("etag") or "").strip('"') or time
    stamp = mark(f"{details['size']} {version}".encode()) if version else 0
    return Source(url, url, depth, details["size"], mtime, stamp, 0)


def _details(url: str) -> Details:
    with store(url) as filesystem:
        filesystem.invalidate_cache()
        details: Details = filesystem.info(url)
    return details


def require_object(url: str) -> None:
    """Raises an OSError unless the URL is an object or a prefix."""
    if url.rstrip("/") != origin(url):
        _details(url)
    else:  # unlike a look at a bucket, a listing says why it fails
        next(_below(origin(url)), None)


def look_at_object(url: str) -> Source | None:
    try:
        details = _details(url)
    except FileNotFoundError:
        return None
    return _source(url, 0, details) if details["type"] == "file" else None


def _below(top: str) -> Iterator[tuple[str, Details]]:
    """The URL and details of each object under a prefix."""
    with store(top) as filesystem:
        if not hasattr(filesystem, "call_s3"):
            filesystem.invalidate_cache()
            start = len(filesystem._strip_protocol(top).rstrip("/"))
            yield from (
                (top + name[start:], info) for name, info in filesystem.find(top, detail=True).items()
            )
            return
        # s3fs's `find` builds a tree of the folders, in time that grows with the square of their number.
        bucket, prefix, _ = filesystem.split_path(f"{top}/")
        request = {"Bucket": bucket, "Prefix": prefix, **filesystem.req_kw}
        while True:
            page = filesystem.call_s3("list_objects_v2", **request)
            for entry in page.get("Contents", ()):
                yield f"{origin(top)}/{entry['Key']}", {**entry, "size": entry["Size"]}
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]


class Objects:
    """What has been listed so far."""

    def __init__(self, excludes: Excludes, skipped: Counter[str]) -> None:
        self._excludes, self._skipped = excludes, skipped
        self._tops: tuple[str, ...] = ()
        self._origins: set[str] = set()
        self._seen: set[str] = set()

    def list(self, url: str) -> list[Source]:
        """The sources at or under the URL that no earlier one gave."""
        top = url.rstrip("/")
        if url == top != origin(url) and (details := _details(url))["type"] == "file":
            found, start = [_source(url, url.count("/"), details)], url.rpartition("/")[0] + "/"
        else:
            start = f"{top}/"
            found = [_source(path, start.count("/"), details) for path, details in _below(top)]
            if not found:
                require_object(url)
            self._tops += (start,)
        self._origins.add(origin(url))
        found = [source for source in found if source.path not in self._seen]
        self._seen.update(source.path for source in found)

        @functools.cache
        def reason_against(path: str) -> str | None:
            """Why a file or folder is left out; "" for a reason not worth counting."""
            if len(path) < len(start):
                return None
            if (reason := reason_against(path.rpartition("/")[0])) is not None:
                return reason
            if path.endswith("/.git") or {f"{path}/{LOCK}", f"{path}/{POINTER}"} <= self._seen:
                return ""
            return "excluded" if self._excludes.match(path, len(start)) else None

        wanted = []
        for source in found:
            reason = reason_against(source.path)
            if reason is None and source.path.endswith("/") and not source.size:
                reason = ""  # the mark of a folder
            if reason is None and self._excludes.match_file(source.path, len(start)):
                reason = "excluded"
            if reason is None and source.path != url and has_binary_name(source.path):
                reason = "binary"
            if reason is None:
                wanted.append(source)
            elif reason:
                self._skipped[reason] += 1
        return wanted

    def covers(self, url: str) -> bool:
        """Whether the listings tell if this object exists."""
        return url in self._seen or url.startswith(self._tops)

    def has_lost(self, url: str) -> bool:
        """Whether an object is known to be gone. No bucket is asked but those that the user named."""
        if self.covers(url):
            return url not in self._seen
        return origin(url) in self._origins and look_at_object(url) is None
