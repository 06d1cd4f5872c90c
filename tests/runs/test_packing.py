from typing import NamedTuple

import numpy as np
import pytest

from logsearch.runs.cache.packing import pack, restored, unpack


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.int64, np.uint16, np.float64])
@pytest.mark.parametrize("count", [0, 3, 5000])
def test_arrays_come_back_as_they_were(kind, count):
    rng = np.random.default_rng(count)
    wild = rng.integers(-(1 << 53), 1 << 53, count).astype(kind)
    [first, second, data] = unpack(pack([wild, np.arange(count).astype(kind), b"\n\0"]))
    assert first.dtype == second.dtype == kind and data == b"\n\0"
    assert first.tolist() == wild.tolist() and second.tolist() == np.arange(count).astype(kind).tolist()


class Pair(NamedTuple):
    name: str
    spans: list[tuple[int, ...]]


def test_tuples_are_restored_by_their_annotation():
    value = {"a": [Pair("x\n", [(1, 2), ()])]}
    again = restored(dict[str, list[Pair]], unpack(pack(value)))
    assert again == value and isinstance(again["a"][0], Pair)
