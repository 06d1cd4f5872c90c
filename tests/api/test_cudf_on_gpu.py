"""What only cuDF on a real device can show."""

import pytest

from logsearch import extract

pytestmark = pytest.mark.gpu

LINES = ["step: 1 loss: \x1b[1m0.5\x1b[0m", "", "[rank2]: step: 2 loss: 0.25"]


def test_a_series_gives_frames():
    import cudf

    records, metrics = extract(cudf.Series(LINES))
    assert isinstance(records, cudf.DataFrame)
    assert metrics.to_arrow().to_pylist() == extract(LINES).metrics.to_pylist()
