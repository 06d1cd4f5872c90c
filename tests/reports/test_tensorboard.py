import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from logsearch import LogsearchError

LOG = "".join(
    f"[rank{rank}]: 2025-04-12 10:00:0{step} INFO step {step} | loss {loss} | memory {rank}.5\n"
    for step, loss in ((1, 2.5), (2, "nan"), (3, "1e200"), (2, 1.25))
    for rank in (0, 1)
)


def test_tensorboard_reads_the_export(archive_of, tmp_path):
    archive = archive_of(
        {"sweep/a.log": LOG, "b.log": "{'loss': 0.5}\n{'loss': 0.25}\n", "none.log": "text\n"}
    )
    for _ in range(2):
        written = archive.export(tmp_path / "boards", tensorboard=True)
    assert written.select(["run", "points"]).to_pydict() == {"run": ["b", "sweep/a"], "points": [2, 12]}
    board = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "boards")).Reload()
    assert sorted(board.Runs()["sweep/a"]["scalars"]) == ["loss", "memory (rank 0)", "memory (rank 1)"]
    points = [
        (each.step, each.wall_time - 1744452000, each.value) for each in board.Scalars("sweep/a", "loss")
    ]
    np.testing.assert_array_equal(points, [(1, 1, 2.5), (2, 2, np.nan), (3, 3, np.inf), (2, 2, 1.25)])
    assert [(each.step, each.value) for each in board.Scalars("b", "loss")] == [(1, 0.5), (2, 0.25)]


def test_a_run_cannot_lead_out_of_the_folder(archive_of, tmp_path):
    [row] = (
        archive_of({"a.log": LOG}, run="/../../up").export(tmp_path / "boards", tensorboard=True).to_pylist()
    )
    assert row["file"].startswith(f"{tmp_path}/boards/_/_/_/up/")


def test_without_the_extra(archive_of, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(LogsearchError, match=r"\.\[tensorboard\]"):
        archive_of({"a.log": LOG}).export(tmp_path / "boards", tensorboard=True)
