"""The way from a URL to its fsspec file system, and from that system's errors to messages.

No credential can reach the index or a message: a URL that may hold one is refused unprinted, and an
error is told by its kind and code, never by a library's text, which may quote a header or an endpoint.
"""

import contextlib
import errno
import functools
import re
import threading
import time
from collections.abc import Iterator
from typing import Any

from logsearch.errors import LogsearchError

_URL = re.compile(r"[a-z][-\w+.:]*://", re.I)
_MAY_HOLD_SECRETS = re.compile(r"[^/]*@|[^/:]*:.*@|.*\?", re.S)  # a secret key may contain a slash
_UNREACHABLE = ("EndpointConnectionError", "ConnectTimeoutError", "ClientConnectorError", "gaierror")
_DOWN_FOR = 10.0  # seconds in which a server that outlasted all retries is not asked again
_down: dict[str, float] = {}
_one_connection = threading.RLock()

ARCHIVED = "it is in an archive storage class, such as Glacier; it is indexed once it has been restored"


def is_url(path: str) -> bool:
    return "://" in path and bool(_URL.match(path))


def origin(url: str) -> str:
    """The scheme with the bucket or host."""
    return "/".join(url.split("/", 3)[:3])


def checked(path: str) -> str:
    """An argument of `index` as it will be stored."""
    if not is_url(path):
        return path
    scheme, _, rest = path.partition("://")
    scheme = scheme.lower()
    if scheme == "file":
        return rest
    if ":" in scheme:
        raise LogsearchError("chained URLs are not supported; name the object itself")
    if _MAY_HOLD_SECRETS.match(rest):
        raise LogsearchError(
            f"the {scheme}:// URL has a user, a password or a query, which the index would keep; "
            "put credentials in the environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if not rest.partition("/")[0]:
        raise LogsearchError(f"{path} names no bucket or host")
    _require_driver(scheme)
    return f"{scheme}://{rest}"


@functools.cache
def _require_driver(scheme: str) -> None:
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        if scheme in ("s3", "s3a") or error.name == "fsspec":
            raise LogsearchError(
                f'{scheme}:// needs the s3 extra; install it with `pip install ".[s3]"` in the checkout'
            ) from None
        raise LogsearchError(f"{scheme}:// needs another package: {error}") from None
    except ValueError:
        raise LogsearchError(f"{scheme}:// is no protocol that fsspec knows") from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _told(error: Exception) -> OSError:
    kinds = [type(cause).__name__ for cause in _causes(error)]
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    codes = [found.get("Error", {}).get("Code") for found in responses if isinstance(found, dict)]
    code = next(filter(None, codes), kinds[-1])
    if isinstance(error, FileNotFoundError):
        return OSError(
            errno.ENOENT, "no such bucket" if code == "NoSuchBucket" else "no such object or prefix"
        )
    if code == "InvalidObjectState":
        return OSError(errno.EACCES, ARCHIVED)
    if isinstance(error, PermissionError):
        return OSError(errno.EACCES, f"access denied ({code})")
    if "NoCredentialsError" in kinds:
        return OSError(
            errno.EACCES, "no credentials found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
        )
    if any(kind in _UNREACHABLE for kind in kinds):
        return OSError(errno.EHOSTUNREACH, "cannot reach the server")
    return OSError(errno.EIO, f"the request failed ({code})")


@functools.cache
def _filesystem(origin: str) -> Any:
    import fsspec

    return fsspec.url_to_fs(origin)[0]


@contextlib.contextmanager
def store(url: str) -> Iterator[Any]:
    """The URL's file system, which does its own retries. Whatever it raises becomes an OSError."""
    _require_driver(url.partition("://")[0])
    if time.monotonic() < _down.get(origin(url), 0):
        raise OSError(errno.EHOSTUNREACH, "cannot reach the server")
    try:
        filesystem = _filesystem(origin(url))
        with contextlib.nullcontext() if filesystem.async_impl else _one_connection:
            yield filesystem
    except Exception as error:  # each driver has its own
        told = _told(error)
        if told.errno == errno.EHOSTUNREACH:
            _down[origin(url)] = time.monotonic() + _DOWN_FOR
        raise told from None
