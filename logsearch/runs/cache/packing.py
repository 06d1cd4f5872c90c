"""Facts as bytes. A fact is anything that JSON holds, with NumPy arrays and bytes allowed in it, and never code.

The packed form is one zstd frame: the JSON and, if there are arrays or bytes, an LF and then their contents.
"""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from logsearch.store import frames

_BINARY = "\0"  # the only key of an object that stands for an array or for bytes
_LONG = 4096  # items, from which on an array of integers is stored as its differences
_plain_json = json.JSONDecoder().decode


def _differences(array: Any) -> Any:
    """The difference of each integer from the one before, in the narrowest type that holds them all."""
    import numpy as np

    changes = np.empty(len(array), np.int64)
    changes[0] = 0
    np.subtract(array[1:], array[:-1], out=changes[1:], dtype=np.int64)
    return changes.astype(np.min_scalar_type(-1 - max(int(changes.max()), -int(changes.min()))))


def pack(value: Any) -> bytes:
    contents: list[bytes] = []

    def describe(item: Any) -> dict[str, list[Any]]:
        if isinstance(item, bytes):
            data, layout = item, []
        elif len(item) >= _LONG and item.dtype.kind == "i" and item.itemsize > 1:
            changes = _differences(item)
            data, layout = changes.tobytes(), [changes.dtype.str, item.dtype.str, int(item[0])]
        else:
            data, layout = item.tobytes(), [item.dtype.str]
        contents.extend((data, bytes(-len(data) % 8)))
        return {_BINARY: [len(data), *layout]}

    text = json.dumps(value, separators=(",", ":"), check_circular=False, default=describe).encode()
    return frames.pack(b"".join([text, b" " * (7 - len(text) % 8), b"\n", *contents]) if contents else text)


def unpack(packed: bytes) -> Any:
    """Tuples come back as lists, and arrays are read-only."""
    return _decoded(frames.unpack(packed))


def unpack_all(packed: Iterable[bytes]) -> list[Any]:
    """Facts without arrays are decoded as one list, which is a quarter quicker where they are small."""
    texts = list(map(frames.unpack, packed))
    return (
        list(map(_decoded, texts))
        if any(b"\n" in text for text in texts)
        else _decoded(b"[%b]" % b",".join(texts))
    )


def _decoded(data: bytes) -> Any:
    if not (position := data.find(b"\n") + 1):
        return _plain_json(data.decode())
    import numpy as np

    def rebuild(described: dict[str, Any]) -> Any:
        nonlocal position
        if _BINARY not in described:
            return described
        size, *layout = described[_BINARY]
        content, position = memoryview(data)[position : position + size], position + size + -size % 8
        if len(layout) < 2:
            own = (
                content if layout and 2 * size > len(data) else bytes(content)
            )  # a view keeps all the data alive
            return np.frombuffer(own, layout[0]) if layout else own
        array = np.frombuffer(content, layout[0]).astype(layout[1])
        array[0] = layout[2]
        return array.cumsum(out=array)

    return json.loads(data[:position].decode(), object_hook=rebuild)


_hints = cache(get_type_hints)


def restored(kind: Any, plain: Any) -> Any:
    """Gives an unpacked value the named tuples and tuples that its type annotation `kind` says it had."""
    origin, parts = get_origin(kind), get_args(kind)
    if not isinstance(plain, list | dict):
        return plain
    if origin is list:
        return [restored(parts[0], item) for item in plain]
    if origin is dict and isinstance(plain, dict):
        return {key: restored(parts[1], item) for key, item in plain.items()}
    if origin is tuple:
        return tuple(map(restored, parts[:1] * len(plain) if parts[-1] is ... else parts, plain))
    if origin:  # a union, of which the first type is the one that is a container
        return restored(parts[0], plain)
    return kind._make(map(restored, _hints(kind).values(), plain)) if hasattr(kind, "_make") else plain
